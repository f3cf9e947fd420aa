//! A hub with one remote server, named `demo`.

use std::sync::mpsc;
use std::thread;

use hermes_mcp::{BlockingHub, Caller, Config, Error, ErrorKind, Hub, ServerStatus};
use serde_json::{Value, json};

use crate::cli::assert_mentions;
use crate::server::Server;
use crate::support::{Entry, Home, PATIENCE, wait_until};

pub fn entry(url: &str) -> Entry {
    let lifecycle = json!({"backoff_initial": "10ms", "backoff_max": "50ms"});
    Entry::new("demo", json!({"url": url, "lifecycle": lifecycle}))
}

pub struct Client {
    pub hub: BlockingHub,
    /// A home that is the client's own.
    _home: Option<Home>,
}

impl Client {
    pub fn of(server: &Server) -> Self {
        Self::start(entry(&server.url()))
    }

    /// Returns once the server is ready or parked.
    pub fn start(entry: Entry) -> Self {
        Self::with(entry, json!({}), &[])
    }

    pub fn with(entry: Entry, settings: Value, environment: &[(&str, &str)]) -> Self {
        let home = Home::new();
        home.configure_with([entry], settings);
        Self { hub: open(&home, environment), _home: Some(home) }
    }

    pub fn at(home: &Home) -> Self {
        Self { hub: open(home, &[]), _home: None }
    }

    pub fn status(&self) -> ServerStatus {
        self.hub.status().remove(0)
    }

    pub fn begin(&self, caller: Caller, tool: &str, arguments: Value) -> Pending {
        let (hub, tool, (sender, outcome)) =
            (self.hub.clone(), format!("mcp__demo__{tool}"), mpsc::channel());
        thread::spawn(move || sender.send(hub.call_as(caller, &tool, arguments).map(|output| output.text())));
        Pending(outcome)
    }

    pub fn echo(&self, text: &str) -> Pending {
        self.begin(Caller::new(), "echo", json!({"text": text}))
    }

    #[track_caller]
    pub fn assert_echoes(&self) {
        let text = "naïve 日本語 🙂\nsecond line";
        assert_eq!(self.echo(text).text(), text);
    }

    /// Checks that the first connection is the one that answers.
    #[track_caller]
    pub fn assert_undisturbed(&self) {
        self.assert_echoes();
        assert_eq!(self.status().restarts, 0, "{:?}", self.status());
    }

    /// Checks that the server was given up after one attempt, and returns what a caller is told.
    #[track_caller]
    pub fn assert_refused_for_good(&self, mentioning: &[&str]) -> String {
        let said = self.echo("hello").fails(ErrorKind::Unavailable, mentioning);
        assert_eq!(self.status().restarts, 0, "it was tried again: {said}");
        said
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.hub.tools().iter().any(|it| it.raw_name() == tool)
    }

    #[track_caller]
    pub fn wait_for_tool(&self, tool: &str) {
        wait_until(&format!("`{tool}` to be offered"), || self.offers(tool));
    }
}

fn open(home: &Home, environment: &[(&str, &str)]) -> BlockingHub {
    let config = Config::loader().home(home.path()).environment(environment.iter().copied()).load().unwrap();
    let hub = Hub::builder(config).start().unwrap().blocking();
    hub.wait(async |hub| hub.discover().await);
    hub
}

impl Drop for Client {
    fn drop(&mut self) {
        self.hub.shutdown();
    }
}

pub struct Pending(mpsc::Receiver<Result<String, Error>>);

impl Pending {
    #[track_caller]
    pub fn outcome(self) -> Result<String, Error> {
        self.0.recv_timeout(PATIENCE).expect("the call is answered")
    }

    #[track_caller]
    pub fn text(self) -> String {
        self.outcome().unwrap()
    }

    /// Returns the error and its hint.
    #[track_caller]
    pub fn fails(self, kind: ErrorKind, mentioning: &[&str]) -> String {
        let error = self.outcome().unwrap_err();
        let said = format!("{error}\n{}", error.hint().unwrap_or_default());
        assert_eq!(error.kind(), kind, "{said}");
        assert_mentions(&said, mentioning);
        said
    }
}
