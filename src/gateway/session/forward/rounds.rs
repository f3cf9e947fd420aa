//! Takes a request through its rounds of questions, in the way of the client's era.

use super::{Ending, Forward};
use crate::api::error::Error;
use crate::api::question::Question;
use crate::gateway::Reply;
use crate::gateway::calls::continuations::PausedCall;
use crate::gateway::calls::notifier::NotifyTarget;
use crate::gateway::calls::questions;
use crate::gateway::calls::task::Asked;
use crate::hub::dispatch::Dispatched;
use crate::hub::{InputRequired, Outcome};
use crate::observe;
use crate::protocol::era::Revision;
use crate::protocol::json::{Json, Object};

impl Forward {
    pub(super) async fn resume(
        mut self: Box<Self>,
        PausedCall { input, notifier, call, .. }: PausedCall,
        params: Object,
        target: NotifyTarget,
    ) -> Reply {
        if let Some(notifier) = &notifier {
            notifier.redirect(target);
        }
        (self.notifier, self.server, self.call) = (notifier, Some(input.server().clone()), call);
        self.call.iter_mut().for_each(|call| call.end(|| observe::Ending::Cancelled));
        let responses = params.object("inputResponses").unwrap_or_default();
        let answer = |question: &Question| {
            Some(question.answer(responses.get(&question.key).filter(|it| it.is_object())?.clone()))
        };
        let outcome = match input.questions().iter().map(answer).collect() {
            Some(answers) => input.resume(answers).await,
            // What is missing is asked for again.
            None => Ok(Outcome::InputRequired(input)),
        };
        self.conclude(outcome).await
    }

    pub(super) async fn finish(&mut self, dispatched: Dispatched) -> Reply {
        self.conclude(dispatched.outcome().await).await
    }

    async fn conclude(&mut self, outcome: Result<Outcome, Error>) -> Reply {
        let ending = self.converse(outcome).await;
        self.reply(ending).await
    }

    /// A handshake-era client is asked while the request stays open, and a stateless one by its result.
    pub(super) async fn converse(&mut self, mut outcome: Result<Outcome, Error>) -> Ending {
        loop {
            outcome = match outcome {
                Ok(Outcome::Complete(raw)) => return Ending::Complete(raw),
                Err(error) => return Ending::Failed(error),
                // Boxed, so that the many calls which ask nothing have a small future.
                Ok(Outcome::InputRequired(input)) => match Box::pin(self.ask(input)).await {
                    Ok(outcome) => outcome,
                    Err(reply) => return Ending::Paused(reply),
                },
            };
        }
    }

    async fn ask(&mut self, input: InputRequired) -> Result<Result<Outcome, Error>, Reply> {
        let server = input.server().clone();
        let asker = self.is_merged().then_some(&*server);
        match (input.questions(), &self.approval) {
            ([question], Some(approval)) if question.is_approval() => {
                let answer = question.answer(approval.clone());
                Ok(input.resume(vec![answer]).await)
            }
            (questions, _) if let Some(task) = self.handed_on() => {
                let word = |question: &Question| Asked {
                    server: server.clone(),
                    params: questions::params_for(question, asker, self.revision),
                    question: question.clone(),
                    answer: None,
                };
                task.ask(questions.iter().map(word).collect());
                Ok(input.answer_with(|question| task.answer_to(question)).await)
            }
            _ if self.revision.is_stateless() => {
                let action =
                    self.approval.as_ref().and_then(Json::to_object).and_then(|it| it.text("action"));
                let (paused, is_approved) = (
                    PausedCall {
                        input,
                        notifier: self.notifier.clone(),
                        call: self.call.take(),
                        task: self.task.take(),
                    },
                    action.is_some_and(|it| it == "accept"),
                );
                Err(self.session.service.continuations.pause(&self.subject, paused, asker, is_approved))
            }
            _ => {
                let answer = |question| {
                    let params = questions::params_for(&question, asker, Revision::HANDSHAKE);
                    self.session.client_requests.answer(&self.outbox, &server, question, params)
                };
                Ok(input.answer_with(answer).await)
            }
        }
    }
}
