//! The servers behind each gateway, and the relay that is the floor for any gateway on stdio.
//!
//! Its arguments are matched by hand, because the relay's start-up time is a baseline.

mod catalog;
mod neighbour;
mod relay;
mod server;

use std::fs::File;
use std::io::Write;

use anyhow::{Result, bail};

const USAGE: &str = "usage: stand-in echo | catalog NUMBER TOOLS START_LOG | neighbour | relay COMMAND...";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["echo"] => server::serve(server::ECHO, server::echo),
        ["catalog", number, tools, start_log] => {
            File::options().create(true).append(true).open(start_log)?.write_all(b"\n")?;
            server::serve(&catalog::tools(number.parse()?, tools.parse()?), server::echo)
        }
        ["neighbour"] => neighbour::serve(),
        ["relay", program, ref arguments @ ..] => relay::run(program, arguments),
        _ => bail!(USAGE),
    }
}
