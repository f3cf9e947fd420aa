//! The answer of the host's model to a sampling request.

/// What the model said.
#[derive(Clone, Debug)]
pub struct Sample {
    pub(super) model: String,
    pub(super) text: String,
    pub(super) tool_calls: Vec<ToolCall>,
    pub(super) was_cut_short: bool,
    pub(super) tokens_used: u64,
}

#[derive(Clone, Debug)]
pub(super) struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl Sample {
    /// The answer of `model`. The text may be empty if it calls tools.
    pub fn new(model: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            text: text.into(),
            tool_calls: Vec::new(),
            was_cut_short: false,
            tokens_used: 0,
        }
    }

    /// Adds a call to one of the request's tools. `arguments` is JSON text, as the model wrote it.
    #[must_use]
    pub fn tool_call(
        mut self,
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        self.tool_calls.push(ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() });
        self
    }

    /// Says that the model stopped at the token limit.
    #[must_use]
    pub fn cut_short(self) -> Self {
        Self { was_cut_short: true, ..self }
    }

    /// Says what it cost, for the server's counters.
    #[must_use]
    pub fn tokens_used(self, tokens_used: u64) -> Self {
        Self { tokens_used, ..self }
    }
}
