//! All that commands print goes through here, where it loses the power to control a terminal.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;

use console::Style;
use hermes_mcp::Config;
use hermes_mcp::internal::render::{one_line, printable, printable_json};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish};
use serde::Serialize;

use crate::cli::Options;

pub const GET_STARTED: &str =
    "`hermes-mcp wrap` looks after your agents' own servers; `import` and `add` put servers in this config";

/// Draws only on a terminal. Whatever else goes to stderr steps around it.
static SPINNERS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Shown as a colour on a terminal, unless `NO_COLOR` is set.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Doubtful,
    Bad,
    Aside,
}

impl Tone {
    pub fn on_stderr(self, label: &'static str) -> impl Display {
        self.style().for_stderr().apply_to(label)
    }

    fn style(self) -> Style {
        match self {
            Self::Good => Style::new().green(),
            Self::Doubtful => Style::new().yellow().bold(),
            Self::Bad => Style::new().red().bold(),
            Self::Aside => Style::new().cyan(),
        }
    }
}

/// Data, for stdout.
pub fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text.strip_suffix('\n').unwrap_or(text)))
}

/// A line for stdout that starts with a coloured word.
pub fn labelled(tone: Tone, label: &'static str, text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{} {}", tone.style().apply_to(label), printable(text))
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable_json(&serde_json::to_string_pretty(value)?))
}

/// One record of a stream.
pub fn json_line(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable_json(&serde_json::to_string(value)?))
}

/// A remark, for stderr.
pub fn note(text: &str) {
    let _ = writeln!(Stderr, "{}", printable(text));
}

/// The account of what is happening. It makes way on stdout for `--json`. A reader that leaves early must not
/// stop the work halfway.
pub fn say(options: &Options, text: &str) -> io::Result<()> {
    if options.json {
        note(text);
        return Ok(());
    }
    line(text).or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn hint(text: &str) {
    remark(Tone::Aside, "hint:", text);
}

pub fn warn(message: &str) {
    remark(Tone::Doubtful, "warning:", message);
}

pub fn complain(message: &str, hint: Option<&str>) {
    remark(Tone::Bad, "error:", message);
    hint.into_iter().for_each(self::hint);
}

fn remark(tone: Tone, label: &'static str, text: &str) {
    let _ = writeln!(Stderr, "{} {}", tone.on_stderr(label), printable(text));
}

/// Shows a spinner, with the servers that are being waited for, until `work` is done.
pub async fn connecting<T>(config: &Config, work: impl Future<Output = T>) -> T {
    let _spinner = spinner(config);
    work.await
}

fn spinner(config: &Config) -> ProgressBar {
    let what = match config.servers().collect::<Vec<_>>()[..] {
        [] => return ProgressBar::hidden(),
        [only] => one_line(&only.name),
        ref several => counted(several.len(), "server"),
    };
    let spinner = SPINNERS.add(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear));
    spinner.set_message(format!("Connecting to {what}…"));
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

/// Standard error, with any spinner out of the way. Each write should be whole lines.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if SPINNERS.is_hidden() {
            return io::stderr().write(bytes);
        }
        SPINNERS.suspend(|| io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn write_fmt(&mut self, text: fmt::Arguments<'_>) -> io::Result<()> {
        self.write_all(text.to_string().as_bytes())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `1 tool`, `2 tools`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// One word of a command that the user may paste into a shell.
pub fn word(text: &str) -> String {
    hermes_mcp::internal::sys::conventions::quote(text)
}

pub fn file_of(config: &Config) -> String {
    config.file().unwrap_or(config.home()).display().to_string()
}
