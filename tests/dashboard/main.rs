//! The dashboard, as a client with no script and no cookies meets it. `tests/interop/dashboard` drives it in a browser.

#![cfg(unix)]

#[path = "../e2e/cli.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod cli;
#[path = "../e2e/gateway.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod gateway;
#[path = "../e2e/reply.rs"]
#[allow(dead_code, reason = "it is shared with the end-to-end tests")]
mod reply;
#[path = "../support/mod.rs"]
mod support;

mod actions;
mod guards;
mod screens;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use cli::{Running, assert_mentions};
use gateway::{Era, Gateway};
use serde_json::json;
use support::{Home, wait_for, wait_until};

struct Dashboard {
    process: Running,
    host: String,
    token: String,
}

#[derive(Debug)]
struct Page {
    status: u16,
    head: String,
    body: String,
}

impl Dashboard {
    fn start(home: &Home) -> Self {
        Self::spawn(&mut cli::command(home, &["dashboard", "--no-browser"]))
    }

    fn spawn(command: &mut Command) -> Self {
        let (mut process, mut link) =
            (Running::spawn(command.stdout(Stdio::piped()).stderr(Stdio::null())), String::new());
        BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut link).unwrap();
        let (port, token) =
            link.trim().strip_prefix("http://127.0.0.1:").unwrap().split_once("/?token=").unwrap();
        Self { process, host: format!("127.0.0.1:{port}"), token: token.into() }
    }

    /// `headers` are whole lines.
    fn send(&self, method: &str, target: &str, headers: &str, body: &str) -> Page {
        let (mut stream, mut answer) = (TcpStream::connect(&self.host).unwrap(), String::new());
        let request =
            format!("{method} {target} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Page { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    fn with_token(&self, target: &str) -> String {
        format!("{target}{}token={}", if target.contains('?') { '&' } else { '?' }, self.token)
    }

    /// It follows a redirect.
    fn visit(&self, method: &str, target: &str, body: &str) -> Page {
        let page = self.send(method, target, &format!("Host: {}\r\n", self.host), body);
        page.header("location").map(|next| self.visit("GET", next, "")).unwrap_or(page)
    }

    fn get(&self, target: &str) -> Page {
        self.visit("GET", &self.with_token(target), "")
    }

    fn post(&self, target: &str, body: &str) -> Page {
        self.visit("POST", &self.with_token(target), body)
    }

    /// Sends the first form of `page` that goes to `path`.
    fn press(&self, page: &Page, path: &str) -> Page {
        self.visit("POST", &page.addresses("action", path)[0], "")
    }

    #[track_caller]
    fn wait_for(&self, target: &str, text: &str) -> Page {
        wait_for(&format!("`{text}` on {target}"), || {
            Some(self.get(target)).filter(|it| it.text().contains(text))
        })
    }
}

impl Page {
    fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// Without its tags.
    fn text(&self) -> String {
        let text: String = self.body.split('<').filter_map(|part| Some(part.split_once('>')?.1)).collect();
        unescaped(&text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn addresses(&self, attribute: &str, path: &str) -> Vec<String> {
        let values = self
            .body
            .split(&format!(" {attribute}=\""))
            .skip(1)
            .map(|rest| unescaped(rest.split('"').next().unwrap()))
            .collect::<Vec<_>>();
        values.into_iter().filter(|address| address.starts_with(&format!("{path}?"))).collect()
    }

    #[track_caller]
    fn says(self, status: u16, fragments: &[&str]) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        assert_mentions(&self.text(), fragments);
        self
    }
}

fn unescaped(html: &str) -> String {
    "<>\"'&".chars().fold(html.into(), |text, it| text.replace(&format!("&#{};", it as u8), &it.to_string()))
}

/// A home with the server `demo`, and these settings.
fn home_with(settings: serde_json::Value) -> Home {
    let home = Home::new();
    home.configure_with([home.server("demo")], settings);
    home
}

/// A gateway for a server `own` that is in no file, as a client starts it after `wrap`.
fn wrapped(home: &Home) -> Gateway {
    let fixture = support::fixture();
    let words = ["run", "--client", "codex", "--wrapped", "own", "--", fixture.to_str().unwrap()];
    Gateway::connect(&mut cli::command(home, &words), Era::Legacy)
}
