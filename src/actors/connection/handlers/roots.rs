//! Gives a handshake-era server the roots of the scope that calls it, before that call.
//!
//! Such a server asks when it likes, and remembers the answer. A stateless client gives its roots only with a
//! call, so the question may stay open until then.

use std::time::Duration;

use actix::prelude::*;
use futures_util::future::select_all;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::actors::connection::Connection;
use crate::actors::connection::live_session::RootsUpdate;
use crate::api::roots::Roots;
use crate::lifecycle::state::{Event, State};
use crate::messages::connection::CallId;
use crate::protocol::frame::Id;
use crate::protocol::handshake::Peer;
use crate::protocol::json::Object;
use crate::protocol::method;

/// How long a question may hold up a listing, and a call, before the server is told that there are no roots.
const LISTING_TIMEOUT: Duration = Duration::from_secs(1);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// No message says that new roots are in force. A ping shows that the server has read them, and the pause lets
/// it look at the folders.
const PING_TIMEOUT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(100);

impl Connection {
    pub(super) fn handle_roots_request(&mut self, id: Id, context: &mut Context<Self>) {
        let Some(live) = &mut self.live else { return };
        if let Err(id) = live.roots.add_request(id) {
            return live.channel.respond(id, Ok(Roots::NONE));
        }
        self.follow_roots(context);
        if self.live.as_ref().is_some_and(|live| live.roots.open_requests() == 1) {
            self.unblock_listings(context);
            context.run_later(CALL_TIMEOUT, |this, context| {
                this.live.iter_mut().for_each(|live| live.roots.mark_overdue());
                if this.calls.written().next().is_some() {
                    this.give_no_roots(context);
                }
            });
        }
    }

    pub(super) fn handle_new_scopes(&mut self, context: &mut Context<Self>) {
        let Some(live) = &mut self.live else { return };
        live.roots.retain_caller(&self.sinks);
        if live.roots.follower.is_some() {
            self.follow_roots(context);
        }
    }

    /// Whether the server has this call's roots. If not it is given them, once others' calls have ended.
    pub(super) fn has_roots_for(&mut self, id: CallId, context: &mut Context<Self>) -> bool {
        let (Some(live), Some(pending)) = (&mut self.live, self.calls.get(id)) else { return true };
        let is_busy = || self.calls.written().any(|other| !method::never_asks(&other.call.method));
        if pending.call.caller.roots.as_ref().is_some_and(|theirs| !live.roots.switch_to(theirs, is_busy)) {
            return false;
        }
        if live.roots.follower.is_none() {
            return true;
        }
        let never_asks = method::never_asks(&pending.call.method);
        if never_asks && live.roots.open_requests() > 0 {
            self.unblock_listings(context);
        }
        self.update_roots(context);
        never_asks || self.live.as_ref().is_none_or(|live| live.roots.changes_under_way == 0)
    }

    /// A server may need the answer to list, and no call can bring the roots before it has.
    fn unblock_listings(&self, context: &mut Context<Self>) {
        context.run_later(LISTING_TIMEOUT, |this, context| {
            let is_listing = this.calls.written().any(|pending| method::never_asks(&pending.call.method));
            if is_listing || this.state() == State::Connecting {
                this.give_no_roots(context);
            }
        });
    }

    fn follow_roots(&mut self, context: &mut Context<Self>) {
        let Some(live) = self.live.as_mut().filter(|_| !self.sinks.is_empty()) else { return };
        self.sinks.iter().for_each(|scope| scope.roots.note_asker(&self.endpoint.server.name));
        let (replaced, has_had_some) = (CancellationToken::new(), live.roots.has_had_some);
        live.roots.follower = Some(replaced.clone().drop_guard());
        let change = select_all(self.sinks.iter().map(|scope| Box::pin(scope.roots.changed())));
        let change = async move { replaced.run_until_cancelled(change).await.is_some() };
        context.spawn(change.into_actor(self).map(|has_changed, this, context| {
            if has_changed {
                this.follow_roots(context);
            }
        }));
        // Some servers keep their roots when told that there are none, so one left by a departed client starts anew.
        let nobody_has_any = self.sinks.iter().all(|scope| scope.roots.given() == Some(Roots::NONE));
        if has_had_some && nobody_has_any && self.endpoint.server.share_group.is_some() {
            self.apply(Event::Recycle, context);
        }
        self.update_roots(context);
    }

    fn update_roots(&mut self, context: &mut Context<Self>) {
        let update = self.live.as_mut().map(|live| live.roots.update(&self.sinks));
        self.send_roots(update.unwrap_or_default(), context);
    }

    fn give_no_roots(&mut self, context: &mut Context<Self>) {
        let update = self.live.as_mut().map(|live| live.roots.answer(Roots::NONE));
        self.send_roots(update.unwrap_or_default(), context);
    }

    fn send_roots(&mut self, update: RootsUpdate, context: &mut Context<Self>) {
        let Some(live) = &mut self.live else { return };
        update.answers.into_iter().for_each(|(id, result)| live.channel.respond(id, Ok(result)));
        if update.notifies {
            live.channel.notify(method::ROOTS_CHANGED);
        }
        if !update.is_change {
            return;
        }
        live.roots.changes_under_way += 1;
        let channel = live.channel.clone();
        let effect = async move {
            let _ = timeout(PING_TIMEOUT, channel.request(method::PING, Object::new())).await;
            sleep(PAUSE).await;
        };
        context.spawn(effect.into_actor(self).map(|(), this, context| {
            this.live.iter_mut().for_each(|live| live.roots.changes_under_way -= 1);
            this.advance(context);
        }));
    }
}
