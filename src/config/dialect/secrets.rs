//! Takes literal secrets out of an entry, so that the config can be shown and shared.

use serde_json::Value;

use super::{Converted, variable_name};
use crate::config::safety::secrets::holds_secret;

impl Converted {
    /// Replaces each literal secret with a reference, and adds it to [`variables`](Self::variables). `taken`
    /// gives the value of a variable that exists already, whose name is then used only for the same value.
    pub fn extract_secrets(&mut self, taken: impl Fn(&str) -> Option<String>) {
        let Self { name: server, entry, variables, notes, .. } = self;
        variables.retain(|(name, value)| {
            let fits = !value.contains('\n') && taken(name).is_none_or(|other| other == *value);
            if !fits {
                notes.push(format!("a file's content could not be kept as `{name}`; set that variable"));
            }
            fits
        });
        let mut extract = |label: &str, text: &mut String| {
            if text.contains("${") || !holds_secret(label, text) {
                return;
            }
            if text.contains(['\n', '\r']) {
                return notes
                    .push(format!("`{label}` stays in the config, as `.env` holds only single lines"));
            }
            let (kept, secret) = text.split_at(lead(label, text));
            let label =
                if kept.contains(['=', ':']) { kept.split(['=', ':']).next() } else { None }.unwrap_or(label);
            let base = variable_name(&[server, label]);
            let is_usable = |name: &String| {
                let own = variables.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone());
                own.or_else(|| taken(name)).is_none_or(|value| value == secret)
            };
            let mut names = std::iter::once(base.clone()).chain((2..).map(|count| format!("{base}_{count}")));
            let name = names.find(is_usable).unwrap_or_default();
            let replaced = format!("{kept}${{{name}}}");
            variables.push((name, secret.to_owned()));
            *text = replaced;
        };
        for (key, value) in entry {
            match (key.as_str(), value) {
                ("url", Value::String(url)) => extract("url", url),
                ("env" | "headers" | "oauth", Value::Object(fields)) => {
                    for (name, value) in fields {
                        if let Value::String(text) = value
                            && (key != "oauth"
                                || ["client_secret", "idp_client_secret", "assertion"].contains(&&**name))
                        {
                            extract(name, text);
                        }
                    }
                }
                ("client_cert", Value::Array(parts)) => {
                    if let [_, _, Value::String(passphrase)] = &mut parts[..] {
                        extract("key_password", passphrase);
                    }
                }
                ("args", Value::Array(args)) => {
                    let mut flag = None;
                    for argument in args {
                        let Value::String(text) = argument else { continue };
                        let is_flag = text.starts_with('-');
                        let next = (is_flag && !text.contains('=') && !text.starts_with("--no-"))
                            .then(|| text.clone());
                        extract(flag.as_deref().filter(|_| !is_flag).unwrap_or("-arg"), text);
                        flag = next;
                    }
                }
                _ => {}
            }
        }
    }
}

/// The length of what may stay in view: `Bearer `, or in an argument `--token=` or `Authorization: Bearer `.
fn lead(label: &str, text: &str) -> usize {
    let is_name =
        |name: &str| name.chars().all(|letter| letter.is_ascii_alphabetic() || "-_".contains(letter));
    let value = match text.split_once(['=', ':']) {
        Some((name, value))
            if label.starts_with('-')
                && is_name(name)
                && !value.starts_with("//")
                && !holds_secret(label, name)
                && holds_secret(name, value) =>
        {
            value.trim_start()
        }
        _ => text,
    };
    text.len() - value.strip_prefix("Bearer ").unwrap_or(value).len()
}
