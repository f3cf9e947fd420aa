//! The folders that a scope works in, which its servers may ask for at any time.

use std::collections::HashSet;
use std::path::{Component, Path};
use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::sync::watch;
use url::Url;

use crate::protocol::json::Json;
use crate::util::sync::lock;

#[derive(Clone, Debug, Default)]
pub struct Roots(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    /// The result of `roots/list`, once it is known.
    result: watch::Sender<Option<Json>>,
    /// The servers that have asked for roots.
    askers: Mutex<HashSet<Arc<str>>>,
}

impl Roots {
    pub const NONE: Json = Json::literal(r#"{"roots":[]}"#);

    pub fn result_for(folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Json {
        let root = |folder: &Path| {
            let climbs = folder.components().any(|part| part == Component::ParentDir);
            let folder = if climbs { folder.canonicalize() } else { std::path::absolute(folder) }.ok()?;
            let uri = Url::from_file_path(&folder).ok()?;
            Some(
                json!({"uri": uri.as_str(), "name": folder.file_name().unwrap_or_default().to_string_lossy()}),
            )
        };
        json!({"roots": folders.into_iter().filter_map(|folder| root(folder.as_ref())).collect::<Vec<_>>()})
            .into()
    }

    pub fn set(&self, result: Json) {
        self.0.result.send_if_modified(|old| old.replace(result.clone()) != Some(result));
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// `None` until the gateway's client has given them.
    pub fn given(&self) -> Option<Json> {
        self.0.result.borrow().clone()
    }

    pub fn now(&self) -> Json {
        self.given().unwrap_or(Self::NONE)
    }

    /// Completes at the next change after this call.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let (_open, mut changes) = (self.clone(), self.0.result.subscribe());
        async move { drop((changes.changed().await, _open)) }
    }

    pub fn note_asker(&self, server: &Arc<str>) {
        lock(&self.0.askers).insert(server.clone());
    }

    pub fn are_asked_for_by(&self, server: &str) -> bool {
        lock(&self.0.askers).contains(server)
    }
}
