//! Listings on disk, so that tools are on offer before their servers run.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::definition::ToolDefinition;
use super::listing::Listing;
use super::pins::Pins;
use super::unlisted;
use crate::config::{Endpoint, Server};
use crate::protocol::era::Revision;
use crate::protocol::extension;
use crate::protocol::handshake::ServerInfo;
use crate::protocol::json::{Json, Object};
use crate::sys::disk;
use crate::util::offload::off_thread;
use crate::util::slug::digest;

const FORMAT: Json = Json::literal("1");
/// For each server name. Any change to an entry's launch, such as a new token, makes new files.
const MAX_FILES: usize = 256;

/// The most that one start adds: a listing, a mark and three other lists.
const FILES_OF_A_START: usize = 5;

const LONGEST_LOCK_PAUSE: Duration = Duration::from_millis(640);

/// Where listings are kept. What a server lists may depend on the `capabilities` advertised to it.
pub trait ListingCache {
    fn load(
        &self,
        endpoints: &[Endpoint],
        capabilities: &Json,
    ) -> LocalBoxFuture<'static, Vec<Option<Listing>>>;
    fn store(
        &self,
        endpoint: &Endpoint,
        capabilities: &Json,
        listing: Arc<Listing>,
    ) -> LocalBoxFuture<'static, ()>;

    /// Marks the tools that differ from the server's pins, if it has any. Loaded listings come marked.
    fn screen(&self, _: &Endpoint, listing: Listing, _is_live: bool) -> LocalBoxFuture<'static, Listing> {
        Box::pin(async { listing })
    }

    /// For each server, whether an earlier start of it ended, or hangs, without a listing.
    fn unlisted(&self, _: &[Endpoint]) -> LocalBoxFuture<'static, Vec<bool>> {
        Box::pin(async { Vec::new() })
    }

    /// Notes a start that has yet to list. It is under way for as long as the result lives.
    fn mark_unlisted(&self, _: &Endpoint) -> LocalBoxFuture<'static, Option<Box<dyn Any + Send>>> {
        Box::pin(async { None })
    }

    /// The server has listed, whether or not that listing can be stored.
    fn mark_listed(&self, _: &Endpoint) -> LocalBoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

/// Remembers nothing.
pub(crate) struct NoCache;

impl ListingCache for NoCache {
    fn load(&self, _: &[Endpoint], _: &Json) -> LocalBoxFuture<'static, Vec<Option<Listing>>> {
        Box::pin(async { Vec::new() })
    }

    fn store(&self, _: &Endpoint, _: &Json, _: Arc<Listing>) -> LocalBoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

/// One file for each connection identity and set of capabilities. An unreadable one is a miss.
#[derive(Default)]
pub(crate) struct DiskCache {
    pub is_probed: IsProbed,
}

/// Whether the client has sent nothing but `server/discover`. Some launch a gateway only to ask that, and then another.
pub(crate) type IsProbed = watch::Sender<bool>;

