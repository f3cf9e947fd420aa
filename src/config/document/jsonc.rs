//! JSON with comments and trailing commas, as editors keep their settings.

use std::borrow::Cow;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged as _;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::{Field, Kind, Node};
use crate::config::error::Problem;

/// The file's own client would refuse any further liberty, so it is a mistake worth reporting.
const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// An unassigned character, as long as `\u`, so that nothing in the text moves.
pub(crate) const HIDDEN_ESCAPE: &str = "\u{7fb}";

pub(crate) fn parse(text: &str) -> Result<Node, Problem> {
    match parse_to_ast(&hide_half_characters(text), &CollectOptions::default(), &OPTIONS) {
        Ok(parsed) => Ok(parsed.value.map_or(Node::NULL, node)),
        Err(error) => {
            let message = format!("invalid JSON: {} at column {}", error.kind(), error.column_display());
            Err(Problem::new(None, message).on_line(Some(error.line_display())))
        }
    }
}

/// JavaScript can cut a string in the middle of a character, and Claude Code saves such strings. The parser
/// would refuse the whole file for one, so its `\u` becomes [`HIDDEN_ESCAPE`].
pub(crate) fn hide_half_characters(text: &str) -> Cow<'_, str> {
    if !(text.contains(r"\ud") || text.contains(r"\uD")) || text.contains(HIDDEN_ESCAPE) {
        return text.into();
    }
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix(r"\u")?.get(..4)?, 16).ok();
    let (mut hidden, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, escape)) = rest.find('\\').map(|at| rest.split_at(at)) {
        let (length, replacement) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
            (Some(0xD800..=0xDFFF), _) => (2, Some(HIDDEN_ESCAPE)),
            _ if escape.starts_with(r"\\") => (2, None),
            _ => (1, None),
        };
        let (written, after) = escape.split_at(length);
        hidden.extend([before, replacement.unwrap_or(written)]);
        rest = after;
    }
    (hidden + rest).into()
}

fn node(value: Value<'_>) -> Node {
    match value {
        Value::StringLit(text) => Node::text(text.value),
        Value::NumberLit(number) => Node::Scalar(Kind::Number, number.value.into()),
        Value::BooleanLit(flag) => Node::flag(flag.value),
        Value::NullKeyword(_) => Node::Scalar(Kind::Null, "null".into()),
        Value::Array(list) => Node::List(list.elements.into_iter().map(node).collect()),
        Value::Object(object) => {
            let fields = object.properties.into_iter().map(|property| Field {
                offset: Some(property.name.start()),
                key: property.name.into_string(),
                value: node(property.value),
            });
            Node::mapping(fields.collect())
        }
    }
}
