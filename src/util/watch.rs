//! Notices changes to files, whichever process makes them.

use std::path::PathBuf;
use std::sync::Arc;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// Rings `changed` when one of `files` may have changed, until the watcher is dropped. Setting it up blocks.
///
/// It watches their folders, since a file may not exist yet, and is saved by renaming a new one over it.
pub(crate) fn watch_files(files: &[PathBuf], changed: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let names: Vec<_> = files.iter().filter_map(|file| file.file_name()).map(ToOwned::to_owned).collect();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let is_ours =
            |path: &PathBuf| path.file_name().is_some_and(|name| names.iter().any(|ours| ours == name));
        // Our own reading counts as access.
        if event.is_ok_and(|event| {
            event.need_rescan() || !event.kind.is_access() && event.paths.iter().any(is_ours)
        }) {
            changed.notify_one();
        }
    })?;
    for folder in files.iter().filter_map(|file| file.parent()).filter(|folder| folder.is_dir()) {
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}
