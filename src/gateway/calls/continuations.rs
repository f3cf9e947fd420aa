//! Requests that a stateless client has been asked about, until it sends them again with the answers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytestring::ByteString;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::notifier::Notifier;
use super::questions::params_for;
use super::signer::Signer;
use super::task::Task;
use crate::api::error::{Error, ErrorKind};
use crate::api::question::{Origin, Question};
use crate::gateway::Reply;
use crate::gateway::replies::invalid_params;
use crate::hub::InputRequired;
use crate::hub::dispatch::CallContext;
use crate::observe::Ending;
use crate::protocol::era::Revision;
use crate::protocol::frame::RpcError;
use crate::protocol::json::{Json, Object};
use crate::render::repair_result;
use crate::util::random::secret;
use crate::util::sync::lock;

const MAX_PAUSED_CALLS: usize = 1024;

/// How long a state is good for if the server's entry sets no limit.
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// What a continuation must have in common with the request that it continues.
pub(crate) struct Subject {
    pub method: ByteString,
    /// Of the tool or the prompt, or the resource's URI.
    pub name: ByteString,
    pub arguments: Option<Json>,
    pub client: Option<Json>,
}

/// A call that is still open at its connection.
pub(crate) struct PausedCall {
    pub input: InputRequired,
    pub notifier: Option<Arc<Notifier>>,
    /// Of a `tools/call`, which to observers is one call however many rounds it is kept for.
    pub call: Option<CallContext>,
    /// What it may yet become.
    pub task: Option<Arc<Task>>,
}

pub(crate) enum Resumption {
    Paused(Box<PausedCall>),
    /// The request is to be made anew. Its parameters have been given the server's own state.
    Anew {
        server: Option<String>,
        approval: Option<Json>,
    },
}

/// What `requestState` holds.
#[derive(Serialize, Deserialize)]
struct State {
    /// Milliseconds since 1970, so that replicas agree.
    expires: u64,
    #[serde(flatten)]
    call: Call,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Call {
    /// It waits in this process, under this ticket.
    #[serde(rename = "held")]
    Paused(u64),
    /// A stateless server has ended it. `state` is that server's own, as JSON.
    Round { server: String, state: Option<String>, is_approved: bool },
    /// It has not been sent, and waits for the answer under this key.
    Unapproved(String),
}

pub(crate) struct Continuations {
    signer: OnceLock<Signer>,
    /// Whether a call is let go of when it can be made anew from its state alone.
    is_portable: bool,
    paused: Mutex<HashMap<u64, (u64, PausedCall)>>,
}

impl Continuations {
    /// Every call keeps its turn at the server, since it will come back here or not at all.
    pub(crate) fn of_one_client() -> Self {
        Self { signer: OnceLock::new(), is_portable: false, paused: Mutex::default() }
    }

    /// Calls are kept here only for a handshake-era server. The others may go on at any replica with this signer,
    /// and meanwhile keep no other client waiting.
    pub(crate) fn portable(signer: Signer) -> Self {
        Self { signer: signer.into(), is_portable: true, paused: Mutex::default() }
    }

    /// Makes the `input_required` result that asks a call's questions.
    pub(crate) fn pause(
        &self,
        subject: &Subject,
        mut paused: PausedCall,
        asker: Option<&str>,
        is_approved: bool,
    ) -> Reply {
        paused.call.iter_mut().for_each(|call| call.end(|| Ending::InputRequired));
        let (questions, input) = (paused.input.questions(), &paused.input);
        let ask = |question: &Question| {
            let request = Object::new().with("method", Json::string(&question.method));
            (
                question.key.clone().into(),
                request.with("params", params_for(question, asker, Revision::STATELESS)).into(),
            )
        };
        let (requests, mut result): (Object, _) = (questions.iter().map(ask).collect(), Object::new());
        repair_result::set_result_envelope(&mut result, Revision::STATELESS);
        result.set("resultType", json!("input_required"));
        if !requests.is_empty() {
            result.set("inputRequests", requests);
        }
        let expires = time_in(input.time_limit().unwrap_or(LONGEST_LIFE));
        let is_portable = self.is_portable && !input.has_met_a_rule();
        let call = match questions {
            [question] if is_portable && question.is_approval() => Call::Unapproved(question.key.clone()),
            _ if is_portable && questions.iter().all(|question| question.origin == Origin::Round) => {
                Call::Round {
                    server: input.server().to_string(),
                    state: input.state().map(Json::to_string),
                    is_approved,
                }
            }
            _ => Call::Paused(self.keep(paused, expires)?),
        };
        let state = self.signer_for(subject).sign(&json!(State { expires, call }).to_string());
        Ok(result.with("requestState", Json::string(&state)).into())
    }

