//! One server's files in `<home>/mcp-tokens/`. All but [`Store::lock`] blocks.
//!
//! A login is in the files that Hermes Agent shares, or in a separate one. While that exists, the others are left alone.

mod separate;

use std::fs::{self, File, TryLockError};
use std::io::{self, Read as _};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::separate::SeparateLogin;
use super::records::{Binding, Client, Metadata, Tokens, unix_seconds};
use crate::config::IdentityProvider;
use crate::sys::disk;
use crate::util::offload::off_thread;
use crate::util::slug::digest;

const TOKENS: &str = "json";
const CLIENT: &str = "client.json";
const REJECTED_CLIENT: &str = "client.json.bak";
const METADATA: &str = "meta.json";
const DOCUMENT_REFUSED: &str = "cimd-off";
const BINDING: &str = "binding";
const SEPARATE: &str = "login";
const LOCK: &str = "lock";

const MAX_FILE_SIZE: u64 = 1 << 20;
const MAX_READS: usize = 8;
/// Longer than a holder waits for the token endpoint.
const LOCK_WAIT: Duration = Duration::from_secs(45);
const LOCK_RETRY: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
    stem: String,
    is_always_separate: bool,
}

/// The right to change a server's files, against other processes too.
pub struct Lock(#[expect(dead_code, reason = "closing it unlocks")] File);

/// Differs whenever a file with tokens does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp([Option<FileStamp>; 2]);

#[derive(Clone, Copy, PartialEq, Eq)]
struct FileStamp {
    inode: u64,
    size: u64,
    modified: SystemTime,
}

/// All that is stored for a server.
#[derive(Clone, Default)]
pub struct Stored {
    pub tokens: Option<Tokens>,
    pub client: Option<Client>,
    pub metadata: Option<Metadata>,
    pub binding: Binding,
}

impl Stored {
    /// Without tokens that go against the entry's `dpop`.
    pub(crate) fn with_dpop(mut self, wanted: Option<bool>) -> Self {
        self.tokens.take_if(|tokens| wanted.is_some_and(|wanted| wanted != tokens.dpop_key.is_some()));
        self
    }
}

impl Store {
    pub fn new(home: &Path, server: &str) -> Self {
        Self { folder: home.join("mcp-tokens"), stem: file_stem(server), is_always_separate: false }
    }

    /// With no folder, nothing is found and nothing can be stored.
    pub(crate) fn in_folder(folder: Option<&Path>, server: &str) -> Self {
        let nowhere = Self { folder: PathBuf::new(), stem: String::new(), is_always_separate: false };
        folder.map_or(nowhere, |folder| Self::new(folder, server))
    }

    /// That of the sign-in which all servers of an identity provider share. No server's stem has a dot.
    pub(crate) fn of_identity_provider(
        &self,
        IdentityProvider { issuer, client_id, .. }: &IdentityProvider,
    ) -> Self {
        let stem = format!("idp.{:.16}", digest(format!("{} {client_id}", issuer.trim_end_matches('/'))));
        Self { folder: self.folder.clone(), stem, is_always_separate: true }
    }

    pub(crate) fn is_nowhere(&self) -> bool {
        self.folder.as_os_str().is_empty()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn token_file(&self) -> PathBuf {
        self.path(TOKENS)
    }

    /// Those that a [`Stamp`] is of.
    pub(crate) fn files_with_tokens(&self) -> [PathBuf; 2] {
        [TOKENS, SEPARATE].map(|extension| self.path(extension))
    }

    pub fn create_folder(&self) -> io::Result<()> {
        disk::create_folder(&self.folder)
    }

    /// Tries again and again, since a thread that blocks on a lock cannot be told to give up.
    pub async fn lock(&self) -> io::Result<Lock> {
        let store = self.clone();
        let file = off_thread(move || store.open_lock()).await?;
        let acquire = async {
            loop {
                match file.try_lock() {
                    Ok(()) => return Ok(Lock(file)),
                    Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_RETRY).await,
                    Err(TryLockError::Error(error)) => return Err(error),
                }
            }
        };
        let busy = |_| io::Error::new(io::ErrorKind::TimedOut, "another process keeps the login locked");
        tokio::time::timeout(LOCK_WAIT, acquire).await.map_err(busy)?
    }

    pub fn stamp(&self) -> Option<Stamp> {
        let stamps = self.files_with_tokens().map(|path| {
            let file = fs::metadata(path).ok()?;
            Some(FileStamp {
                inode: disk::identity(&file),
                size: file.len(),
                modified: file.modified().ok()?,
            })
        });
        stamps.iter().any(Option::is_some).then_some(Stamp(stamps))
    }

    /// What the server at `url` may use. A login that names no server yet is bound to this one.
    pub fn load(&self, url: &str) -> Stored {
        (0..MAX_READS).find_map(|_| self.try_load(url)).unwrap_or_default()
    }

    /// `None` if a login came in between, so that the binding may not be that of the tokens.
    fn try_load(&self, url: &str) -> Option<Stored> {
        let stamp = self.stamp();
        let mut stored = self.separate().unwrap_or_else(|| self.shared());
        if self.stamp() != stamp {
            return None;
        }
        stored.tokens.take_if(|tokens| !tokens.is_usable());
        if let Some(tokens) = &mut stored.tokens {
            let written = stamp.and_then(|Stamp([shared, _])| Some(unix_seconds(shared?.modified)));
            let by_age = written.zip(tokens.expires_in).map(|(written, life)| written + life as f64);
            tokens.expires_at = tokens.expires_at.or(by_age);
            if stored.binding.url.is_none() {
                stored.binding.url = Some(url.into());
                self.adopt(url);
            }
        }
        stored.binding.saved_challenge.take_if(|saved_challenge| saved_challenge.url != url);
        if stored.binding.url.as_deref().is_some_and(|bound| bound != url) {
            let binding = Binding { saved_challenge: stored.binding.saved_challenge, ..Binding::default() };
            return Some(Stored { binding, ..Stored::default() });
        }
        Some(stored)
    }

    /// Each login, whichever server it is for.
    pub(crate) fn read_all(&self) -> Vec<Stored> {
        self.separate().into_iter().chain([self.shared()]).filter(|stored| stored.tokens.is_some()).collect()
    }

    fn shared(&self) -> Stored {
        Stored {
            tokens: self.read(TOKENS),
            binding: self.shared_binding(),
            client: self.read(CLIENT),
            metadata: self.read(METADATA),
        }
    }

    fn separate(&self) -> Option<Stored> {
        let stored = self.read::<SeparateLogin>(SEPARATE)?.into_stored();
        if stored.is_none() {
            tracing::warn!("ignoring {}: a later release wrote it", self.path(SEPARATE).display());
        }
        stored
    }

    fn write_separate(&self, stored: Stored) -> io::Result<()> {
        self.write(SEPARATE, &SeparateLogin::of(stored))
    }

    /// Whether the server has refused something since the last login, which only a new one would allow.
    pub fn was_challenged(&self) -> bool {
        self.binding().saved_challenge.is_some()
    }

    /// The server that these files are about.
    pub fn url(&self) -> Option<String> {
        let binding = self.binding();
        binding.url.or(binding.saved_challenge.map(|saved_challenge| saved_challenge.url))
    }

    /// Replaces the files for which `stored` has something.
    pub fn save(&self, _: &Lock, stored: &Stored) -> io::Result<()> {
        if self.is_always_separate || stored.tokens.as_ref().is_some_and(|it| it.dpop_key.is_some()) {
            self.write_separate(stored.clone())?;
            // One that holds only what the server last asked for has served its purpose.
            return if self.shared_binding().url.is_none() { self.remove(&[BINDING]) } else { Ok(()) };
        }
        // Should we stop half-way, old tokens must not be left with a new server or issuer.
        let moves = self.shared_binding().url.is_some_and(|old| Some(old) != stored.binding.url);
        let issuers = self.read::<Metadata>(METADATA).zip(stored.metadata.as_ref());
        if moves || issuers.is_some_and(|(old, new)| !old.is_of(&new.issuer)) {
            self.remove(&[TOKENS, CLIENT])?;
        }
        stored.metadata.iter().try_for_each(|metadata| self.write(METADATA, metadata))?;
        stored
            .client
            .iter()
            .filter(|it| !it.client_id.is_empty())
            .try_for_each(|client| self.write(CLIENT, client))?;
        self.write(BINDING, &stored.binding)?;
        stored.tokens.iter().try_for_each(|tokens| self.write(TOKENS, tokens))?;
        // A file that we cannot read may be a later release's.
        if self.separate().is_some() { self.remove(&[SEPARATE]) } else { Ok(()) }
    }

    pub fn change_binding(&self, _: &Lock, change: impl FnOnce(&mut Binding)) -> io::Result<()> {
        let old = self.binding();
        let mut new = old.clone();
        change(&mut new);
        match self.separate() {
            _ if new == old => Ok(()),
            Some(stored) => self.write_separate(Stored { binding: new, ..stored }),
            None => self.write(BINDING, &new),
        }
    }

    /// Drops a refresh token that was refused, unless a process that takes no lock has replaced it.
    pub fn drop_refresh_token(&self, _: &Lock, refused: &Tokens) -> io::Result<()> {
        if let Some(mut stored) = self.separate() {
            stored.tokens.iter_mut().for_each(|tokens| tokens.refresh_token = None);
            return self.write_separate(stored);
        }
        match self.read::<Tokens>(TOKENS) {
            Some(now) if now.refresh_token == refused.refresh_token => {
                let expires_at = now.expires_at.or(refused.expires_at);
                self.write(TOKENS, &Tokens { refresh_token: None, expires_at, ..now })
            }
            _ => Ok(()),
        }
    }

    /// Sets aside a registration that the authorization server no longer knows.
    pub fn retire_client(&self, _: &Lock) -> io::Result<()> {
        if let Some(stored) = self.separate() {
            return self.write_separate(Stored { client: None, metadata: None, ..stored });
        }
        fs::rename(self.path(CLIENT), self.path(REJECTED_CLIENT))?;
        self.remove(&[METADATA])
    }

    /// Forgets the login, and says whether there was one. The lock's file stays, as others may have it open.
    pub fn clear(&self, _: &Lock) -> io::Result<bool> {
        let had_tokens = self.stamp().is_some();
        self.remove(&[TOKENS, SEPARATE, CLIENT, REJECTED_CLIENT, METADATA, DOCUMENT_REFUSED, BINDING])?;
        Ok(had_tokens)
    }

    /// Whoever holds the lock is about to write a binding anyway.
    fn adopt(&self, url: &str) {
        let Some(lock) = self.open_lock().ok().filter(|file| file.try_lock().is_ok()).map(Lock) else {
            return;
        };
        if let Err(error) = self.change_binding(&lock, |it| _ = it.url.get_or_insert_with(|| url.into())) {
            tracing::warn!("cannot write {}: {error}", self.path(BINDING).display());
        }
    }

    fn binding(&self) -> Binding {
        self.separate().map_or_else(|| self.shared_binding(), |stored| stored.binding)
    }

    fn shared_binding(&self) -> Binding {
        self.read(BINDING).unwrap_or_default()
    }

    fn path(&self, extension: &str) -> PathBuf {
        // No file has the empty path.
        if self.is_nowhere() {
            PathBuf::new()
        } else {
            self.folder.join(format!("{}.{extension}", self.stem))
        }
    }

    fn open_lock(&self) -> io::Result<File> {
        self.create_folder()?;
        disk::append_private(&self.path(LOCK))
    }

    fn read<T: DeserializeOwned>(&self, extension: &str) -> Option<T> {
        let (path, mut bytes) = (self.path(extension), Vec::new());
        let why = match File::open(&path).and_then(|file| file.take(MAX_FILE_SIZE).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Err(error) => error.to_string(),
            Ok(_) => match serde_json::from_slice(&bytes) {
                Ok(value) => return Some(value),
                // The parser's own message may quote a secret.
                Err(_) => "it is corrupt".into(),
            },
        };
        tracing::warn!("ignoring {}: {why}", path.display());
        None
    }

    fn write(&self, extension: &str, value: &impl Serialize) -> io::Result<()> {
        let mut value = serde_json::to_value(value)?;
        if let Value::Object(fields) = &mut value {
            fields.retain(|_, field| !field.is_null());
        }
        // A power cut must not bring back a refresh token that is spent.
        disk::store(&self.path(extension), format!("{value:#}\n").as_bytes())
    }

    fn remove(&self, extensions: &[&str]) -> io::Result<()> {
        extensions.iter().try_for_each(|extension| match fs::remove_file(self.path(extension)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        })
    }
}

fn file_stem(server: &str) -> String {
    let safe = server.replace(|character: char| !character.is_alphanumeric() && character != '-', "_");
    let stem: String = safe.trim_matches('_').chars().take(128).collect();
    if stem.is_empty() { "default".into() } else { disk::legal_name(stem) }
}

#[cfg(test)]
mod tests {
    use super::file_stem;

    #[test]
    fn files_are_named_as_hermes_agent_names_them() {
        for (server, stem) in
            [("my-api.v2/é ", "my-api_v2_é"), ("...", "default"), ("my.api", "my_api"), ("../up", "up")]
        {
            assert_eq!(file_stem(server), stem);
        }
        assert_eq!(file_stem(&"é".repeat(200)), "é".repeat(128));
    }
}
