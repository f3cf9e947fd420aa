//! A file or folder for each command.

pub mod add;
pub mod approve;
pub mod call;
pub mod completions;
pub mod configure;
pub mod connect;
pub mod dashboard;
pub mod doctor;
pub mod enable;
pub mod explain;
pub mod history;
pub mod import;
pub mod list;
pub mod login;
pub mod logs;
pub mod pending;
pub mod remove;
pub mod restart;
pub mod run;
pub mod sample;
pub mod shared;
pub mod stats;
pub mod status;
pub mod stop;
pub mod test;
pub mod token;
pub mod tools;
pub mod wrap;

use crate::cli::{Command, Options};
use crate::exit::Exit;

pub async fn execute(command: Command, options: &Options) -> Result<(), Exit> {
    match command {
        Command::Wrap(arguments) => wrap::run(arguments, options).await,
        Command::Stop => stop::run(options).await,
        Command::Run(arguments) => run::run(*arguments, options).await,
        Command::Tools(arguments) => tools::run(arguments, options).await,
        Command::Call(arguments) => call::run(arguments, options).await,
        Command::Add(arguments) => add::run(*arguments, options).await,
        Command::List => list::list(options),
        Command::Get(arguments) => list::get(arguments, options),
        Command::Enable(arguments) => enable::run(arguments, true, options),
        Command::Disable(arguments) => enable::run(arguments, false, options),
        Command::Configure(arguments) => configure::run(arguments, options).await,
        Command::Remove(arguments) => remove::run(arguments, options).await,
        Command::Doctor(arguments) => doctor::run(arguments, options).await,
        Command::Completions(arguments) => completions::run(arguments),
        Command::Test(arguments) => test::run(arguments, options).await,
        Command::Login(arguments) => login::run(arguments, options).await,
        Command::Logout { name } => login::logout(&name, options).await,
        Command::Status(arguments) => status::run(arguments, options).await,
        Command::Dashboard(arguments) => dashboard::run(arguments, options).await,
        Command::History(arguments) => history::run(arguments, options).await,
        Command::Stats(arguments) => stats::run(arguments, options),
        Command::Logs(arguments) => logs::run(arguments, options).await,
        Command::Restart { name } => restart::restart(name, options).await,
        Command::Approve(arguments) => approve::run(arguments, options).await,
        Command::Pending(arguments) => pending::run(arguments, options).await,
        Command::Explain(arguments) => explain::run(arguments, options).await,
        Command::Token(arguments) => token::run(arguments, options),
        Command::Reload => restart::reload(options).await,
        Command::Import(arguments) => import::run(arguments, options).await,
        Command::Connect(arguments) => connect::run(arguments, options).await,
        Command::Daemon(arguments) => shared::run(arguments, options).await,
        Command::Sample => sample::run(),
    }
}
