//! The rows of the table, in groups that can be run alone.

mod cached;
mod crowd;
mod growth;
mod history;
mod http;
mod hub;
mod idle;
mod memory;
mod neighbour;
mod python;
mod python_package;
mod rules;
mod sandbox;
mod search;
mod start;
mod stdio;
mod wrapped;

use anyhow::Result;
use clap::ValueEnum;

use crate::bench::Bench;
use crate::install::Peer;
use crate::table::Row;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Group {
    /// The stdio gateway against a relay that only copies bytes
    Stdio,
    /// The HTTP gateway against mcp-proxy
    Http,
    /// The library against rmcp
    Hub,
    /// From launch to tools listed, with one server
    Start,
    /// The same with 200 cached lazy servers
    Cached,
    /// What the history costs, and how fast a large one answers
    History,
    /// What a hundred rules cost a call
    Rules,
    /// A confined server against an unconfined one
    Sandbox,
    /// With one server, and for each further one
    Memory,
    /// The memory of ten wrapped servers, and the start of one that npx runs
    Wrapped,
    /// From 20 servers to 200
    Growth,
    /// Tool search among 10,000 tools
    Search,
    /// A thousand HTTP clients at once
    Crowd,
    /// Wake-ups with nothing to do
    Idle,
    /// Calls beside a server that floods or returns huge results
    Neighbour,
    /// The stdio gateway against FastMCP and Hermes Agent, with no targets
    Python,
    /// The Python package against the official SDK
    PythonPackage,
}

impl Group {
    pub fn peers(self) -> &'static [Peer] {
        match self {
            Self::Http => &[Peer::McpProxy],
            Self::Hub => &[Peer::Rmcp],
            Self::Start => &[Peer::Fastmcp],
            Self::Wrapped => &[Peer::Npx],
            Self::Python => &[Peer::Fastmcp, Peer::HermesAgent],
            Self::PythonPackage => &[Peer::PythonSdk],
            _ => &[],
        }
    }

    pub fn measure(self, bench: &Bench) -> Result<Vec<Row>> {
        match self {
            Self::Stdio => stdio::measure(bench),
            Self::Http => http::measure(bench),
            Self::Hub => hub::measure(bench),
            Self::Start => start::measure(bench),
            Self::Cached => cached::measure(bench),
            Self::History => history::measure(bench),
            Self::Rules => rules::measure(bench),
            Self::Sandbox => sandbox::measure(bench),
            Self::Memory => memory::measure(bench),
            Self::Wrapped => wrapped::measure(bench),
            Self::Growth => growth::measure(bench),
            Self::Search => search::measure(bench),
            Self::Crowd => crowd::measure(bench),
            Self::Idle => idle::measure(bench),
            Self::Neighbour => neighbour::measure(bench),
            Self::Python => python::measure(bench),
            Self::PythonPackage => python_package::measure(bench),
        }
    }
}
