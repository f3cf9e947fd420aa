//! The text that each call sends, and must get back.

use anyhow::{Result, ensure};

pub struct Echo {
    padding: String,
}

impl Echo {
    pub fn of(bytes: usize) -> Self {
        Self { padding: "x".repeat(bytes) }
    }

    pub fn text(&self, id: usize) -> String {
        format!("<{id}>{}", self.padding)
    }

    /// A whole `tools/call` line.
    pub fn request(&self, tool: &str, id: usize) -> String {
        let padding = &self.padding;
        format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{{"text":"<{id}>{padding}"}}}}}}"#
        ) + "\n"
    }

    /// Fails unless `reply` holds the text of call `id`, no more and no less.
    pub fn verify(&self, reply: &str, id: usize) -> Result<()> {
        let rest =
            reply.split_once(&format!("<{id}>")).and_then(|(_, rest)| rest.strip_prefix(&self.padding));
        ensure!(rest.is_some_and(|rest| !rest.starts_with('x')), "wrong reply to call {id}: {reply:.300}");
        Ok(())
    }
}
