//! A sandbox as a command line spells it.

use serde_json::{Map, Value, json};

/// Any grant turns the sandbox on.
#[derive(Default)]
pub struct SandboxFlags {
    pub is_on: bool,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub hosts: Vec<String>,
    pub has_no_network: bool,
}

impl SandboxFlags {
    /// The value of an entry's `sandbox`, if there is to be one.
    pub fn value(&self) -> Option<Value> {
        let lists = [("read", &self.read), ("write", &self.write), ("network", &self.hosts)];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        let mut grants: Map<_, _> = lists.map(|(key, list)| (key.into(), json!(list))).collect();
        grants.extend(self.has_no_network.then(|| ("network".into(), false.into())));
        if grants.is_empty() { self.is_on.then_some(true.into()) } else { Some(grants.into()) }
    }
}

#[cfg(feature = "cli")]
impl SandboxFlags {
    /// The flags that say the same as `value`, if that is plainly a sandbox.
    pub fn of(value: &Value) -> Option<Self> {
        let texts = |value: &Value| match value {
            Value::String(text) => Some(vec![text.clone()]),
            _ => serde_json::from_value::<Vec<String>>(value.clone()).ok(),
        };
        let mut flags = Self { is_on: true, ..Self::default() };
        for (key, value) in if *value == true { None } else { Some(value.as_object()?) }.into_iter().flatten()
        {
            match (key.as_str(), value) {
                ("read", _) => flags.read = texts(value)?,
                ("write", _) => flags.write = texts(value)?,
                ("network", Value::Bool(is_on)) => flags.has_no_network = !is_on,
                ("network", _) => {
                    flags.hosts = texts(value)?;
                    flags.has_no_network = flags.hosts.is_empty();
                }
                _ => return None,
            }
        }
        Some(flags)
    }

    pub fn words(&self) -> Vec<String> {
        let mut words: Vec<String> = self.value().map(|_| "--sandbox".into()).into_iter().collect();
        let lists =
            [("--allow-read", &self.read), ("--allow-write", &self.write), ("--allow-net", &self.hosts)];
        for (flag, values) in lists {
            words.extend(values.iter().flat_map(|value| [flag.into(), value.clone()]));
        }
        words.extend(self.has_no_network.then(|| "--no-network".into()));
        words
    }

    /// With its relative paths made absolute. A `~` or a variable is left for the reader of the entry.
    pub fn starting_in(mut self, directory: &std::path::Path) -> Self {
        let paths = self.read.iter_mut().chain(&mut self.write);
        for path in paths.filter(|path| !path.is_empty() && !path.starts_with(['~', '$'])) {
            *path = crate::config::files::home::absolute(&directory.join(&*path)).to_string_lossy().into();
        }
        self
    }
}
