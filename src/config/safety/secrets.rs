//! Decides which of a server's settings are secrets.
//!
//! Masking too much has a cost as well: "cannot open [REDACTED]" helps nobody. So paths, numbers and plain
//! words stay readable, unless their name says that they are secret.

use std::path::Path;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::config::keys::truth;
use crate::config::model::child_environment::is_inherited;
use crate::config::model::launch::basic_credentials;
use crate::config::{Assertion, ChildEnvironment, Launch, RemoteLaunch, StdioLaunch};
use crate::render::redact::Redactor;

/// The fewest characters worth masking in something that is declared a secret, and in something that may be one.
const SHORTEST_DECLARED: usize = 4;
const SHORTEST_SUSPECTED: usize = 6;

const SECRET_FRAGMENTS: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
];
const SECRET_WORDS: &[&str] =
    &["key", "auth", "authorization", "bearer", "cookie", "pass", "pat", "pwd", "sig"];

/// A name that ends in one of these describes something else than a secret: `TOKEN_FILE`, `--max-tokens`.
#[rustfmt::skip]
const HARMLESS_ENDINGS: &[&str] = &[
    "dir", "enabled", "endpoint", "file", "host", "hostname", "level", "limit", "method", "mode", "model",
    "name", "path", "port", "region", "timeout", "tokens", "type", "uri", "url", "version",
];

const HARMLESS_VARIABLES: &[&str] = &["PWD", "OLDPWD", "HOSTNAME", "TZ", "EDITOR", "NODE_ENV", "LOG_LEVEL"];
const HARMLESS_HEADERS: &[&str] = &["accept", "content-type", "user-agent", "mcp-protocol-version"];

#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// Notes a variable that was interpolated. People move a value into a variable to keep it out of the file.
    pub(crate) fn variable(&mut self, name: &str, value: &str) {
        self.named(name, value);
        if !is_path(value) && !is_inherited(name) && !HARMLESS_VARIABLES.contains(&name) {
            self.add(value, SHORTEST_SUSPECTED);
        }
    }

    pub(crate) fn into_redactor(mut self, launch: &Launch, child_environment: &ChildEnvironment) -> Redactor {
        match launch {
            Launch::Stdio(stdio) => self.stdio(stdio),
            Launch::Remote(remote) => self.remote(remote),
            Launch::Custom(_) => {}
        }
        for (name, value) in &child_environment.inherited {
            if name.to_string_lossy().to_ascii_lowercase().ends_with("_proxy") {
                // A proxy may be given without a scheme.
                let value = value.to_string_lossy();
                self.authority(value.split_once("://").map_or(&value, |(_, rest)| rest));
            }
        }
        Redactor::new(self.0)
    }

    fn stdio(&mut self, launch: &StdioLaunch) {
        for (name, value) in &launch.env {
            let value = value.to_string_lossy();
            self.named(name, &value);
            if is_token(&value) && !has_harmless_ending(name) && !is_inherited(name) {
                self.add(&value, SHORTEST_SUSPECTED);
            }
        }
        let mut previous = "";
        for argument in &launch.args {
            self.url(argument);
            let takes_value =
                previous.starts_with('-') && !previous.starts_with("--no-") && !previous.contains('=');
            if takes_value && !argument.starts_with('-') {
                self.named(previous, argument);
            }
            // `--token=X`, `-e TOKEN=X` and `--header "Authorization: Bearer X"`.
            if let Some((name, value)) = argument.split_once(['=', ':'])
                && !value.starts_with("//")
                && !name.contains(['/', '@'])
            {
                self.named(name, value);
            }
            previous = argument;
        }
    }

    fn header(&mut self, name: &str, value: &str) {
        self.named(name, value);
        if !HARMLESS_HEADERS.contains(&name) {
            self.credential(value, SHORTEST_SUSPECTED);
        }
    }

    fn remote(&mut self, launch: &RemoteLaunch) {
        self.url(&launch.url);
        // A page that is not found tends to echo the path. A long name such as `some-repository-v2` is no key.
        let is_random = |word: &str| word.len() >= 8 && word.contains(|it: char| it.is_ascii_digit());
        for key in possible_keys(&launch.url).filter(|key| words(key).any(is_random)) {
            self.add_encoded(key);
        }
        // A user name and password travel in Base64, and error pages echo headers.
        if let Ok(url) = Url::parse(&launch.url) {
            self.add(&basic_credentials(&url).unwrap_or_default(), SHORTEST_DECLARED);
        }
        launch.headers.iter().for_each(|(name, value)| self.header(name, value));
        let passphrase = launch.client_cert.iter().flat_map(|client| &client.passphrase);
        let of_sign_in = launch.oauth.identity_provider.iter().flat_map(|provider| &provider.client_secret);
        for secret in passphrase.chain(&launch.oauth.client_secret).chain(of_sign_in) {
            self.add(secret, SHORTEST_DECLARED);
        }
        if let Some(Assertion::Text(jwt)) = &launch.oauth.assertion {
            self.add(jwt, SHORTEST_DECLARED);
        }
    }

    fn named(&mut self, name: &str, value: &str) {
        self.url(value);
        // A key in base64 can start with a slash too, but it has no extension.
        let is_file = is_path(value) && Path::new(value).extension().is_some();
        if is_secret_name(name) && truth(value).is_none() && !is_file {
            self.credential(value, SHORTEST_DECLARED);
        }
    }

    fn strings_in(&mut self, json: &Value) {
        match json {
            Value::String(text) => self.credential(text, SHORTEST_SUSPECTED),
            Value::Array(items) => items.iter().for_each(|item| self.strings_in(item)),
            Value::Object(fields) => fields.values().for_each(|value| self.strings_in(value)),
            _ => {}
        }
    }

    /// The whole value, and of `Bearer X` also the `X`.
    fn credential(&mut self, value: &str, shortest: usize) {
        self.add(value, shortest);
        if let Some((_scheme, credential)) = value.trim().split_once(' ')
            && !credential.trim().contains(char::is_whitespace)
        {
            self.add(credential, shortest);
        }
    }

    /// The password and the secret parameters of any URL in `text`.
    fn url(&mut self, text: &str) {
        let Some((_, rest)) = text.split_once("://") else { return };
        self.authority(rest);
        let query = rest.split_once('?').map_or("", |(_, query)| query);
        for (name, value) in query.split(['&', '#']).filter_map(|pair| pair.split_once('=')) {
            if is_secret_name(name) && truth(value).is_none() {
                self.add_encoded(value);
            }
        }
    }

    fn authority(&mut self, after_scheme: &str) {
        let authority = after_scheme.split('/').next().unwrap_or_default();
        let Some((userinfo, _host)) = authority.rsplit_once('@') else { return };
        match userinfo.split_once(':') {
            Some((_user, password)) => self.add_encoded(password),
            None if is_token(userinfo) => self.add_encoded(userinfo),
            None => {}
        }
    }

    fn add_encoded(&mut self, secret: &str) {
        self.add(secret, SHORTEST_DECLARED);
        self.add(&percent_decode_str(secret).decode_utf8_lossy(), SHORTEST_DECLARED);
    }

    fn add(&mut self, secret: &str, shortest: usize) {
        // A reference that stayed unresolved is no secret, and an error that shows it explains itself.
        let secret = secret.trim();
        let is_reference = secret.starts_with("${") && secret.ends_with('}');
        if secret.chars().count() >= shortest && !is_reference {
            self.0.push(secret.into());
        }
    }
}

