//! Copies bytes to and from a command, and looks at none of them.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result};

pub fn run(program: &str, arguments: &[&str]) -> Result<()> {
    let mut child =
        Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).context("the server has no pipes")?;
    thread::spawn(|| pump(io::stdin(), input));
    pump(output, io::stdout())?;
    child.wait()?;
    Ok(())
}

/// `io::copy` would splice, and a gateway cannot: it has to see the bytes.
fn pump(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).and_then(|()| to.flush())?,
        }
    }
}