impl ListingCache for DiskCache {
    fn load(
        &self,
        endpoints: &[Endpoint],
        capabilities: &Json,
    ) -> LocalBoxFuture<'static, Vec<Option<Listing>>> {
        // A server that is about to connect anyway may start from what it lists to a client that can do nothing.
        // Not for a client with an extension, which would get tools without their views and may not ask twice.
        let is_particular = extension::are_particular(capabilities);
        let paths = |endpoint: &Endpoint| {
            let is_exact = is_particular || endpoint.server.connection_settings.lazy;
            let plainest = (!is_exact).then(|| path(endpoint, &Json::literal("{}")));
            [path(endpoint, capabilities)].into_iter().chain(plainest).flatten().collect()
        };
        let read = |endpoint: &Endpoint| {
            let (paths, pins): (Vec<PathBuf>, _) = (paths(endpoint), pins(endpoint));
            off_thread(move || {
                let mut listing =
                    paths.iter().find_map(|path| decode(&std::fs::read_to_string(path).ok()?))?;
                pins.iter().for_each(|pins| _ = pins.screen(&mut listing, false));
                Some(listing)
            })
        };
        let (listings, folders) = (
            join_all(endpoints.iter().map(read)),
            endpoints.iter().filter_map(Endpoint::own_folder).map(|own| folder(&own)).collect::<HashSet<_>>(),
        );
        Box::pin(async move {
            let listings = listings.await;
            // Only a miss leads to new files.
            if listings.iter().any(Option::is_none) {
                off_thread(move || folders.iter().for_each(|folder| sweep(folder))).await;
            }
            listings
        })
    }

    fn screen(
        &self,
        endpoint: &Endpoint,
        mut listing: Listing,
        is_live: bool,
    ) -> LocalBoxFuture<'static, Listing> {
        listing.held.clear();
        match pins(endpoint) {
            Some(pins) => Box::pin(screen(pins.into(), listing, is_live)),
            None => Box::pin(async { listing }),
        }
    }

    fn store(
        &self,
        endpoint: &Endpoint,
        capabilities: &Json,
        listing: Arc<Listing>,
    ) -> LocalBoxFuture<'static, ()> {
        let (path, server) = (path(endpoint, capabilities), endpoint.server.clone());
        off_thread(move || keep(&server, path, encode(&listing).as_str())).boxed_local()
    }

    fn unlisted(&self, endpoints: &[Endpoint]) -> LocalBoxFuture<'static, Vec<bool>> {
        let paths: Vec<_> = endpoints.iter().map(unlisted_path).collect();
        off_thread(move || {
            paths.iter().map(|path| path.as_deref().is_some_and(unlisted::is_marked)).collect()
        })
        .boxed_local()
    }

    fn mark_unlisted(&self, endpoint: &Endpoint) -> LocalBoxFuture<'static, Option<Box<dyn Any + Send>>> {
        let (path, mut is_probed) = (unlisted_path(endpoint), self.is_probed.subscribe());
        if !*is_probed.borrow() {
            return Box::pin(off_thread(move || Some(Box::new(unlisted::mark(&path?)?) as _)));
        }
        Box::pin(async move {
            let blank = off_thread(move || unlisted::blank(&path?)).await?;
            let marking = tokio::spawn(async move {
                is_probed.wait_for(|is_probed| !is_probed).await.map(drop).ok()?;
                off_thread(move || unlisted::fill_in(blank)).await
            });
            Some(Box::new(AbortOnDropHandle::new(marking)) as _)
        })
    }

    fn mark_listed(&self, endpoint: &Endpoint) -> LocalBoxFuture<'static, ()> {
        let path = unlisted_path(endpoint);
        off_thread(move || drop(path.map(std::fs::remove_file))).boxed_local()
    }
}

/// [`DiskCache`] for a trial, which marks no server as unlisted: its user sees the failure, and may fix it before
/// the first launch.
pub(crate) struct TrialCache;

impl ListingCache for TrialCache {
    fn load(
        &self,
        endpoints: &[Endpoint],
        capabilities: &Json,
    ) -> LocalBoxFuture<'static, Vec<Option<Listing>>> {
        DiskCache::default().load(endpoints, capabilities)
    }

    fn store(
        &self,
        endpoint: &Endpoint,
        capabilities: &Json,
        listing: Arc<Listing>,
    ) -> LocalBoxFuture<'static, ()> {
        DiskCache::default().store(endpoint, capabilities, listing)
    }

    fn screen(
        &self,
        endpoint: &Endpoint,
        listing: Listing,
        is_live: bool,
    ) -> LocalBoxFuture<'static, Listing> {
        DiskCache::default().screen(endpoint, listing, is_live)
    }

    fn mark_listed(&self, endpoint: &Endpoint) -> LocalBoxFuture<'static, ()> {
        DiskCache::default().mark_listed(endpoint)
    }
}