/// The secrets among what commands have printed: their `values`, and what the `launch` has made of them.
pub(crate) fn printed_secrets<'a>(
    values: impl Iterator<Item = &'a str>,
    launch: Option<&RemoteLaunch>,
) -> Redactor {
    let mut found = Secrets::default();
    for value in values {
        found.credential(value, SHORTEST_DECLARED);
        found.url(value);
        found.strings_in(&serde_json::from_str(value).unwrap_or_default());
        if let Ok(url) = Url::parse(value) {
            found.add(url.path(), SHORTEST_SUSPECTED);
        }
    }
    launch.into_iter().for_each(|launch| found.remote(launch));
    Redactor::new(found.0)
}

/// The secrets in the headers of a user or a call, which are judged as an entry's are.
pub(crate) fn header_secrets<'a>(headers: impl Iterator<Item = (&'a str, &'a str)>) -> Redactor {
    let mut found = Secrets::default();
    headers.for_each(|(name, value)| found.header(name, value));
    Redactor::new(found.0)
}

/// Whether a value as written is, or has in it, a secret. `label` is its variable, header or flag.
pub(crate) fn holds_secret(label: &str, value: &str) -> bool {
    let mut found = Secrets::default();
    found.named(label, value);
    found.stdio(&StdioLaunch { args: vec![value.into()], ..StdioLaunch::default() });
    // Among arguments, a package's name looks generated too.
    let is_long_token = |part: &str| is_token(part) && words(part).any(|word| word.len() >= 20);
    let looks_generated = match value.split_once("://") {
        Some(_) => possible_keys(value).next().is_some(),
        None if label.starts_with('-') => is_long_token(value) && !value.contains(['/', '@']),
        None => is_token(value) && !has_harmless_ending(label) && !is_inherited(label),
    };
    !found.0.is_empty() || looks_generated || Redactor::new(found.0).redact(value) != value
}

/// Some services put a key in the path of a URL, or in a parameter whose name does not say so.
fn possible_keys(url: &str) -> impl Iterator<Item = &str> {
    let rest = url.split_once("://").map_or("", |(_, rest)| rest);
    rest.split(['/', '?', '&', '=']).skip(1).filter(|part| is_token(part) && part.len() >= 24)
}

fn is_secret_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let is_secret_word =
        |word| SECRET_WORDS.contains(&word) || SECRET_FRAGMENTS.iter().any(|part| word.contains(part));
    words(&lower).any(is_secret_word) && !has_harmless_ending(name) && !HARMLESS_VARIABLES.contains(&name)
}

fn has_harmless_ending(name: &str) -> bool {
    words(name)
        .last()
        .is_some_and(|last| HARMLESS_ENDINGS.iter().any(|ending| ending.eq_ignore_ascii_case(last)))
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|character: char| !character.is_ascii_alphanumeric())
}

fn is_path(value: &str) -> bool {
    Path::new(value).has_root()
        || ["~", ".", ".."].iter().any(|start| {
            value.strip_prefix(start).is_some_and(|rest| rest.starts_with(std::path::is_separator))
        })
}

/// Whether a value looks generated rather than written.
fn is_token(value: &str) -> bool {
    if is_path(value) || value.contains("://") || value.contains(char::is_whitespace) {
        return false;
    }
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    let longest_run = words(value).map(str::len).max().unwrap_or(0);
    match (has(u8::is_ascii_alphabetic), has(u8::is_ascii_digit)) {
        (true, true) => longest_run >= 8 || value.len() >= 12,
        (true, false) => longest_run >= 20,
        (false, _) => false,
    }
}
