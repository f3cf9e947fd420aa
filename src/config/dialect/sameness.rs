//! Whether two entries are one server, and what that server then is.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::convert::to_json;
use super::{Converted, filter::Filter};
use crate::config::Config;
use crate::config::document::Node;
use crate::config::dotenv::Dotenv;
use crate::config::read::truth;

impl Converted {
    /// Equal for entries that reach the same server as the same user, given the variables of `config`. It
    /// holds secrets.
    pub fn identity(&self, config: &Config) -> Value {
        let mut own = Dotenv::default();
        own.extend(self.variables.clone());
        let resolve = |value: &Value| {
            let text = value.as_str().unwrap_or_default().trim();
            config.source.variables.expand(text, Some(&own)).text.replace("${env:", "${")
        };
        let field = |key| self.entry.get(key).unwrap_or(&Value::Null);
        let pairs = |key, name: fn(&str) -> String| -> BTreeMap<_, _> {
            field(key)
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, value)| (name(key), resolve(value)))
                .collect()
        };
        if self.entry.contains_key("url") {
            return json!([resolve(field("url")).trim_end_matches('/'), pairs("headers", str::to_lowercase)]);
        }
        let args: Vec<_> = field("args").as_array().into_iter().flatten().map(resolve).collect();
        let [command, cwd, env_file] = ["command", "cwd", "env_file"].map(|key| resolve(field(key)));
        json!([command, args, pairs("env", str::to_owned), cwd, env_file])
    }

    pub fn is_disabled(&self) -> bool {
        let flag = |key| truth(Node::from(self.entry.get(key)?.clone()).as_str()?);
        flag("enabled") == Some(false) || flag("disabled") == Some(true)
    }

    /// Takes in a duplicate. Whatever either had turned off stays off; otherwise this one's keys win.
    pub fn absorb(&mut self, other: &Self) {
        let mut is_off = other.is_disabled();
        if let (Some(own), Some(theirs)) = (self.entry.get_mut("tools"), other.entry.get("tools")) {
            let both = Filter::of(&theirs.clone().into()).apply(Some(&Node::from(own.clone())));
            match to_json("tools", &both, false) {
                Ok(both) => *own = both,
                Err(_) => is_off = true,
            }
        }
        for (key, value) in other.entry.iter().filter(|(key, _)| !matches!(key.as_str(), "env" | "headers")) {
            self.entry.entry(key).or_insert_with(|| value.clone());
        }
        if is_off {
            self.entry.insert("enabled".into(), false.into());
        }
    }

    /// Whether it starts a gateway for a config, however wrapped. `run -- COMMAND` serves no config.
    pub fn is_gateway(&self) -> bool {
        let words = self.words();
        let own = std::env::current_exe().ok();
        let is_ours = |word: &&str| {
            let path = Path::new(word);
            path.ends_with("hermes-mcp") || *word == "${hermesMcp}" || Some(path) == own.as_deref()
        };
        let whole = words.iter().copied().skip_while(|word| !is_ours(word)).collect::<Vec<_>>();
        let split = words.iter().flat_map(|word| word.split_whitespace()).skip_while(|word| !is_ours(word));
        [whole, split.collect()].iter().any(|rest| {
            rest.iter().any(|word| matches!(*word, "run" | "serve"))
                && !rest.iter().any(|word| *word == "--" || word.contains("://"))
        })
    }

    /// The command and its arguments.
    pub fn words(&self) -> Vec<&str> {
        let args = self.entry.get("args").and_then(Value::as_array).into_iter().flatten();
        self.entry.get("command").into_iter().chain(args).filter_map(Value::as_str).collect()
    }
}
