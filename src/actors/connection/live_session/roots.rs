//! What one transport's server knows of the roots.

use tokio_util::sync::DropGuard;

use crate::api::event::ScopeSink;
use crate::api::roots::Roots;
use crate::protocol::frame::Id;
use crate::protocol::json::Json;

const MAX_UNANSWERED: usize = 64;

#[derive(Default)]
pub(crate) struct ServerRoots {
    /// Those of the latest call that brought its own.
    callers: Option<Roots>,
    unanswered: Vec<Id>,
    /// The server may have stopped waiting for the answer.
    is_overdue: bool,
    answered: Option<Json>,
    pub has_had_some: bool,
    /// What it was last given, or told to ask for.
    announced: Option<Json>,
    /// Calls stay queued while any change is taking effect.
    pub changes_under_way: usize,
    /// Set once the server has asked. Dropping it stops following the scopes' roots.
    pub follower: Option<DropGuard>,
}

/// What the server is to be sent.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct RootsUpdate {
    pub answers: Vec<(Id, Json)>,
    /// It is to ask again.
    pub notifies: bool,
    /// It will have other roots than before.
    pub is_change: bool,
}

impl ServerRoots {
    /// Gives the id back if too many requests are open.
    pub(crate) fn add_request(&mut self, id: Id) -> Result<(), Id> {
        if self.unanswered.len() >= MAX_UNANSWERED {
            return Err(id);
        }
        self.unanswered.push(id);
        Ok(())
    }

    pub(crate) fn open_requests(&self) -> usize {
        self.unanswered.len()
    }

    pub(crate) fn mark_overdue(&mut self) {
        self.is_overdue = !self.unanswered.is_empty();
    }

    /// Forgets the roots of a caller whose scope is not among these.
    pub(crate) fn retain_caller(&mut self, scopes: &[ScopeSink]) {
        self.callers.take_if(|roots| !scopes.iter().any(|scope| scope.roots.is(roots)));
    }

    /// Follows a caller's roots from now on, unless that would change them while the server `is_busy`.
    pub(crate) fn switch_to(&mut self, theirs: &Roots, is_busy: impl FnOnce() -> bool) -> bool {
        if self.callers.as_ref().is_none_or(|current| !current.is(theirs)) {
            if self.announced.as_ref().is_some_and(|announced| *announced != theirs.now()) && is_busy() {
                return false;
            }
            self.callers = Some(theirs.clone());
        }
        true
    }

    /// Answers the server, or has it ask again. Until a call brings roots, they are the oldest scope's.
    pub(crate) fn update(&mut self, scopes: &[ScopeSink]) -> RootsUpdate {
        let wanted = match &self.callers {
            Some(roots) => roots.given(),
            None => scopes.iter().find_map(|scope| scope.roots.given()),
        };
        if !self.unanswered.is_empty() {
            return wanted.map(|wanted| self.answer(wanted)).unwrap_or_default();
        }
        let wanted = wanted.unwrap_or(Roots::NONE);
        let differs = self.announced.as_ref().is_some_and(|announced| *announced != wanted);
        if differs {
            self.announced = Some(wanted);
        }
        RootsUpdate { answers: Vec::new(), notifies: differs, is_change: differs }
    }

    pub(crate) fn answer(&mut self, result: Json) -> RootsUpdate {
        if self.unanswered.is_empty() {
            return RootsUpdate::default();
        }
        self.has_had_some |= result != Roots::NONE;
        self.announced = Some(result.clone());
        let answers = self.unanswered.drain(..).map(|id| (id, result.clone())).collect();
        // A late answer counts as given when the server has asked again.
        let notifies = std::mem::take(&mut self.is_overdue) && result != Roots::NONE;
        let is_change = notifies || self.answered.replace(result.clone()).unwrap_or(Roots::NONE) != result;
        RootsUpdate { answers, notifies, is_change }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_waits_for_roots_and_another_callers_wait_for_an_idle_server() {
        let (mut roots, first, second) = (ServerRoots::default(), Roots::default(), Roots::default());
        roots.add_request(Id::Number(1)).unwrap();
        assert!(roots.switch_to(&first, || true));
        assert_eq!(roots.update(&[]), RootsUpdate::default());
        first.set(Roots::result_for(["/a"]));
        assert_eq!(roots.update(&[]).answers, [(Id::Number(1), first.now())]);

        second.set(Roots::result_for(["/b"]));
        assert!(!roots.switch_to(&second, || true) && roots.switch_to(&second, || false));
        assert_eq!(roots.update(&[]), RootsUpdate { answers: Vec::new(), notifies: true, is_change: true });
        assert_eq!(roots.update(&[]), RootsUpdate::default());
    }
}
