//! What Python gives a hub and a call.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use hermes_mcp::{Caller, Config, Hub, Json};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::convert::Failure;
use crate::questions;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HubOptions {
    file: Option<PathBuf>,
    text: Option<String>,
    home: Option<PathBuf>,
    without_home: bool,
    profile: Option<String>,
    environment: Option<BTreeMap<String, String>>,
    own_command: PathBuf,
    servers: Map<String, Value>,
    roots: Option<Vec<PathBuf>>,
    reserved_names: Vec<String>,
    agent: Option<String>,
    history: bool,
    has_prompter: bool,
    has_sampler: bool,
}

impl HubOptions {
    pub fn start(self) -> Result<Hub, Failure> {
        let mut loader = Config::loader().own_command(self.own_command);
        loader = self.home.into_iter().fold(loader, |loader, home| loader.home(home));
        loader = self.profile.into_iter().fold(loader, |loader, name| loader.profile(name));
        loader = self.file.into_iter().fold(loader, |loader, file| loader.file(file));
        loader = self.environment.into_iter().fold(loader, |loader, all| loader.environment(all));
        if self.without_home {
            loader = loader.without_home();
        }
        let config = match self.text {
            Some(text) if text.is_empty() => loader.empty()?,
            Some(text) => loader.parse(&text)?,
            None => loader.load()?,
        };
        let config =
            self.servers.into_iter().fold(config, |config, (name, entry)| config.with_server(&name, entry));

        let config = self.agent.iter().try_fold(config, |config, name| config.for_agent(name))?;

        let mut builder = Hub::builder(config).reserve_names(self.reserved_names);
        builder = self.roots.into_iter().fold(builder, |builder, roots| builder.roots(roots));
        if self.history {
            builder = builder.history();
        }
        if self.has_prompter {
            builder = builder.prompter(questions::prompt);
        }
        if self.has_sampler {
            builder = builder.sampler(questions::sample);
        }
        builder.start().map_err(|error| Failure::new("io", error))
    }
}

#[derive(Deserialize)]
pub struct CallOptions {
    timeout: Option<f64>,
    meta: Option<BTreeMap<String, Json>>,
    headers: Option<BTreeMap<String, String>>,
    conversation: u64,
}

impl CallOptions {
    pub fn caller(self) -> Result<Caller, Failure> {
        let mut caller = Caller::new().conversation(self.conversation);
        if let Some(seconds) = self.timeout {
            let invalid = |_| Failure::new("invalid_request", format!("{seconds} is no timeout in seconds"));
            caller = caller.timeout(Duration::try_from_secs_f64(seconds).map_err(invalid)?);
        }
        caller =
            self.meta.into_iter().flatten().fold(caller, |caller, (key, value)| caller.meta(&key, value));
        Ok(self
            .headers
            .into_iter()
            .flatten()
            .fold(caller, |caller, (name, value)| caller.header(&name, &value)))
    }
}