/// Waits for the lock on the pins without a thread, which restarts need. A server that has pins goes on without
/// the lock in the end. One that has none waits, as long as its start may take.
async fn screen(pins: Arc<Pins>, mut listing: Listing, is_live: bool) -> Listing {
    let mut pause = Duration::from_millis(5);
    loop {
        let (pins, has_waited) = (pins.clone(), pause >= LONGEST_LOCK_PAUSE);
        let attempt = move || (pins.screen(&mut listing, is_live) || has_waited && pins.exist(), listing);
        let is_done;
        (is_done, listing) = off_thread(attempt).await;
        if is_done {
            return listing;
        }
        sleep(pause).await;
        pause = LONGEST_LOCK_PAUSE.min(2 * pause);
    }
}

fn pins(endpoint @ Endpoint { server, child_environment, .. }: &Endpoint) -> Option<Pins> {
    let pins = || Pins::kept_in(child_environment.home.as_deref(), endpoint.memory_files(), &server.name);
    server.connection_settings.pin_tools.then(pins)
}

/// The list that a server last gave under `key`: its prompts, say.
pub(crate) async fn load_list(endpoint: &Endpoint, key: &str) -> Option<Vec<Json>> {
    let path = list_path(endpoint, key);
    off_thread(move || Json::parse(&std::fs::read_to_string(path?).ok()?).ok()?.to_array()).await
}

/// Keeps a list for [`load_list`], unless it quotes one of the server's secrets.
pub(crate) async fn store_list(endpoint: &Endpoint, key: &str, list: Json) {
    let (path, server) = (list_path(endpoint, key), endpoint.server.clone());
    off_thread(move || keep(&server, path, list.as_str())).await;
}

fn keep(server: &Server, path: Option<PathBuf>, text: &str) {
    let Some(path) = &path else { return };
    let outcome = if server.redactor.mask_known(text) == text {
        disk::refresh(path, text)
    } else {
        tracing::info!("a list of '{}' is not cached, as it quotes one of its secrets", server.name);
        std::fs::remove_file(path)
    };
    if let Err(error) = outcome {
        tracing::debug!("cannot update {}: {error}", path.display());
    }
}

/// Removes all that is kept of a server, since another account may be offered other things.
pub(crate) fn forget(home: &Path, server: &str) {
    for file in files_by_server(&folder(home)).remove(&disk::file_stem(server)).unwrap_or_default() {
        let _ = std::fs::remove_file(file);
    }
}

/// The newest listing that is kept of a server of this name, however it was launched. It blocks.
#[cfg(feature = "cli")]
pub fn last_listing(home: &Path, server: &str) -> Option<Listing> {
    let mut files = files_by_server(&folder(home)).remove(&disk::file_stem(server))?;
    files.sort_by_cached_key(|file| file.metadata().and_then(|file| file.modified()).ok());
    files.iter().rev().find_map(|file| decode(&std::fs::read_to_string(file).ok()?))
}

/// Removes each server's oldest files, so that those of one more start fit.
fn sweep(folder: &Path) {
    const KEPT: usize = MAX_FILES - FILES_OF_A_START;
    for mut files in files_by_server(folder).into_values().filter(|files| files.len() > KEPT) {
        files.sort_by_cached_key(|file| file.metadata().and_then(|file| file.modified()).ok());
        for file in files.iter().rev().skip(KEPT) {
            let _ = std::fs::remove_file(file);
        }
    }
}

/// By the stem of each server's name. What killed processes left is cleared away on the way.
fn files_by_server(folder: &Path) -> HashMap<String, Vec<PathBuf>> {
    let is_key = |key: &str| key.len() == 16 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut files = HashMap::<_, Vec<_>>::new();
    for file in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        disk::remove_if_left_staged(&file);
        if let Some((server, rest)) = file.file_name().to_str().and_then(|name| name.rsplit_once('-'))
            && rest.split('.').next().is_some_and(is_key)
        {
            files.entry(server.to_owned()).or_default().push(file.path());
        }
    }
    files
}

