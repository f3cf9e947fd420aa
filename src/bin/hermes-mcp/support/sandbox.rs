//! The flags with which `add`, `run` and `wrap` confine a server.

use std::{env, io};

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use hermes_mcp::internal::config::{HostPattern, SandboxFlags};

#[derive(Args)]
#[group(id = "confinement")]
pub struct Arguments {
    /// Confine a local server, on Linux: your files and processes are closed to it. Each grant implies this
    #[arg(long, help_heading = "Sandbox")]
    sandbox: bool,
    /// Let it read this file or folder
    #[arg(long, value_name = "PATH", value_parser = NonEmptyStringValueParser::new(), help_heading = "Sandbox")]
    allow_read: Vec<String>,
    /// Let it read and change this file or folder
    #[arg(long, value_name = "PATH", value_parser = NonEmptyStringValueParser::new(), help_heading = "Sandbox")]
    allow_write: Vec<String>,
    /// Let it reach this host, and none that is not named
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Sandbox")]
    allow_net: Vec<HostPattern>,
    /// Give it no network at all
    #[arg(long, conflicts_with = "allow_net", help_heading = "Sandbox")]
    no_network: bool,
}

impl Arguments {
    pub fn flags(&self) -> SandboxFlags {
        SandboxFlags {
            is_on: self.sandbox,
            read: self.allow_read.clone(),
            write: self.allow_write.clone(),
            hosts: self.allow_net.iter().map(ToString::to_string).collect(),
            has_no_network: self.no_network,
        }
    }

    /// For a config, which is read from other directories than this one.
    pub fn flags_for_keeping(&self) -> io::Result<SandboxFlags> {
        let has_paths = !(self.allow_read.is_empty() && self.allow_write.is_empty());
        Ok(if has_paths { self.flags().starting_in(&env::current_dir()?) } else { self.flags() })
    }
}
