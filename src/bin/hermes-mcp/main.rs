//! The `hermes-mcp` command. This is the one place where an error becomes text and an exit code.

mod cli;
mod clients;
mod commands;
mod dashboard;
mod exit;
mod help;
mod support;
mod terminal;

use std::panic::resume_unwind;
use std::process::ExitCode;

use hermes_mcp::internal::sys::descriptors;

use crate::cli::{Cli, Command, Options};
use crate::exit::Exit;
use crate::terminal::logging;

// musl's own allocator is too slow for a gateway.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Cli { options, command } = Cli::read();
    let is_json = options.json;
    descriptors::prepare();
    let outcome = {
        let _flush_at_end = match &command {
            Command::Daemon(arguments) => commands::shared::start_log(arguments, options.verbose),
            command => logging::start(&options, command),
        };
        execute(command, options)
    };
    outcome.map_or_else(|exit| exit.report(is_json), |()| ExitCode::SUCCESS)
}

fn execute(command: Command, options: Options) -> Result<(), Exit> {
    let runtime = hermes_mcp::internal::util::new_runtime()?;
    // As a task it is polled only when it is woken, and not each time that any other task is.
    let outcome =
        runtime.block_on(runtime.spawn_local(async move { commands::execute(command, &options).await }));
    // A read from a terminal cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    outcome.unwrap_or_else(|error| resume_unwind(error.into_panic()))
}
