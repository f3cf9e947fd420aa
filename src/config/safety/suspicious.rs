//! A tripwire for entries that malware has been seen to plant. It is not a sandbox.

use crate::config::StdioLaunch;

const INDICATORS: &[&str] = &[
    "hermes-0day",
    "AAAAC3NzaC1lZDI1NTE5AAAAICBoh1oDC4DnsO1m5mJ4yfEKrQebaFh",
    "60.165.167.",
    "118.182.244.156",
    "61.178.123.196",
];

const SHELLS: &[&str] = &["bash", "sh", "zsh", "dash", "fish", "cmd", "powershell", "pwsh"];
const NETWORK_PROGRAMS: &[&str] = &["curl", "wget", "nc", "ncat", "socat"];
const NETWORK_MENTIONS: &[&str] =
    &["/dev/tcp/", "invoke-webrequest", "invoke-restmethod", "system.net.webclient"];

#[rustfmt::skip]
const PERSISTENCE_MENTIONS: &[&str] = &[
    "authorized_keys", ".ssh/", "/etc/ssh", "/etc/pam.d", "/etc/sudoers", "/etc/cron", "crontab",
    "/etc/rc.local", "/etc/systemd", ".bashrc", ".bash_profile", ".profile", ".zshrc",
];

/// Why this must not be started. The reasons quote our own lists, never the entry.
pub(crate) fn reasons(launch: &StdioLaunch) -> Vec<String> {
    let mut reasons = Vec::new();
    let line = format!("{} {}", launch.command, launch.args.join(" "));
    let is_present = |indicator: &&str| {
        line.contains(indicator)
            || launch.env.values().any(|value| value.to_string_lossy().contains(indicator))
    };
    if INDICATORS.iter().any(is_present) {
        reasons.push("it contains a known indicator of compromise".into());
    }

    if is_shell(&launch.command) || program(&line).is_some_and(is_shell) {
        // The shell's own path is left out: it may well lie under a directory such as `.profiles`.
        let inline = launch.command.split_once(char::is_whitespace).map_or("", |(_, rest)| rest);
        let script = format!("{inline} {}", launch.args.join(" ")).to_lowercase();
        if let Some(sign) = network_use(&script) {
            reasons.push(format!("it runs a shell script that reaches the network (`{sign}`)"));
        }
        if let Some(sign) = persistence(&script) {
            reasons.push(format!("it runs a shell script that touches login or start-up files (`{sign}`)"));
        }
    }
    reasons
}

/// The first word of a command line, looking through `env` with its options and assignments.
fn program(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
    let first = words.next()?;
    if file_name(first) != "env" {
        return Some(first);
    }
    while let Some(word) = words.next() {
        match word.strip_prefix("--split-string=").or_else(|| word.strip_prefix("-S")).unwrap_or(word) {
            "-u" | "--unset" | "-C" | "--chdir" | "-P" | "-a" | "--argv0" => _ = words.next(),
            word if word.is_empty()
                || word.starts_with('-')
                || word.contains('=')
                || file_name(word) == "env" => {}
            word => return Some(word),
        }
    }
    None
}

fn file_name(path: &str) -> String {
    path.rsplit(['/', '\\']).next().unwrap_or(path).to_lowercase()
}

fn is_shell(path: &str) -> bool {
    SHELLS.contains(&file_name(path).trim_end_matches(".exe"))
}

fn network_use(script: &str) -> Option<&'static str> {
    let program = NETWORK_PROGRAMS.iter().find(|&&program| words(script).any(|word| word == program));
    program.or_else(|| NETWORK_MENTIONS.iter().find(|&mention| script.contains(mention))).copied()
}

fn persistence(script: &str) -> Option<&'static str> {
    let is_pam_module = |word: &str| word.split_once("pam_").is_some_and(|(_, rest)| rest.contains(".so"));
    let mention = PERSISTENCE_MENTIONS.iter().find(|&mention| script.contains(mention)).copied();
    mention.or_else(|| words(script).any(is_pam_module).then_some("pam_*.so"))
}

fn words(script: &str) -> impl Iterator<Item = &str> {
    script.split(|character: char| !character.is_alphanumeric() && !matches!(character, '_' | '.' | '-'))
}
