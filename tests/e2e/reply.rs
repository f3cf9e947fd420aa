//! One reply from the gateway.

use serde_json::Value;

use crate::cli::assert_mentions;

/// Kept as text, since a `Value` would round large integers and refuse deep nesting.
pub struct Reply {
    pub line: String,
}

impl Reply {
    #[track_caller]
    pub fn result(&self) -> Value {
        self.member("result")
    }

    #[track_caller]
    pub fn error(&self) -> Value {
        self.member("error")
    }

    /// The text of a call that succeeded.
    #[track_caller]
    pub fn text(&self) -> String {
        let result = self.result();
        assert_ne!(result["isError"], true, "the call failed: {:.2000}", self.line);
        first_text(&result)
    }

    /// The text of a call that succeeded, read as JSON.
    #[track_caller]
    pub fn text_as_json(&self) -> Value {
        serde_json::from_str(&self.text()).expect("the text is JSON")
    }

    /// The code and text of a call that the gateway itself failed.
    #[track_caller]
    pub fn failure(&self) -> (String, String) {
        let result = self.result();
        assert_eq!(result["isError"], true, "the call succeeded: {:.2000}", self.line);
        let code = result["_meta"]["hermes-mcp/code"].as_str();
        (code.unwrap_or_else(|| panic!("no code in {:.2000}", self.line)).into(), first_text(&result))
    }

    #[track_caller]
    pub fn assert_failed(&self, code: &str, mentioning: &[&str]) {
        let (actual, text) = self.failure();
        assert_eq!(actual, code, "{text}");
        assert_mentions(&text, mentioning);
    }

    #[track_caller]
    fn member(&self, key: &str) -> Value {
        let mut reply: Value = serde_json::from_str(&self.line).expect("the reply is strict JSON");
        reply.get_mut(key).unwrap_or_else(|| panic!("no {key} in {:.2000}", self.line)).take()
    }
}

#[track_caller]
fn first_text(result: &Value) -> String {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}")).into()
}
