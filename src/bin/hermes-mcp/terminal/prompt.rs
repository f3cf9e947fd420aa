//! Questions to the person at the terminal. Without one, or with `--yes`, nothing is asked.

use std::io::{self, BufRead as _, IsTerminal as _, Write as _};

use dialoguer::MultiSelect;
use hermes_mcp::internal::render::printable;
use hermes_mcp::internal::sys::{SavedModes, discard_typed};

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::support::signals;
use crate::terminal::output;

pub fn can_ask(options: &Options) -> bool {
    !options.yes && io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks for leave to go on. `--yes` gives it; with neither that nor a terminal, the command fails.
pub async fn confirm(options: &Options, question: &str, default: bool) -> Result<bool, Exit> {
    if !options.yes && !can_ask(options) {
        let message = format!("there is no terminal to ask on: {question}");
        return Err(Exit::new(Status::Usage, "confirmation_needed", message)
            .with_hint(Some("pass --yes to go ahead")));
    }
    Ok(options.yes || offer(options, question, default).await?)
}

/// Offers something that only a person who is present can want. The answer is no if nobody can be asked.
pub async fn offer(options: &Options, question: &str, default: bool) -> Result<bool, Exit> {
    let question = format!("{question} {}", if default { "[Y/n]" } else { "[y/N]" });
    while let Some(answer) = text(options, &question).await? {
        if let Some(is_yes) = if answer.is_empty() { Some(default) } else { read_yes_or_no(&answer) } {
            return Ok(is_yes);
        }
    }
    Ok(false)
}

/// Asks about what has just been shown, for a caller that [`can_ask`]. There is no default, and nothing that was
/// typed earlier counts.
pub fn decide(question: &str) -> Result<bool, Exit> {
    discard_typed()?;
    let mut input = io::stdin().lock();
    loop {
        write!(io::stderr(), "{question} [y/n] ")?;
        // All that the terminal has for us, so that none of it stays buffered for the next question.
        let typed = input.fill_buf()?.to_vec();
        input.consume(typed.len());
        if typed.is_empty() {
            return Err(interrupted());
        }
        if let Some(is_yes) = read_yes_or_no(String::from_utf8_lossy(&typed).trim()) {
            return Ok(is_yes);
        }
    }
}

/// If it is neither, the user is told so.
fn read_yes_or_no(answer: &str) -> Option<bool> {
    match answer.to_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => {
            output::note("Please answer y or n.");
            None
        }
    }
}

/// A trimmed line, or `None` if nobody can be asked.
pub async fn text(options: &Options, question: &str) -> Result<Option<String>, Exit> {
    if !can_ask(options) {
        return Ok(None);
    }
    let answer = interruptible(|| {
        let mut line = String::new();
        match io::stdin().read_line(&mut line)? {
            0 => Err(io::ErrorKind::Interrupted.into()),
            _ => Ok(line.trim().to_owned()),
        }
    })?;
    write!(io::stderr(), "{} ", printable(question))?;
    answer.await.map(Some)
}

/// A line that is not shown as it is typed. `None` if it is empty, or nobody can be asked.
pub async fn secret(options: &Options, question: &str) -> Result<Option<String>, Exit> {
    if !can_ask(options) {
        return Ok(None);
    }
    let saved = SavedModes::new()?;
    saved.hide_input()?;
    Ok(text(options, question).await?.filter(|secret| !secret.is_empty()))
}

/// Lets the user tick items, and returns the positions of the ticked ones. `None` if they back out, or
/// nobody can be asked.
pub async fn checklist(
    options: &Options,
    title: &str,
    items: Vec<(String, bool)>,
) -> Result<Option<Vec<usize>>, Exit> {
    if !can_ask(options) {
        return Ok(None);
    }
    output::note(title);
    let _saved = SavedModes::new()?;
    let terminal = console::Term::stderr();
    // A line that wraps would throw off the redrawing.
    let room = usize::from(terminal.size().1).saturating_sub("> [x] ".len() + 1);
    let items = items.into_iter().map(move |(label, is_ticked)| {
        (
            console::truncate_str(&printable(&label).replace(['\n', '\t'], " "), room, "…").into_owned(),
            is_ticked,
        )
    });
    let ticked = interruptible(|| {
        let list = MultiSelect::new().with_prompt("Space ticks, a ticks all, Enter saves, Esc cancels");
        list.items_checked(items).report(false).interact_opt().map_err(io::Error::from)
    })?;
    let ticked = ticked.await;
    terminal.show_cursor()?;
    ticked
}

/// Reads on another thread, so that servers are looked after meanwhile and Ctrl-C is noticed.
fn interruptible<T: Send + 'static>(
    read: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<impl Future<Output = Result<T, Exit>>> {
    let stop = signals::stop()?;
    Ok(async {
        let outcome = tokio::select! {
            outcome = tokio::task::spawn_blocking(read) => outcome.map_err(io::Error::from)?,
            () = stop => Err(io::ErrorKind::Interrupted.into()),
        };
        outcome.map_err(|error| match error.kind() {
            io::ErrorKind::Interrupted => interrupted(),
            _ => error.into(),
        })
    })
}

fn interrupted() -> Exit {
    output::note("");
    Exit::quietly(Status::Interrupted)
}
