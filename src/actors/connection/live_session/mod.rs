//! One transport, and all that ends with it.

mod abandoned;
mod channel;
mod questions;
mod refresh;
mod roots;
mod subscriptions;
mod tasks;

use std::any::Any;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;
use tracing::Span;

use self::abandoned::Abandoned;
pub(crate) use self::channel::RpcChannel;
use self::questions::OpenQuestions;
pub(crate) use self::questions::{MAX_OPEN_QUESTIONS, OpenQuestion};
use self::refresh::Refresh;
pub(crate) use self::roots::RootsUpdate;
use self::roots::ServerRoots;
pub(crate) use self::subscriptions::Handling;
use self::subscriptions::Subscriptions;
use self::tasks::LiveTasks;
use super::call_table::{CallTable, FollowedTask, PendingCall};
use crate::api::usage::Instance;
use crate::lifecycle::blame::Suspect;
use crate::messages::connection::{Activity, CallId};
use crate::messages::keepalive::KeepaliveHandle;
use crate::protocol::method;
use crate::transport::{Delivery, Transport};

pub(crate) struct LiveSession {
    pub channel: Rc<RpcChannel>,
    pub span: Span,
    pub instance: Instance,
    pub keepalive: Option<KeepaliveHandle>,
    /// Dropping it stops the timer of `connect_timeout`.
    pub connecting: Option<oneshot::Sender<()>>,
    pub connected_at: Option<Instant>,
    pub last_received: Instant,
    /// Shows other launches that the first start is still under way.
    pub unlisted_mark: Option<Box<dyn Any + Send>>,
    pub listing_took: Duration,
    /// The last error that came without an id, which may explain a timeout.
    pub stray_error: Option<String>,
    pub refresh: Refresh,
    pub questions: OpenQuestions,
    pub subscriptions: Subscriptions,
    pub roots: ServerRoots,
    pub abandoned: Abandoned,
    pub tasks: LiveTasks,
}

impl LiveSession {
    pub(crate) fn new(transport: Box<dyn Transport>, span: Span, now: Instant) -> Self {
        Self {
            channel: Rc::new(RpcChannel::new(transport)),
            span,
            instance: Instance::default(),
            keepalive: None,
            connecting: None,
            connected_at: None,
            last_received: now,
            unlisted_mark: None,
            listing_took: Duration::ZERO,
            stray_error: None,
            refresh: Refresh::new(now),
            questions: OpenQuestions::default(),
            subscriptions: Subscriptions::default(),
            roots: ServerRoots::default(),
            abandoned: Abandoned::default(),
            tasks: LiveTasks::default(),
        }
    }

    pub(crate) fn transport(&self) -> &dyn Transport {
        self.channel.transport()
    }

    pub(crate) fn activity(&self, calls: &CallTable) -> Activity {
        let is_idle = calls.is_empty() && self.subscriptions.is_empty();
        Activity {
            last_received: self.last_received,
            // A call that still lies unread in the pipe is no excuse for silence.
            is_busy: self.refresh.is_running()
                || self.transport().lacks_memory()
                || calls.written().any(|pending| self.has_read(pending)),
            idle_since: calls.last_end().max(self.connected_at).filter(|_| is_idle),
        }
    }

    pub(crate) fn has_read(&self, call: &PendingCall) -> bool {
        call.receipt().is_some_and(|receipt| self.transport().delivery(receipt) == Delivery::Read)
    }

    /// The calls that the server may be running, oldest first.
    pub(crate) fn running(&self, calls: &CallTable) -> Vec<Suspect> {
        let read = calls.written().filter(|pending| self.has_read(pending));
        self.abandoned
            .suspect()
            .cloned()
            .into_iter()
            .chain(read.map(|pending| pending.call.suspect()))
            .collect()
    }

    /// The call that a message without an id most likely belongs to. Never a guess between conversations.
    pub(crate) fn likely_call(&self, calls: &CallTable) -> Option<CallId> {
        let is_no_poll = |it: &&PendingCall| it.task.as_deref().is_none_or(FollowedTask::awaits_result);
        let candidates = || {
            calls
                .written()
                .filter(is_no_poll)
                .map(|it| &it.call)
                .filter(|call| !method::never_asks(&call.method))
        };
        let first = candidates().next()?;
        let conversation = first.caller.conversation;
        if candidates().any(|call| call.caller.conversation != conversation)
            || self.abandoned.has_other_than(conversation)
        {
            return None;
        }
        Some(candidates().find(|call| !self.questions.any(|open| open.call == call.id)).unwrap_or(first).id)
    }
}
