//! Puts a server's questions, and the approval of an untrusted call, to the person at the terminal.

use hermes_mcp::internal::render::one_line;
use hermes_mcp::{Decision, Field, HookError, HubBuilder, Prompt, Prompter};
use serde_json::{Map, Value};

use crate::cli::Options;
use crate::exit::Exit;
use crate::terminal::{output, prompt};

/// With `--yes` a call is approved, and a form gets a plain yes. With no terminal either, nothing is asked.
pub fn attach_hooks(builder: HubBuilder, options: &Options) -> HubBuilder {
    if options.yes || prompt::can_ask(options) {
        builder.prompter(Terminal(options.clone()))
    } else {
        builder
    }
}

struct Terminal(Options);

impl Prompter for Terminal {
    async fn ask(&self, prompt: Prompt) -> Result<Decision, HookError> {
        if self.0.yes {
            return Ok(Decision::Agree);
        }
        Ok(self.converse(prompt).await.unwrap_or(Decision::Cancel))
    }
}

impl Terminal {
    async fn converse(
        &self,
        Prompt { server, is_approval, message, fields, .. }: Prompt,
    ) -> Result<Decision, Exit> {
        output::note(&if is_approval { message } else { format!("MCP server '{server}' asks: {message}") });
        let question = if fields.is_empty() { "Go ahead?" } else { "Answer it?" };
        while prompt::offer(&self.0, question, !fields.is_empty()).await? {
            let mut values = Map::new();
            for field in &fields {
                values.extend(self.fill_in(field).await?.map(|value| (field.name.clone(), value)));
            }
            // The answers are still on the screen, and a no goes back to the start.
            if fields.is_empty() || prompt::offer(&self.0, "Send that?", true).await? {
                return Ok(Decision::Submit(values));
            }
        }
        Ok(Decision::Decline)
    }

    /// `None` leaves the field to its default, or out.
    async fn fill_in(&self, field: &Field) -> Result<Option<Value>, Exit> {
        let choices = (!field.choices.is_empty()).then(|| Value::from(field.choices.clone()).to_string());
        let remarks = [
            field.description.clone(),
            Some(choices.unwrap_or_else(|| field.kind.clone())),
            field.default.as_ref().map(|default| format!("default {default}")),
            (!field.is_required).then(|| "optional".into()),
        ];
        let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ");
        let question = format!("  {}", one_line(&format!("{} ({remarks}):", field.label)));
        while let Some(text) = prompt::text(&self.0, &question).await? {
            match field.parse(&text) {
                _ if text.is_empty() && (!field.is_required || field.default.is_some()) => break,
                _ if text.is_empty() => output::note("  It is required."),
                Ok(value) => return Ok(Some(value)),
                Err(wanted) => output::note(&format!("  {wanted}.")),
            }
        }
        Ok(None)
    }
}