    /// How to go on, if these parameters continue a request.
    pub(crate) fn resume(
        &self,
        subject: &Subject,
        params: &mut Object,
    ) -> Result<Option<Resumption>, RpcError> {
        let Some(signed) = params.remove("requestState") else { return Ok(None) };
        let state = self
            .signer_for(subject)
            .verify(&signed.to_plain_text())
            .and_then(|text| serde_json::from_str(&text).ok());
        let State { expires, call } = state.ok_or_else(|| {
            invalid_params("The `requestState` was changed, or belongs to another request, client or gateway")
        })?;
        if expires <= time_in(Duration::ZERO) {
            return Err(invalid_params("The `requestState` has expired"));
        }
        Ok(Some(match call {
            Call::Paused(ticket) => {
                let (_, paused) = lock(&self.paused).remove(&ticket).ok_or_else(|| {
                    invalid_params("The `requestState` has been used, or its call waits in another replica")
                })?;
                Resumption::Paused(Box::new(paused))
            }
            Call::Round { server, state, is_approved } => {
                if let Some(state) = state.and_then(|state| Json::parse(&state).ok()) {
                    params.set("requestState", state);
                }
                Resumption::Anew {
                    server: Some(server),
                    approval: is_approved.then(|| json!({"action": "accept"}).into()),
                }
            }
            Call::Unapproved(key) => {
                let responses = params.remove("inputResponses").and_then(|all| all.to_object());
                Resumption::Anew { server: None, approval: responses.and_then(|all| all.get(&key).cloned()) }
            }
        }))
    }

    fn keep(&self, mut call: PausedCall, expires: u64) -> Result<u64, RpcError> {
        let abandoned = Error::about(
            ErrorKind::Unanswered,
            call.input.server(),
            "may have run the call, but its client never came back from a question",
        );
        call.call.iter_mut().for_each(|call| call.end(|| Ending::Failed(&abandoned)));
        let (mut paused, now) = (lock(&self.paused), time_in(Duration::ZERO));
        paused.retain(|_, (expires, _)| now < *expires);
        if paused.len() >= MAX_PAUSED_CALLS {
            return Err(RpcError::new(
                RpcError::INTERNAL,
                format!("More than {MAX_PAUSED_CALLS} calls wait for input"),
            ));
        }
        // Random, so that no other replica has given out the same.
        let ticket = fastrand::u64(..);
        paused.insert(ticket, (expires, call));
        Ok(ticket)
    }

    fn signer_for(&self, Subject { method, name, arguments, client }: &Subject) -> Signer {
        let client = client.as_ref().and_then(Json::to_object).and_then(|client| client.text("name"));
        let arguments = canonical(arguments.as_ref().unwrap_or(&Json::EMPTY_OBJECT));
        let purpose = json!([&**method, &**name, arguments, client.as_deref()]);
        self.signer.get_or_init(|| Signer::new(&secret())).narrowed(&purpose.to_string())
    }
}

/// The same text for the same value, since a client may write its arguments anew.
fn canonical(json: &Json) -> String {
    let Ok(mut value) = json.deserialize::<Value>() else { return json.to_string() };
    value.sort_all_objects();
    value.to_string()
}

fn time_in(wait: Duration) -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    now.saturating_add(wait).as_millis().try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Replicas of different releases read each other's.
    #[test]
    fn each_kind_of_state_keeps_its_spelling() {
        for text in [
            r#"{"expires":1,"held":7}"#,
            r#"{"expires":1,"round":{"server":"a","state":null,"is_approved":true}}"#,
            r#"{"expires":1,"unapproved":"key"}"#,
        ] {
            assert_eq!(json!(serde_json::from_str::<State>(text).unwrap()).to_string(), text);
        }
    }
}
