//! The tokens by which agents are known on HTTP. Only their hashes are stored. All of it blocks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sys::disk;
use crate::util::random::secret;
use crate::util::slug::digest;

/// Tells an agent's token from the gateway's own, and lets a scanner for secrets find it.
pub(super) const PREFIX: &str = "hermes_agent_";

const VERSION: u32 = 1;
const LOCK_WAIT: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub struct AgentTokens {
    version: u32,
    /// By agent.
    pub tokens: BTreeMap<String, StoredToken>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredToken {
    /// The token is random and long, so a slow or salted hash would add nothing.
    sha256: String,
    pub created: String,
}

pub fn file(home: &Path) -> PathBuf {
    home.join("mcp-agent-tokens.json")
}

impl AgentTokens {
    pub fn read(home: &Path) -> io::Result<Self> {
        let stored: Self = match fs::read(file(home)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Self { version: VERSION, tokens: BTreeMap::new() }
            }
            bytes => serde_json::from_slice(&bytes?)?,
        };
        match stored.version {
            VERSION => Ok(stored),
            version => Err(io::Error::other(format!("it is of version {version}, from a newer hermes-mcp"))),
        }
    }

    /// Gives the new token, or `None` if the agent has one.
    pub fn add(home: &Path, agent: &str) -> io::Result<Option<String>> {
        Self::change(home, |tokens| {
            let token = (!tokens.contains_key(agent)).then(|| format!("{PREFIX}{}", secret()))?;
            let stored = StoredToken { sha256: hash(&token), created: format!("{:.0}", Timestamp::now()) };
            tokens.insert(agent.into(), stored);
            Some(token)
        })
    }

    /// Says whether the agent had one.
    pub fn remove(home: &Path, agent: &str) -> io::Result<bool> {
        Ok(Self::change(home, |tokens| tokens.remove(agent))?.is_some())
    }

    /// Hashes are compared, so the time that it takes says nothing of a token.
    pub(super) fn agent_of(&self, hash: &str) -> Option<&str> {
        self.tokens.iter().find(|(_, token)| token.sha256 == hash).map(|(agent, _)| &**agent)
    }

    fn change<T>(
        home: &Path,
        change: impl FnOnce(&mut BTreeMap<String, StoredToken>) -> Option<T>,
    ) -> io::Result<Option<T>> {
        let _alone = disk::lock_folder(home, LOCK_WAIT)?;
        let mut stored = Self::read(home)?;
        let Some(outcome) = change(&mut stored.tokens) else { return Ok(None) };
        disk::store(&file(home), (serde_json::to_string_pretty(&stored)? + "\n").as_bytes())?;
        Ok(Some(outcome))
    }
}

pub(super) fn hash(token: &str) -> String {
    digest(token)
}