fn folder(home: &Path) -> PathBuf {
    home.join("cache/hermes-mcp")
}

fn unlisted_path(endpoint: &Endpoint) -> Option<PathBuf> {
    list_path(endpoint, "unlisted")
}

fn list_path(endpoint: &Endpoint, key: &str) -> Option<PathBuf> {
    Some(path(endpoint, &Json::EMPTY_OBJECT)?.with_extension(format!("{key}.json")))
}

fn path(endpoint @ Endpoint { server, .. }: &Endpoint, capabilities: &Json) -> Option<PathBuf> {
    let key = digest(format!("{}\0{:?}\0{capabilities}", server.fingerprint(), server.era));
    Some(folder(&endpoint.own_folder()?).join(format!("{}-{key:.16}.json", disk::file_stem(&server.name))))
}

fn encode(Listing { server_info, tools, notes, .. }: &Listing) -> Json {
    let mut file = Object::new()
        .with("format", FORMAT)
        .with("protocolVersion", Json::string(server_info.revision.as_str()))
        .with("capabilities", server_info.capabilities.clone())
        .with("notes", serde_json::json!(notes))
        .with("instructions", serde_json::json!(server_info.instructions));
    if let Some(info) = &server_info.implementation {
        file.set("serverInfo", info.clone());
    }
    file.with("tools", Json::array(tools.iter().map(|tool| tool.to_json(&tool.name, Revision::STATELESS))))
        .into()
}

fn decode(text: &str) -> Option<Listing> {
    let file = Json::parse(text).ok()?.to_object().filter(|file| file.get("format") == Some(&FORMAT))?;
    let server_info = ServerInfo {
        revision: Revision::parse(&file.text("protocolVersion")?)?,
        capabilities: file.object("capabilities")?,
        implementation: file.get("serverInfo").cloned(),
        instructions: file.text("instructions").map(Into::into),
    };
    let tools = file.get("tools")?.to_array()?;
    let tools =
        tools.iter().map(|tool| ToolDefinition::read(tool).ok().map(Arc::new)).collect::<Option<_>>()?;
    Some(Listing {
        server_info,
        tools,
        notes: file.get("notes")?.deserialize().ok()?,
        held: Default::default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = r#"{"format":1,"protocolVersion":"2026-07-28","capabilities":{"tools":{}},"notes":["n"],"instructions":"Be brief.","serverInfo":{"name":"s"},"tools":[{"name":"t","inputSchema":{"type":"object","maximum":18446744073709551617}}]}"#;

    #[test]
    fn a_stored_listing_comes_back_whole() {
        assert_eq!(encode(&decode(STORED).unwrap()).as_str(), STORED);
    }

    #[test]
    fn a_sweep_removes_the_oldest_files_of_each_server_that_has_too_many() {
        let home = tempfile::tempdir().unwrap();
        let file = |server: &str, number: usize| home.path().join(format!("{server}-{number:016x}.json"));
        for path in (1..MAX_FILES).map(|number| file("a", number)) {
            std::fs::write(path, "{}").unwrap();
        }
        for old in [file("a", 0), file("a-b", 0)] {
            std::fs::File::create(old).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        }
        sweep(home.path());
        assert_eq!(files_by_server(home.path())["a"].len(), MAX_FILES - FILES_OF_A_START);
        assert!(!file("a", 0).exists() && file("a-b", 0).exists());
    }

    #[test]
    fn a_damaged_or_foreign_file_is_a_miss() {
        for text in [&STORED[..100], "", "[]", &STORED.replace(":1,", ":2,"), &STORED.replace(r#""t""#, "7")]
        {
            assert_eq!(decode(text), None, "{text}");
        }
    }
}
