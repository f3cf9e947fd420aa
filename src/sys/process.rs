//! A child and its descendants, from the spawn until nothing of them is left.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

pub(crate) use super::system::pipe::Pipes;
use super::system::tree::{Tree, describe};
use super::system::watchdog::Watchdog;

/// How long each step of the polite stop may take.
const STOP_STEP: Duration = Duration::from_secs(2);

/// How long a server that has already stopped answering gets to heed SIGTERM.
const CUT_OFF_STEP: Duration = Duration::from_millis(250);

pub(crate) struct Process {
    tree: Tree,
    /// How the child itself ended, once it has.
    end: watch::Receiver<Option<io::Result<ExitStatus>>>,
}

impl Process {
    /// Blocks until the program has been loaded.
    pub(crate) fn spawn(command: Command, watchdog: Arc<Watchdog>) -> io::Result<(Self, Pipes)> {
        Self::spawn_by(|ended| Tree::spawn(command, &watchdog, ended))
    }

    pub(super) fn spawn_by(
        spawn: impl FnOnce(watch::Sender<Option<io::Result<ExitStatus>>>) -> io::Result<(Tree, Pipes)>,
    ) -> io::Result<(Self, Pipes)> {
        let (ended, end) = watch::channel(None);
        let (tree, pipes) = spawn(ended)?;
        Ok((Self { tree, end }, pipes))
    }

    pub(crate) fn id(&self) -> u32 {
        self.tree.id()
    }

    /// Waits for the child itself, and describes its end.
    pub(crate) async fn exit(&self) -> String {
        match self.end.clone().wait_for(Option::is_some).await.as_deref() {
            Ok(Some(Ok(status))) => describe(*status),
            Ok(Some(Err(error))) => format!("it was lost: {error}"),
            Ok(None) | Err(_) => String::new(),
        }
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        matches!(&*self.end.borrow(), Some(Ok(status)) if status.success())
    }

    /// The polite stop, for a child whose input has just been closed.
    pub(crate) async fn stop(&self) {
        if timeout(STOP_STEP, self.emptied()).await.is_err() {
            self.terminate(STOP_STEP).await;
        }
    }

    pub(crate) async fn cut_off(&self) {
        self.terminate(CUT_OFF_STEP).await;
    }

    async fn terminate(&self, time_limit: Duration) {
        self.tree.ask_to_end();
        if timeout(time_limit, self.emptied()).await.is_err() {
            self.tree.kill();
            let _ = timeout(STOP_STEP, self.emptied()).await;
        }
    }

    async fn emptied(&self) {
        self.exit().await;
        self.tree.emptied().await;
    }
}
