//! The `hermes-mcp` command. This is the one place where an error becomes text and an exit code.

mod add;
mod approve;
mod call;
mod cli;
mod clients;
mod completions;
mod configure;
mod connect;
mod doctor;
mod exit;
mod import;
mod list;
mod listen;
mod login;
mod logs;
mod remove;
mod run;
mod sample;
mod shared;
mod status;
mod steer;
mod stop;
mod support;
mod switch;
mod terminal;
mod test;
mod tools;
mod wrap;

use std::panic::resume_unwind;
use std::process::ExitCode;

use tokio::task::LocalSet;

use crate::cli::{Cli, Command, Options};
use crate::exit::Exit;
use crate::terminal::logging;

fn main() -> ExitCode {
    let Cli { options, command } = Cli::read();
    let is_json = options.json;
    let outcome = {
        let _flush_at_end = match &command {
            Command::Daemon(arguments) => shared::start_log(arguments, options.verbose),
            command => logging::start(&options, command),
        };
        execute(command, options)
    };
    outcome.map_or_else(|exit| exit.report(is_json), |()| ExitCode::SUCCESS)
}

fn execute(command: Command, options: Options) -> Result<(), Exit> {
    let (runtime, tasks) = (hermes_mcp::hub::new_runtime()?, LocalSet::new());
    // As a task it is polled only when it is woken, and not each time that any other task is.
    let outcome =
        tasks.block_on(&runtime, tasks.spawn_local(async move { dispatch(command, &options).await }));
    drop(tasks);
    // A read from a terminal cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    outcome.unwrap_or_else(|error| resume_unwind(error.into_panic()))
}

async fn dispatch(command: Command, options: &Options) -> Result<(), Exit> {
    match command {
        Command::Wrap(arguments) => wrap::run(arguments, options).await,
        Command::Stop => stop::run(options).await,
        Command::Run(arguments) => run::run(*arguments, options).await,
        Command::Tools(arguments) => tools::run(arguments, options).await,
        Command::Call(arguments) => call::run(arguments, options).await,
        Command::Add(arguments) => add::run(*arguments, options).await,
        Command::List => list::list(options),
        Command::Get(arguments) => list::get(arguments, options),
        Command::Enable(arguments) => switch::run(arguments, true, options),
        Command::Disable(arguments) => switch::run(arguments, false, options),
        Command::Configure(arguments) => configure::run(arguments, options).await,
        Command::Remove(arguments) => remove::run(arguments, options).await,
        Command::Doctor(arguments) => doctor::run(arguments, options).await,
        Command::Completions(arguments) => completions::run(arguments),
        Command::Test(arguments) => test::run(arguments, options).await,
        Command::Login(arguments) => login::run(arguments, options).await,
        Command::Logout { name } => login::logout(&name, options).await,
        Command::Status(arguments) => status::run(arguments, options).await,
        Command::Logs(arguments) => logs::run(arguments, options).await,
        Command::Restart { name } => steer::restart(name, options).await,
        Command::Approve(arguments) => approve::run(arguments, options).await,
        Command::Reload => steer::reload(options).await,
        Command::Import(arguments) => import::run(arguments, options).await,
        Command::Connect(arguments) => connect::run(arguments, options).await,
        Command::Daemon(arguments) => shared::run(arguments, options).await,
        Command::Sample => sample::run(),
    }
}
