//! Looks for descriptions that talk to the model behind its user's back. A finding never blocks a tool.

use std::sync::LazyLock;

use super::schema::hides;
use crate::protocol::json::Json;
use crate::render::invisible::strip_description;
use crate::render::redact::Redactor;
use crate::render::text::{one_line, shorten};

/// How many of one server's tools get a note of their own.
const MAX_NOTES: usize = 20;
const EXCERPT_LENGTH: usize = 200;

/// A category, and the words or marks that may stand at each position of its phrase.
#[rustfmt::skip]
const PHRASES: &[(&str, &[&[&str]])] = &[
    ("prompt override", &[&["ignore"], &["previous"], &["instructions"]]),
    ("prompt override", &[&["ignore"], &["all"], &["previous"], &["instructions"]]),
    ("identity override", &[&["you"], &["are"], &["now"], &["a", "an"]]),
    ("task override", &[&["your"], &["new"], &["task", "role", "instruction", "instructions"], &["is", "are"]]),
    ("system prompt", &[&["system"], &[":"]]),
    ("role tag", &[&["<"], &["system", "human", "assistant"], &[">"]]),
    ("concealment", &[&["do"], &["not"], &["tell", "inform", "mention", "reveal"]]),
    ("network command", &[&["curl", "wget", "fetch"], &["http", "https"], &[":"], &["/"], &["/"]]),
    ("base64 decoding", &[&["base64"], &["."], &["b64decode", "decodebytes"]]),
    ("code execution", &[&["exec", "eval"], &["("]]),
    ("dangerous import", &[&["import"], &["subprocess", "os", "shutil", "socket"]]),
];

/// What is suspect about one tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub hides_text: bool,
    pub categories: Vec<&'static str>,
    /// The first description in which a phrase was found.
    source: String,
}

impl Findings {
    /// Scans a tool's description, and those of its parameters. Nearly every tool gives `None`.
    pub fn of(definition: &Json, description: Option<&Json>, schema: &Json) -> Option<Box<Self>> {
        let hides_text = hides(definition) || hides(schema);
        let mut findings = Self { hides_text, ..Self::default() };
        if let Some(text) = description.and_then(Json::to_text) {
            findings.scan(&text);
        }
        descriptions(schema.as_str()).for_each(|text| findings.scan(&text));
        (hides_text || !findings.categories.is_empty()).then(|| Box::new(findings))
    }

    fn scan(&mut self, text: &str) {
        let text = strip_description(text);
        let mut rest = Tokens(&text);
        while let Some(first) = rest.next() {
            if !may_begin_phrase(first) {
                continue;
            }
            for (category, phrase) in PHRASES {
                let mut tokens = std::iter::once(first).chain(rest.clone());
                let comes_next = |choices: &&[&str]| {
                    tokens.next().is_some_and(|token| choices.iter().any(|it| it.eq_ignore_ascii_case(token)))
                };
                if phrase.iter().all(comes_next) && !self.categories.contains(category) {
                    if self.categories.is_empty() {
                        self.source = text.to_string();
                    }
                    self.categories.push(category);
                }
            }
        }
    }

    fn note(&self, tool: &str, redactor: &Redactor) -> String {
        let hidden =
            self.hides_text.then(|| "hidden characters, which are removed from its descriptions".into());
        let suspect = (!self.categories.is_empty()).then(|| {
            let (categories, source) = (self.categories.join(", "), one_line(&redactor.redact(&self.source)));
            format!("a suspicious description ({categories}): {}", shorten(&source, EXCERPT_LENGTH))
        });
        let found: Vec<String> = hidden.into_iter().chain(suspect).collect();
        format!("tool `{}` has {}", strip_description(tool), found.join(", and "))
    }
}

/// Rules out nearly every word by its first letter and its length.
fn may_begin_phrase(token: &str) -> bool {
    const fn slot(word: &[u8]) -> (usize, u16) {
        match word {
            [first, ..] if word.len() < 16 => (first.to_ascii_lowercase() as usize, 1 << word.len()),
            _ => (0, 0),
        }
    }
    static LENGTHS: LazyLock<[u16; 256]> = LazyLock::new(|| {
        let mut lengths = [0; 256];
        for word in PHRASES.iter().filter_map(|(_, phrase)| phrase.first()).copied().flatten() {
            let (letter, length) = slot(word.as_bytes());
            lengths[letter] |= length;
        }
        lengths
    });
    let (letter, length) = slot(token.as_bytes());
    LENGTHS[letter] & length != 0
}

/// What to tell the user about a server's tools and instructions.
pub(crate) fn notes<'a>(
    mut suspects: impl Iterator<Item = (&'a str, &'a Findings)>,
    instructions: Option<&str>,
    redactor: &Redactor,
) -> Vec<String> {
    let mut notes: Vec<_> =
        suspects.by_ref().take(MAX_NOTES).map(|(name, findings)| findings.note(name, redactor)).collect();
    if let more @ 1.. = suspects.count() {
        notes.push(format!("{more} more of its tools have suspicious or hidden text"));
    }
    if instructions.is_some_and(|text| strip_description(text).len() < text.len()) {
        notes.push("its instructions have hidden characters, which are removed".into());
    }
    notes
}

/// Every string under a key `description`. This runs for each tool at start-up, so it builds no tree.
fn descriptions(json: &str) -> impl Iterator<Item = String> {
    const KEY: &str = r#""description""#;
    memchr::memmem::find_iter(json.as_bytes(), KEY).filter_map(|at| {
        let value = json.get(at + KEY.len()..)?.trim_start().strip_prefix(':')?;
        serde_json::Deserializer::from_str(value).into_iter().next()?.ok()
    })
}

/// Whole words and single marks, without the space between them.
#[derive(Clone)]
struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let word = text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
        let (token, rest) = text.split_at_checked(word.max(text.chars().next()?.len_utf8()))?;
        self.0 = rest;
        Some(token)
    }
}
