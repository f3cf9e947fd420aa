//! Has `npx` or `uvx` download its package in a step of its own, so that the server itself needs no registry.

use std::path::PathBuf;
use std::time::Duration;

use tokio::io::{AsyncReadExt, copy, sink};

use super::folder::Folder;
use crate::render::text::printable;
use crate::sys::disk;
use crate::sys::process::{Pipes, Process};
use crate::transport::stdio::malware::command_line::CommandLine;
use crate::transport::stdio::malware::launchers::is_listed;
use crate::util::offload::off_thread;
use crate::util::slug::digest;

/// After this a package may have a newer version.
const FRESH_FOR: Duration = Duration::from_secs(24 * 60 * 60);

const QUOTED_BYTES: u64 = 1000;

pub(super) struct Fetch {
    /// They have the launcher install the same packages, and run none of them.
    pub args: Vec<String>,
    /// With this set, it takes them from its cache.
    pub offline: (&'static str, &'static str),
    /// The variable that names that cache, and its usual place in a home.
    pub cache: (&'static str, &'static str),
}

impl Fetch {
    /// `None` for a launcher that has no such step.
    pub(super) fn of(line: &CommandLine, args: &[String]) -> Option<Self> {
        let (option, nothing, offline, cache) = match line.launcher.commands[0] {
            "npx" => (
                "--package",
                &["--", "true"][..],
                ("npm_config_offline", "true"),
                ("npm_config_cache", ".npm"),
            ),
            "uvx" => (
                "--from",
                &["--", "python", "-c", ""][..],
                ("UV_OFFLINE", "1"),
                ("UV_CACHE_DIR", ".cache/uv"),
            ),
            _ => return None,
        };
        let (first, following) = line.first_argument.as_ref()?;
        let at = args.len().checked_sub(following + 1).filter(|&at| args[at] == *first)?;
        let mut args: Vec<_> = args[..at].iter().filter(|word| *word != "--").cloned().collect();
        if !line.options.iter().any(|(name, _)| is_listed(name, line.launcher.package_options)) {
            args.push(format!("{option}={first}"));
        }
        args.extend(nothing.iter().map(|&word| word.into()));
        Some(Self { args, offline, cache })
    }

    /// The file that says that it has been done, unless it is there and still holds.
    pub(super) fn missing_mark(&self, folder: &Folder, may_renew: bool) -> Option<PathBuf> {
        let mark = folder.path().join(format!("fetched-{:.16}", digest(self.args.join("\0"))));
        let age = mark.metadata().and_then(|it| it.modified()).map(|time| time.elapsed().unwrap_or_default());
        let is_emptied = || folder.home().read_dir().is_ok_and(|mut entries| entries.next().is_none());
        age.map_or(true, |age| may_renew && (age > FRESH_FOR || is_emptied())).then_some(mark)
    }
}

/// The error has how the launcher ended, and its first words.
pub(super) async fn finish(process: Process, pipes: Pipes, mark: PathBuf) -> Result<(), String> {
    let Pipes { stdin, mut stdout, mut stderr } = pipes;
    drop(stdin);
    let (mut words, mut ignored) = (Vec::new(), sink());
    let listen = async {
        let _ = (&mut stderr).take(QUOTED_BYTES).read_to_end(&mut words).await;
        copy(&mut stderr, &mut sink()).await
    };
    // Nothing that it has left running may keep the registry.
    let end = async {
        let end = process.exit().await;
        process.cut_off().await;
        end
    };
    let (end, _, _) = tokio::join!(end, listen, copy(&mut stdout, &mut ignored));
    if process.has_succeeded() {
        return off_thread(move || disk::store(&mark, b"")).await.map_err(|error| error.to_string());
    }
    let words = printable(&String::from_utf8_lossy(&words)).into_owned();
    // The last line may be cut in the middle of a secret, which would then not be masked.
    Err(format!("{end}\n{}", words.rsplit_once('\n').unwrap_or_default().0).trim().into())
}
