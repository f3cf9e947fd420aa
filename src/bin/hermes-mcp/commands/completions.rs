//! `completions`: a script for the user's shell.

use clap::{Args, CommandFactory as _};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::exit::Exit;
use crate::terminal::output;

#[derive(Args)]
#[command(after_help = "Examples:
  hermes-mcp completions bash > ~/.local/share/bash-completion/completions/hermes-mcp
  hermes-mcp completions zsh > \"${fpath[1]}/_hermes-mcp\"
  hermes-mcp completions fish > ~/.config/fish/completions/hermes-mcp.fish")]
pub struct Arguments {
    /// The shell
    shell: Shell,
}

pub fn run(Arguments { shell }: Arguments) -> Result<(), Exit> {
    // The generator panics if it cannot write, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_BIN_NAME"), &mut script);
    Ok(output::line(&String::from_utf8_lossy(&script))?)
}
