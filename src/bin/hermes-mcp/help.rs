//! `--help`, with the commands in groups. clap has one list of them only.

use std::ffi::OsString;
use std::fmt::Write as _;

use clap::Command;
use clap::builder::StyledStr;

const GROUPS: [(&str, &[&str]); 5] = [
    ("Set up", &["wrap", "import", "connect", "completions"]),
    (
        "Manage your config's servers",
        &["add", "list", "get", "enable", "disable", "configure", "remove", "login", "logout"],
    ),
    ("Try", &["doctor", "test", "tools", "call", "sample"]),
    (
        "Run and watch",
        &["run", "status", "logs", "restart", "reload", "stop", "history", "stats", "dashboard"],
    ),
    ("Limit what agents do", &["pending", "explain", "approve", "token"]),
];

/// The error for a `line` that `program` does not parse, which may be that it asks for help.
pub fn for_line(program: Command, line: &[OsString]) -> Option<clap::Error> {
    let mut template = StyledStr::from("{about}\n\n{usage-heading} {usage}\n\n");
    let heading = *program.get_styles().get_header();
    for (title, names) in GROUPS {
        let commands = names
            .iter()
            .zip(0..)
            .filter_map(|(name, place)| Some(program.find_subcommand(name)?.clone().display_order(place)));
        let group = Command::new(title).disable_help_subcommand(true).subcommands(commands);
        let list = group.help_template("{subcommands}").render_help();
        let _ = writeln!(template, "{heading}{title}:{heading:#}\n{}", list.ansi());
    }
    let _ = write!(template, "{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    program.help_template(template).try_get_matches_from(line).err()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory as _;

    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let program = crate::cli::Cli::command();
        let mut all: Vec<_> =
            program.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name).collect();
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        all.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, all);
    }
}
