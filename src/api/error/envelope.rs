//! An error as a model reads it.

use serde_json::json;

use super::{Error, ErrorKind};
use crate::protocol::json::{Json, Object};
use crate::render::cap::cap;
use crate::render::invisible::strip;

/// A server's JSON-RPC error can be as long as any message, and hosts spill only results to files.
const LONGEST_ERROR: usize = 20_000;

impl Error {
    /// The failure as one JSON object, to hand to a model in place of a result: `{"error": …, "code": …}`,
    /// with the [code](ErrorKind::code) of its kind.
    pub fn for_model(&self) -> String {
        use ErrorKind::{BadReply, Cancelled, LoginNeeded, OutcomeUnknown, ServerError, TooLarge};
        let code = self.kind().code();
        let lead = match self.kind() {
            ServerError | BadReply | TooLarge => format!("MCP call failed: {code}: "),
            Cancelled => "MCP call interrupted: ".to_owned(),
            _ => String::new(),
        };
        let (advice, flag) = match self.kind() {
            LoginNeeded => ("\nOnly the user can do that: ask them, and do not retry.", Some("needs_reauth")),
            OutcomeUnknown => ("", Some("outcome_uncertain")),
            _ => ("", None),
        };
        let message = format!("{lead}{}{advice}", self.explained());
        let mut envelope = Object::new()
            .with("error", Json::string(&cap(&strip(&message), LONGEST_ERROR)))
            .with("code", json!(code));
        if let Some(flag) = flag {
            envelope = envelope.with(flag, json!(true)).with("server", json!(self.server()));
        }
        Json::from(envelope).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::failure::Failure;
    use crate::lifecycle::state::Fault;

    #[test]
    fn a_missing_login_is_flagged_and_left_to_the_user() {
        let cause = Failure::new(Fault::Auth, "it wants a login").with_hint("log in");
        let message = "MCP server 's' is unavailable: it wants a login\nHint: log in\n\
                       Only the user can do that: ask them, and do not retry.";
        let wanted = json!({"error": message, "code": "login_needed", "needs_reauth": true, "server": "s"});
        assert_eq!(Error::unavailable("s", &cause).for_model(), wanted.to_string());
    }
}
