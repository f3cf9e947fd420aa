//! Roots, which belong to the scope and not to a call.

use actix::prelude::*;
use tokio_util::sync::CancellationToken;

use super::Connection;
use crate::host::roots::Roots;
use crate::protocol::frame::Id;
use crate::protocol::handshake::Peer;
use crate::protocol::method::{self};

impl Connection {
    /// A server may ask at any time.
    pub(super) fn answer_with_roots(&mut self, id: Id, context: &mut Context<Self>) {
        let (Some(live), Some(scope)) = (&self.live, self.audiences.first()) else { return };
        let (link, roots) = (live.link.clone(), scope.roots.clone());
        context.spawn(async move { link.respond(id, Ok(roots.known().await)) }.into_actor(self));
    }

    /// Tells a handshake-era server of each change to roots that it may already have asked for.
    pub(super) fn follow_roots(&mut self, context: &mut Context<Self>) {
        if self.capabilities().to_object().is_none_or(|all| all.get("roots").is_none()) {
            return;
        }
        let (Some(live), Some(scope)) = (&mut self.live, self.audiences.first()) else { return };
        let dismissed = CancellationToken::new();
        live.roots_follower = Some(dismissed.clone().drop_guard());
        let (link, roots) = (live.link.clone(), scope.roots.clone());
        let follow = async move {
            roots.known().await;
            loop {
                roots.changed().await;
                link.notify(method::ROOTS_CHANGED);
            }
        };
        context.spawn(async move { _ = dismissed.run_until_cancelled(follow).await }.into_actor(self));
    }

    /// The roots are those of the oldest scope, which may have been another until now.
    pub(super) fn hand_over_roots(&mut self, before: Option<Roots>, context: &mut Context<Self>) {
        let (Some(live), Some(before), Some(scope)) = (&self.live, before, self.audiences.first()) else {
            return;
        };
        if live.roots_follower.is_some() && !scope.roots.is(&before) {
            if scope.roots.now() != before.now() {
                live.link.notify(method::ROOTS_CHANGED);
            }
            self.follow_roots(context);
        }
    }
}
