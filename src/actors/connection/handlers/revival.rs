//! A call to a server that is down causes an attempt ahead of its timer, at a bounded rate.

use actix::prelude::*;
use tokio::time::{Instant, sleep_until};

use crate::actors::connection::Connection;
use crate::api::error::Error;
use crate::lifecycle::state::{Event, State};
use crate::messages::connection::Revive;

impl Handler<Revive> for Connection {
    type Result = ();

    fn handle(&mut self, _: Revive, context: &mut Context<Self>) {
        self.revive(context);
    }
}

impl Connection {
    pub(super) fn revive(&mut self, context: &mut Context<Self>) {
        if matches!(self.state(), State::Parked { .. }) {
            self.apply(Event::Demand, context);
        }
    }

    /// A server that is parked because it hangs must not make every call hang.
    pub(super) fn revival_refusal(&self) -> Option<Error> {
        self.lifecycle.revival_wait_ends().filter(|end| *end <= Instant::now())?;
        let error = Error::unavailable(self.name(), self.last_failure.as_ref()?);
        Some(error.with_hint("it is being started again, so try again shortly"))
    }

    /// Looks at the queued calls again when they may cause an attempt, or have waited long enough for one.
    pub(super) fn arm_revival(&self, context: &mut Context<Self>) {
        let Some(when) = self.lifecycle.revives_from().or(self.lifecycle.revival_wait_ends()) else { return };
        let timer = async move { sleep_until(when).await }.into_actor(self);
        context.spawn(timer.map(|(), this, context| match this.revival_refusal() {
            Some(error) => this.refuse_all(&error),
            None => this.advance(context),
        }));
    }
}
