//! Gives a handshake-era server the roots of the scope that calls it, before that call.
//!
//! Such a server asks when it likes, and remembers the answer. A stateless client gives its roots only with a
//! call, so the question may stay open until then.

use std::time::Duration;

use actix::prelude::*;
use futures_util::future::select_all;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Connection;
use crate::api::roots::Roots;
use crate::lifecycle::state::State;
use crate::messages::connection::CallId;
use crate::protocol::frame::Id;
use crate::protocol::handshake::Peer;
use crate::protocol::json::{Json, Object};
use crate::protocol::method;

/// How long a question may hold up a listing, and a call, before the server is told that there are no roots.
const LISTING_TIMEOUT: Duration = Duration::from_secs(1);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// No message says that new roots are in force. A ping shows that the server has read them, and the pause lets
/// it look at the folders.
const PING_LIMIT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(100);

const MAX_UNANSWERED: usize = 64;

/// What one transport's server knows of the roots.
#[derive(Default)]
pub struct ServerRoots {
    /// Those of the latest call that brought its own.
    callers: Option<Roots>,
    unanswered: Vec<Id>,
    /// The server may have stopped waiting for the answer.
    is_overdue: bool,
    answered: Option<Json>,
    /// What it was last given, or told to ask for.
    announced: Option<Json>,
    /// Calls are held while any change is taking effect.
    changes_under_way: usize,
    /// Dropping it stops following the scopes' roots.
    follower: Option<DropGuard>,
}

impl ServerRoots {
    fn has_asked(&self) -> bool {
        self.follower.is_some()
    }
}

impl Connection {
    pub(super) fn handle_roots_request(&mut self, id: Id, context: &mut Context<Self>) {
        let Some(live) = &mut self.live else { return };
        if live.roots.unanswered.len() >= MAX_UNANSWERED {
            return live.channel.respond(id, Ok(Roots::NONE));
        }
        live.roots.unanswered.push(id);
        self.follow_roots(context);
        if self.live.as_ref().is_some_and(|live| live.roots.unanswered.len() == 1) {
            self.spare_listings(context);
            context.run_later(CALL_TIMEOUT, |this, context| {
                let Some(live) = &mut this.live else { return };
                live.roots.is_overdue = !live.roots.unanswered.is_empty();
                if this.ledger.written().next().is_some() {
                    this.answer_with(Roots::NONE, context);
                }
            });
        }
    }

    /// The scopes that use the connection have changed.
    pub(super) fn hand_over_roots(&mut self, context: &mut Context<Self>) {
        let Some(live) = &mut self.live else { return };
        live.roots.callers.take_if(|roots| !self.sinks.iter().any(|scope| scope.roots.is(roots)));
        if live.roots.has_asked() {
            self.follow_roots(context);
        }
    }

    /// Whether the server has this call's roots. If not it is given them, once others' calls have ended.
    pub(super) fn has_roots_for(&mut self, id: CallId, context: &mut Context<Self>) -> bool {
        let (Some(live), Some(entry)) = (&mut self.live, self.ledger.get(id)) else { return true };
        let (roots, never_asks) = (&mut live.roots, method::never_asks(&entry.call.method));
        if let Some(theirs) = &entry.call.caller.roots
            && roots.callers.as_ref().is_none_or(|current| !current.is(theirs))
        {
            let differs = roots.announced.as_ref().is_some_and(|announced| *announced != theirs.now());
            if differs && self.ledger.written().any(|other| !method::never_asks(&other.call.method)) {
                return false;
            }
            roots.callers = Some(theirs.clone());
        }
        if !roots.has_asked() {
            return true;
        }
        if never_asks && !roots.unanswered.is_empty() {
            self.spare_listings(context);
        }
        self.update_roots(context);
        never_asks || self.live.as_ref().is_none_or(|live| live.roots.changes_under_way == 0)
    }

    /// A server may need the answer to list, and no call can bring the roots before it has.
    fn spare_listings(&self, context: &mut Context<Self>) {
        context.run_later(LISTING_TIMEOUT, |this, context| {
            let is_listing = this.ledger.written().any(|entry| method::never_asks(&entry.call.method));
            if is_listing || this.state() == State::Connecting {
                this.answer_with(Roots::NONE, context);
            }
        });
    }

    fn follow_roots(&mut self, context: &mut Context<Self>) {
        let Some(live) = self.live.as_mut().filter(|_| !self.sinks.is_empty()) else { return };
        self.sinks.iter().for_each(|scope| scope.roots.note_asker(&self.endpoint.server.name));
        let dismissed = CancellationToken::new();
        live.roots.follower = Some(dismissed.clone().drop_guard());
        let change = select_all(self.sinks.iter().map(|scope| Box::pin(scope.roots.changed())));
        let change = async move { dismissed.run_until_cancelled(change).await.is_some() };
        context.spawn(change.into_actor(self).map(|has_changed, this, context| {
            if has_changed {
                this.follow_roots(context);
            }
        }));
        self.update_roots(context);
    }

    /// Answers the server, or has it ask again. Until a call brings roots, they are the oldest scope's.
    fn update_roots(&mut self, context: &mut Context<Self>) {
        let Some(live) = &mut self.live else { return };
        let wanted = match &live.roots.callers {
            Some(roots) => roots.given(),
            None => self.sinks.iter().find_map(|scope| scope.roots.given()),
        };
        if !live.roots.unanswered.is_empty() {
            wanted.into_iter().for_each(|wanted| self.answer_with(wanted, context));
        } else if let Some(announced) = &mut live.roots.announced
            && let wanted = wanted.unwrap_or(Roots::NONE)
            && *announced != wanted
        {
            *announced = wanted;
            live.channel.notify(method::ROOTS_CHANGED);
            self.await_effect(context);
        }
    }

    fn answer_with(&mut self, result: Json, context: &mut Context<Self>) {
        let Some(live) = self.live.as_mut().filter(|live| !live.roots.unanswered.is_empty()) else { return };
        for id in live.roots.unanswered.drain(..) {
            live.channel.respond(id, Ok(result.clone()));
        }
        if std::mem::take(&mut live.roots.is_overdue) && result != Roots::NONE {
            live.channel.notify(method::ROOTS_CHANGED);
            // It counts as given when the server has asked again.
            live.roots.announced = Some(result);
            return self.await_effect(context);
        }
        live.roots.announced = Some(result.clone());
        if live.roots.answered.replace(result.clone()).unwrap_or(Roots::NONE) != result {
            self.await_effect(context);
        }
    }

    fn await_effect(&mut self, context: &mut Context<Self>) {
        let Some(live) = &mut self.live else { return };
        live.roots.changes_under_way += 1;
        let channel = live.channel.clone();
        let effect = async move {
            let _ = timeout(PING_LIMIT, channel.request(method::PING, Object::new())).await;
            sleep(PAUSE).await;
        };
        context.spawn(effect.into_actor(self).map(|(), this, context| {
            if let Some(live) = &mut this.live {
                live.roots.changes_under_way -= 1;
            }
            this.advance(context);
        }));
    }
}
