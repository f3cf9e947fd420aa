//! The one primitive under every method: a request that completes, asks for input, or fails.

use std::fmt;
use std::sync::Arc;

use bytestring::ByteString;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::host::caller::{Caller, Cancellation};
use crate::host::error::Error;
use crate::host::failure::Failure;
use crate::host::question::{Answer, Question};
use crate::messages::connection::{Call, CallId, Cancel, Resume, Step};
use crate::messages::registry::Member;
use crate::protocol::frame::RpcError;
use crate::protocol::json::{Json, Object};

/// How a request ended, or paused.
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// The server's result, as it was sent.
    Complete(Json),
    /// The request goes on once its questions are answered.
    InputRequired(InputRequired),
}

/// A request that waits for its caller. Dropping it cancels the request.
#[derive(Debug)]
pub struct InputRequired {
    questions: Vec<Question>,
    state: Option<Json>,
    exchange: Exchange,
}

impl InputRequired {
    /// What is asked. It may be empty: a stateless server can ask only to be called again.
    pub fn questions(&self) -> &[Question] {
        &self.questions
    }

    /// A stateless server's opaque `requestState`. [`InputRequired::resume`] sends it back.
    pub fn state(&self) -> Option<&Json> {
        self.state.as_ref()
    }

    /// Continues the request, which has kept its turn.
    pub async fn resume(self, answers: Vec<Answer>) -> Result<Outcome, Error> {
        let exchange = self.exchange;
        exchange.member.line.resume.do_send(Resume { id: exchange.id, answers });
        exchange.outcome().await
    }
}

/// A request that has been sent to its connection. Dropping it cancels the request.
pub struct Exchange {
    id: CallId,
    member: Arc<Member>,
    cancellation: Option<Cancellation>,
    /// `None` once the request is over.
    next: Option<oneshot::Receiver<Step>>,
}

impl Exchange {
    pub(super) fn begin(
        member: &Arc<Member>,
        method: ByteString,
        params: Object,
        tool: Option<Arc<str>>,
        caller: Caller,
    ) -> Self {
        let (id, cancellation, (reply, next)) =
            (CallId::fresh(), caller.cancellation.clone(), oneshot::channel());
        if cancellation.as_ref().is_some_and(|cancellation| cancellation.0.is_cancelled()) {
            let _ = reply.send(Step::Done(Err(Error::cancelled())));
        } else {
            let (policy, since) = (member.server.policy.clone(), Instant::now());
            member.line.call.do_send(Call { id, method, params, tool, caller, policy, since, reply });
        }
        Self { id, member: member.clone(), cancellation, next: Some(next) }
    }

    pub async fn outcome(mut self) -> Result<Outcome, Error> {
        let step = match (&mut self.next, &self.cancellation) {
            (Some(next), None) => Some(next.await),
            (Some(next), Some(cancellation)) => tokio::select! {
                biased;
                step = next => Some(step),
                () = cancellation.0.cancelled() => None,
            },
            (None, _) => None,
        };
        match step.ok_or_else(Error::cancelled)? {
            Ok(Step::Done(result)) => {
                self.next = None;
                result.map(Outcome::Complete)
            }
            Ok(Step::Asks { questions, state, next }) => {
                self.next = Some(next);
                Ok(Outcome::InputRequired(InputRequired { questions, state, exchange: self }))
            }
            Err(_) => Err(Error::outcome_unknown(
                &self.member.server.name,
                &Failure::transient("the hub has ended"),
            )),
        }
    }

    /// Waits for the result, refusing whatever is asked on the way.
    pub async fn complete(self) -> Result<Json, Error> {
        let mut outcome = self.outcome().await?;
        loop {
            let input = match outcome {
                Outcome::Complete(result) => return Ok(result),
                Outcome::InputRequired(input) => input,
            };
            let refuse = |question: &Question| {
                question.refuse(RpcError::new(RpcError::REFUSED, "There is nobody to ask"))
            };
            let answers = input.questions.iter().map(refuse).collect();
            outcome = input.resume(answers).await?;
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.next.is_some() {
            self.member.line.cancel.do_send(Cancel(self.id));
        }
    }
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange").field("server", &self.member.server.name).finish_non_exhaustive()
    }
}
