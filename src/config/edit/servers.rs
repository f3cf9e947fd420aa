//! The entries of a loaded config's own file, wherever in it they stand.

use std::sync::Arc;

use serde_json::Value;

use super::{Draft, EditError, read};
use crate::config::dialect::Dialect;
use crate::config::document::Document;
use crate::config::keys::{SECTIONS, SERVER_SECTIONS};
use crate::config::load::source::Content;
use crate::config::{Config, ConfigError};

pub struct Servers {
    config: Config,
    draft: Draft,
}

impl Servers {
    /// Refuses another client's file, in which our keys would mean nothing or something else.
    pub fn open(config: &Config) -> Result<Self, EditError> {
        let file = config.file().unwrap_or(config.home());
        if config.source.safe_mode {
            return Err(EditError::SafeMode { file: file.into() });
        }
        // A file with nothing in it yet is known by its path alone.
        let bytes = read(file)?.filter(|bytes| !bytes.trim_ascii().is_empty());
        let document = Document::parse(Some(file), bytes.as_deref().unwrap_or(b"{}"), SECTIONS);
        let is_toml = file.extension().is_some_and(|extension| extension == "toml");
        let is_ours =
            |document| matches!(Dialect::of(&document, Some(file)), Dialect::Hermes | Dialect::Common);
        if is_toml || document.is_ok_and(|document| !is_ours(document)) {
            return Err(EditError::Foreign { file: file.into() });
        }
        Ok(Self { config: config.clone(), draft: Draft::open(file)? })
    }

    /// A server's entry, or the value at `keys` in it.
    pub fn get(&self, name: &str, keys: &[&str]) -> Option<&Value> {
        self.draft.get(&borrowed(&self.path(name, keys)))
    }

    pub fn set(&mut self, name: &str, keys: &[&str], value: impl Into<Value>) -> Result<(), EditError> {
        self.draft.set(&borrowed(&self.path(name, keys)), value)
    }

    /// The section goes with its last entry, unless that would leave an empty file, which a running gateway
    /// takes for a half-saved one.
    pub fn remove(&mut self, name: &str, keys: &[&str]) -> Result<(), EditError> {
        let path = self.path(name, keys);
        let path = borrowed(&path);
        self.draft.remove(&path)?;
        let size = |path| self.draft.get(path).and_then(Value::as_object).map_or(0, |keys| keys.len());
        if path == ["mcp_servers", name] && size(&["mcp_servers"]) == 0 && size(&[]) > 1 {
            self.draft.remove(&["mcp_servers"])?;
        }
        Ok(())
    }

    /// The config as it will be once the changes are saved, and `variables` are set.
    pub fn preview(&self, variables: &[(String, String)]) -> Result<Config, ConfigError> {
        let mut location = self.config.source.location.clone();
        Arc::make_mut(&mut location.environment)
            .extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
        Config::read(location, Content::Text(self.draft.after()))
    }

    pub fn is_changed(&self) -> bool {
        self.draft.is_changed()
    }

    pub fn save(&self) -> Result<(), EditError> {
        self.draft.save()
    }

    /// Each key is spelled as the file has it, so that `enabled` does not end up beside `Enabled`.
    fn path(&self, name: &str, keys: &[&str]) -> Vec<String> {
        let sections = || SERVER_SECTIONS.iter().map(|section| self.spelling(&[], section));
        let holding = sections().find(|section| self.draft.get(&[section, name]).is_some());
        let can_hold = |section: &String| {
            self.draft.get(&[section]).is_some_and(|it| section != "servers" || it.is_object())
        };
        let section = holding.or_else(|| sections().find(can_hold)).unwrap_or_else(|| "mcp_servers".into());
        let mut path = vec![section, name.into()];
        for key in keys {
            path.push(self.spelling(&borrowed(&path), key));
        }
        path
    }

    fn spelling(&self, above: &[&str], key: &str) -> String {
        let written = self.draft.get(above).and_then(Value::as_object).filter(|it| !it.contains_key(key));
        let other = written.and_then(|it| it.keys().find(|other| other.eq_ignore_ascii_case(key)));
        other.map_or(key, String::as_str).into()
    }
}

fn borrowed(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}
