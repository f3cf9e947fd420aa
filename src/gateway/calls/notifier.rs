//! Brings a call's progress and logs to the client that made it.

use std::sync::{Arc, Mutex};

use crate::api::caller::Caller;
use crate::api::event::LogLevel;
use crate::gateway::replies;
use crate::protocol::era::meta;
use crate::protocol::frame::{Frame, Id};
use crate::protocol::method;
use crate::protocol::outbox::Outbox;
use crate::util::sync::lock;

pub(crate) struct Notifier(Mutex<NotifyTarget>);

/// What one request wants to be sent, and where.
pub(crate) struct NotifyTarget {
    pub outbox: Arc<Outbox>,
    pub progress_token: Option<Id>,
    pub log_level: Option<LogLevel>,
    /// The notifications of extensions that we only carry.
    pub wants_others: bool,
}

impl Notifier {
    /// `None` if there is nothing to send.
    pub(crate) fn new(target: NotifyTarget) -> Option<Arc<Self>> {
        (target.progress_token.is_some() || target.log_level.is_some() || target.wants_others)
            .then(|| Arc::new(Self(Mutex::new(target))))
    }

    /// A held call is being continued by another request.
    pub(crate) fn redirect(&self, target: NotifyTarget) {
        *lock(&self.0) = target;
    }

    /// The request has been answered with a task's handle, after which the stateless era allows nothing more.
    pub(crate) fn silence(&self) {
        let target = &mut *lock(&self.0);
        (target.progress_token, target.log_level, target.wants_others) = (None, None, false);
    }

    /// A handshake-era client waits for its task with another request.
    pub(crate) fn move_to(&self, outbox: Arc<Outbox>) {
        lock(&self.0).outbox = outbox;
    }

    /// A client that is behind with its reading misses these notifications, never replies.
    pub(crate) fn attach(self: &Arc<Self>, mut caller: Caller) -> Caller {
        let target = lock(&self.0);
        if target.progress_token.is_some() {
            let this = self.clone();
            caller = caller.on_progress(move |progress| {
                if let NotifyTarget { outbox, progress_token: Some(token), .. } = &*lock(&this.0) {
                    let params = progress.params.clone().with(meta::PROGRESS_TOKEN, token);
                    outbox.offer(&Frame::notification(method::PROGRESS, params));
                }
            });
        }
        if let Some(level) = target.log_level {
            let this = self.clone();
            caller = caller.on_log(level, move |message| {
                let target = lock(&this.0);
                if target.log_level.is_some_and(|level| message.level >= level) {
                    target.outbox.offer(&replies::log(message));
                }
            });
        }
        if target.wants_others {
            let this = self.clone();
            caller.on_notification = Some(Arc::new(move |frame| _ = lock(&this.0).outbox.offer(frame)));
        }
        caller
    }
}
