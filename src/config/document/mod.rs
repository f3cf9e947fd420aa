//! YAML or JSON text, read into a tree that keeps each scalar's spelling and each key's position.
//!
//! Serde tells either what kind a scalar is or how it was written, never both, and `3.10` must stay `3.10`
//! in `args`. So the text is read twice: `shape` finds the kinds, and `build` follows them and takes the text.

mod build;
mod node;
mod shape;

use std::cell::Cell;
use std::path::Path;
use std::sync::OnceLock;

use serde::de::DeserializeSeed as _;

use super::error::Problem;
use build::{Build, Syntax};
pub(super) use node::{Field, Kind, Node};
use shape::Survey;

/// The largest config or dotenv file.
pub(super) const MAX_FILE_MIB: usize = 4;

/// Far beyond any real config, since brackets in strings and comments are counted too.
const MAX_OPEN_BRACKETS: usize = 1000;

pub(super) struct Document {
    pub root: Node,
    text: String,
    line_ends: OnceLock<Vec<usize>>,
}

impl Document {
    /// Reads the top-level keys named in `sections`. The values of the others are skipped, and read as null.
    pub fn parse(file: Option<&Path>, bytes: &[u8], sections: &[&str]) -> Result<Self, Problem> {
        if bytes.len() > MAX_FILE_MIB << 20 {
            return Err(Problem::new(
                file,
                format!("the config is larger than the limit of {MAX_FILE_MIB} MiB"),
            ));
        }
        let text = str::from_utf8(bytes).map_err(|error| {
            let breaks = bytes.iter().take(error.valid_up_to()).filter(|&&byte| byte == b'\n').count();
            Problem::new(file, "the text is not UTF-8; save the file in that encoding")
                .on_line(Some(breaks + 1))
        })?;
        let text = text.trim_start_matches('\u{feff}');
        match parse_either(text, sections) {
            Ok(root) => Ok(Self { root, text: text.to_owned(), line_ends: OnceLock::new() }),
            Err(problem) => Err(Problem { file: file.map(Path::to_owned), ..explain(problem, text) }),
        }
    }

    /// The line, counted from 1, of a [`Field::offset`].
    pub fn line_at(&self, offset: usize) -> usize {
        let ends = self.line_ends.get_or_init(|| memchr::memchr_iter(b'\n', self.text.as_bytes()).collect());
        ends.partition_point(|&end| end < offset) + 1
    }
}

/// JSON is nearly a subset of YAML, but a YAML parser refuses its surrogate pairs and some of its tabs.
fn parse_either(text: &str, sections: &[&str]) -> Result<Node, Problem> {
    let Some(inside) = text.trim_start().strip_prefix('{') else { return parse_yaml(text, sections) };
    let is_meant_as_json = inside.trim_start().starts_with(['"', '/']);
    parse_json(text, sections)
        .or_else(|json| parse_yaml(text, sections).map_err(|yaml| if is_meant_as_json { json } else { yaml }))
}

/// Adds the usual causes that a parser's message leaves unnamed. It may notice them only a line later.
fn explain(mut problem: Problem, text: &str) -> Problem {
    let Some(number) = problem.line else { return problem };
    let cause =
        text.lines().take(number).skip(number.saturating_sub(2)).find_map(|line| match line.trim_start() {
            _ if line.contains('\u{a0}') => Some("there is a no-break space here; retype the spaces"),
            _ if line.starts_with('\t') && !text.trim_start().starts_with('{') => {
                Some("indent with spaces, not tabs")
            }
            rest if rest.starts_with("```") => Some("remove the Markdown fence"),
            rest if rest.starts_with("//") || rest.starts_with("/*") => Some("only `#` starts a comment"),
            _ => None,
        });
    if let Some(cause) = cause {
        problem.message = format!("{} ({cause})", problem.message);
    }
    problem
}

pub(super) fn parse_json(text: &str, sections: &[&str]) -> Result<Node, Problem> {
    let read = || {
        let mut first = serde_json::Deserializer::from_str(text);
        let shape = Survey::new(sections, &Cell::new(0)).deserialize(&mut first)?;
        first.end()?;
        Build { shape: &shape, syntax: Syntax::Json, text }
            .deserialize(&mut serde_json::Deserializer::from_str(text))
    };
    read().map_err(|error| Problem::new(None, format!("invalid JSON: {error}")).on_line(Some(error.line())))
}

fn parse_yaml(text: &str, sections: &[&str]) -> Result<Node, Problem> {
    // The parser's time grows with the square of the nesting, and its own limit applies only afterwards.
    if nests_too_deeply(text) {
        return Err(Problem::new(
            None,
            format!("brackets nest deeper than the limit of {MAX_OPEN_BRACKETS}"),
        ));
    }
    let read = || {
        let shape =
            Survey::new(sections, &Cell::new(0)).deserialize(serde_yaml::Deserializer::from_str(text))?;
        Build { shape: &shape, syntax: Syntax::Yaml, text }
            .deserialize(serde_yaml::Deserializer::from_str(text))
    };
    read().map_err(|error| {
        let message = match error.to_string() {
            // Serde would go on to quote the value.
            said if said.contains("invalid value: ") || said.contains("invalid type: ") => {
                "invalid YAML: a value does not fit its tag".into()
            }
            said if said.contains("repetition limit") => {
                "aliases repeat the config's content more than the limit of 100 times".into()
            }
            said if said.contains(shape::TOO_LARGE) => shape::TOO_LARGE.into(),
            said => format!("invalid YAML: {said}"),
        };
        Problem::new(None, message).on_line(error.location().map(|location| location.line()))
    })
}

fn nests_too_deeply(text: &str) -> bool {
    let mut open = 0_usize;
    text.bytes().any(|byte| {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        open > MAX_OPEN_BRACKETS
    })
}
