//! Tools that are held because they differ from their pins.

use std::io;

use super::Hub;
use crate::catalog::pins::{HeldTool, Pins};

impl Hub {
    /// The tools of a server with `pin_tools` that have changed or appeared since they were approved.
    pub async fn held_tools(&self, server: &str) -> io::Result<Vec<HeldTool>> {
        let pins = Pins::of(self.config().home(), server);
        self.0.system.off_thread(move || pins.held()).await.unwrap_or_else(ended)
    }

    /// Pins these definitions, and offers the tools that now match their pins.
    pub async fn approve(&self, tools: &[HeldTool]) -> io::Result<()> {
        let (home, tools) = (self.config().home().to_owned(), tools.to_vec());
        let approve = move || {
            let mut servers = tools.chunk_by(|one, other| one.server == other.server);
            servers.try_for_each(|tools| {
                tools.iter().take(1).try_for_each(|first| Pins::of(&home, &first.server).approve(tools))
            })
        };
        self.0.system.off_thread(approve).await.unwrap_or_else(ended)?;
        self.discover().await;
        Ok(())
    }
}

fn ended<T>() -> io::Result<T> {
    Err(io::Error::other("the MCP hub has ended"))
}
