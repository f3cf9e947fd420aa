//! The folders that a scope works in, which its servers may ask for at any time.

use std::path::{Component, Path};
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;
use url::Url;

use crate::protocol::json::Json;

/// How long a server waits for roots that the gateway's client has not given yet.
const PATIENCE: Duration = Duration::from_secs(10);

const NONE: Json = Json::literal(r#"{"roots":[]}"#);

/// The result of `roots/list`, once it is known.
#[derive(Clone, Debug, Default)]
pub struct Roots(watch::Sender<Option<Json>>);

impl Roots {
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
        self.0.send_if_modified(|old| old.replace(result.clone()) != Some(result));
    }

    pub fn is(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }

    pub fn now(&self) -> Json {
        self.0.borrow().clone().unwrap_or(NONE)
    }

    pub async fn known(&self) -> Json {
        let _ = tokio::time::timeout(PATIENCE, self.0.subscribe().wait_for(Option::is_some)).await;
        self.now()
    }

    /// Completes at the next change after this call.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let (_open, mut changes) = (self.clone(), self.0.subscribe());
        async move { drop((changes.changed().await, _open)) }
    }
}
