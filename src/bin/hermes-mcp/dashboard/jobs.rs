//! What needs a server of the dashboard's own, and may outlast a request: a tried tool, a login, a listing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hermes_mcp::internal::hub::one_attempt;
use hermes_mcp::internal::util::lock;
use hermes_mcp::{Config, Decision, HookError, Hub, LoginPrompt, Prompt, Prompter, ToolOutput};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::visit::Fields;
use crate::exit::{Exit, Status};

const MAX_RUNNING: usize = 8;
const MAX_KEPT: usize = 24;

#[derive(Clone, PartialEq, Eq)]
pub enum Purpose {
    Try { tool: String },
    Login,
    List,
}

pub enum Done {
    Called { output: ToolOutput, took: Duration },
    Said(String),
}

pub struct Job {
    pub id: u64,
    pub server: String,
    pub purpose: Purpose,
    /// What was typed for it.
    pub form: Fields,
    pub began: Instant,
    pub cancellation: CancellationToken,
    pub state: watch::Sender<State>,
}

#[derive(Default)]
pub struct State {
    pub progress: Option<String>,
    pub login: Option<LoginPrompt>,
    /// In the order in which they came. One that is settled has no `reply`, or a closed one.
    pub questions: Vec<Question>,
    pub outcome: Option<Result<Done, Exit>>,
}

pub struct Question {
    pub prompt: Prompt,
    pub reply: Option<oneshot::Sender<Decision>>,
}

impl Question {
    pub fn is_open(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| !reply.is_closed())
    }
}

impl Job {
    pub fn is_running(&self) -> bool {
        self.state.borrow().outcome.is_none()
    }

    /// Waits until it has ended or needs the user, for `limit` at most.
    pub async fn settle(&self, limit: Duration) {
        let is_settled = |it: &State| {
            it.outcome.is_some() || it.login.is_some() || it.questions.iter().any(Question::is_open)
        };
        let mut states = self.state.subscribe();
        let _ = tokio::time::timeout(limit, async { states.wait_for(is_settled).await.is_ok() }).await;
    }
}

struct Page(Arc<Job>);

impl Prompter for Page {
    async fn ask(&self, prompt: Prompt) -> Result<Decision, HookError> {
        let (reply, decision) = oneshot::channel();
        self.0.state.send_modify(|state| state.questions.push(Question { prompt, reply: Some(reply) }));
        Ok(decision.await.unwrap_or(Decision::Cancel))
    }
}

#[derive(Default)]
pub struct Jobs {
    /// The newest first.
    kept: Mutex<VecDeque<Arc<Job>>>,
    tasks: TaskTracker,
}

impl Jobs {
    /// Runs `work` on a hub for the one server of `config`, and then shuts that down.
    pub fn start<F: Future<Output = Result<Done, Exit>> + Send + 'static>(
        &self,
        server: &str,
        config: &Config,
        purpose: Purpose,
        form: Fields,
        work: impl FnOnce(Hub, Arc<Job>) -> F,
    ) -> Result<Arc<Job>, Exit> {
        let mut kept = lock(&self.kept);
        if kept.iter().filter(|job| job.is_running()).count() >= MAX_RUNNING {
            let message = format!("{MAX_RUNNING} tools or logins are under way already");
            return Err(
                Exit::new(Status::Unavailable, "overloaded", message).with_hint(Some("cancel one, or wait"))
            );
        }
        let job = Arc::new(Job {
            id: kept.front().map_or(1, |last| last.id + 1),
            server: server.into(),
            purpose,
            form,
            began: Instant::now(),
            cancellation: CancellationToken::new(),
            state: watch::Sender::default(),
        });
        let builder = Hub::builder(one_attempt(config));
        let hub = match job.purpose {
            Purpose::Try { .. } => builder.history_of_calls().traces().prompter(Page(job.clone())).start()?,
            Purpose::Login | Purpose::List => builder.start()?,
        };
        kept.push_front(job.clone());
        if let Some(oldest) = kept.iter().rposition(|job| !job.is_running()).filter(|_| kept.len() > MAX_KEPT)
        {
            kept.remove(oldest);
        }
        let (work, running) = (work(hub.clone(), job.clone()), job.clone());
        self.tasks.spawn(async move {
            let outcome = running.cancellation.run_until_cancelled(work).await;
            let cancelled = || Err(Exit::new(Status::Interrupted, "cancelled", "it was cancelled"));
            running
                .state
                .send_replace(State { outcome: Some(outcome.unwrap_or_else(cancelled)), ..State::default() });
            hub.shutdown().await;
        });
        Ok(job)
    }

    pub fn running(&self) -> Vec<Arc<Job>> {
        lock(&self.kept).iter().rev().filter(|job| job.is_running()).cloned().collect()
    }

    /// The newest such.
    pub fn find(&self, is_wanted: impl Fn(&Job) -> bool) -> Option<Arc<Job>> {
        lock(&self.kept).iter().find(|job| is_wanted(job)).cloned()
    }

    pub async fn cancel_all(&self) {
        lock(&self.kept).iter().for_each(|job| job.cancellation.cancel());
        self.tasks.close();
        self.tasks.wait().await;
    }
}
