//! The layer above the primitive that answers a server's questions with the host's hooks, within limits.
//!
//! It runs in the caller's own future, so a slow hook holds up nobody else.

mod chat;
pub(crate) mod form;
pub(crate) mod prompter;
pub(crate) mod sample;
pub(crate) mod sampler;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::json;
use tokio::runtime;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use self::prompter::{Decision, ElicitationCounters, Prompt};
use self::sample::Sample;
use self::sampler::{SampleRequest, SamplingCounters};
use super::question::{Answer, Question};
use super::roots::Roots;
use crate::config::Server;
use crate::protocol::frame::RpcError;
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::util::awake::sleep_awake;
use crate::util::sync::lock;

/// Why a hook could not do its work.
pub type HookError = Box<dyn std::error::Error + Send + Sync>;

type Hook<In, Out> = Arc<dyn Fn(In) -> BoxFuture<'static, Result<Out, HookError>> + Send + Sync>;

/// What the host gave the builder.
#[derive(Clone, Default)]
pub(crate) struct HostHooks {
    pub prompter: Option<Hook<Prompt, Decision>>,
    pub sampler: Option<Hook<SampleRequest, Sample>>,
    pub has_roots: bool,
}

impl HostHooks {
    /// Only what is served is advertised.
    pub(crate) fn capabilities(&self) -> Json {
        let offers = [
            ("elicitation", self.prompter.is_some(), json!({})),
            ("sampling", self.sampler.is_some(), json!({"tools": {}})),
            ("roots", self.has_roots, json!({"listChanged": true})),
        ];
        let offered = offers.into_iter().filter(|(_, is_offered, _)| *is_offered);
        offered.fold(Object::new(), |all, (name, _, details)| all.with(name, details)).into()
    }
}

/// One scope's hooks, and its tally for each server.
pub(crate) struct Hooks {
    pub host: HostHooks,
    pub capabilities: Json,
    user: Option<Arc<str>>,
    roots: Roots,
    /// For timers, since the caller may have no runtime.
    runtime: runtime::Handle,
    tallies: Mutex<HashMap<Arc<str>, Tally>>,
}

#[derive(Default)]
struct Tally {
    sampling: SamplingCounters,
    elicitation: ElicitationCounters,
    /// When the sampling requests of the last minute were admitted.
    admitted: VecDeque<Instant>,
}

impl Hooks {
    /// `None` if the host answers nothing, which spares its calls all of this.
    pub(crate) fn new(
        host: HostHooks,
        user: Option<Arc<str>>,
        roots: Roots,
        runtime: runtime::Handle,
    ) -> Option<Arc<Self>> {
        let capabilities = host.capabilities();
        (capabilities != Json::EMPTY_OBJECT)
            .then(|| Arc::new(Self { host, capabilities, user, roots, runtime, tallies: Mutex::default() }))
    }

    pub(crate) async fn answer(&self, server: &Server, conversation: u64, question: &Question) -> Answer {
        let outcome = match (question.method.as_str(), &self.host) {
            (method::ELICIT, HostHooks { prompter: Some(prompter), .. }) => {
                Ok(self.elicit(prompter, server, conversation, question).await)
            }
            (method::SAMPLE, HostHooks { sampler: Some(sampler), .. }) => {
                let outcome = self.sample(sampler, server, conversation, &question.params).await;
                outcome.map_err(|why| RpcError::new(RpcError::REFUSED, why))
            }
            (method::LIST_ROOTS, _) => Ok(self.roots.now()),
            (method, _) => Err(RpcError::method_not_found(method)),
        };
        question.reply(outcome)
    }

    /// Each is `None` if that kind of question is not served.
    pub(crate) fn counters(
        &self,
        server: &Server,
    ) -> (Option<SamplingCounters>, Option<ElicitationCounters>) {
        let (sampling, elicitation) = self.tally(server, |tally| (tally.sampling, tally.elicitation));
        (
            (self.host.sampler.is_some() && server.sampling.enabled).then_some(sampling),
            (self.host.prompter.is_some() && server.elicitation).then_some(elicitation),
        )
    }

    fn tally<T>(&self, server: &Server, update: impl FnOnce(&mut Tally) -> T) -> T {
        let mut tallies = lock(&self.tallies);
        update(tallies.entry(server.name.clone()).or_default())
    }

    /// `None` if `work` takes longer than `limit`.
    async fn within<T>(&self, limit: Option<Duration>, work: impl Future<Output = T>) -> Option<T> {
        // On the hub's runtime, since the host's may have no timers.
        let timer = AbortOnDropHandle::new(self.runtime.spawn(sleep_awake(limit.unwrap_or(Duration::MAX))));
        tokio::select! {
            biased;
            outcome = work => Some(outcome),
            _ = timer => None,
        }
    }
}
