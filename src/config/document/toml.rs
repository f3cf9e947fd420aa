//! TOML, which Codex uses.

use toml_edit::{Document, Item, TableLike, Value};

use super::{Field, Kind, Node};
use crate::config::error::Problem;

pub(crate) fn parse(text: &str) -> Result<Node, Problem> {
    match Document::parse(text) {
        Ok(document) => Ok(table(document.as_table(), text)),
        // The error's own display would quote the line, and any secret on it.
        Err(error) => {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
            let message = format!("invalid TOML: {} at column {column}", error.message().trim_end());
            Err(Problem::new(None, message).on_line(Some(before.matches('\n').count() + 1)))
        }
    }
}

fn table(fields: &dyn TableLike, text: &str) -> Node {
    let field = |(key, item): (&str, &Item)| Field {
        key: key.into(),
        offset: fields.key(key).and_then(|key| key.span()).map(|span| span.start),
        value: match item {
            Item::None => Node::NULL,
            Item::Value(inner) => value(inner, text),
            Item::Table(inner) => table(inner, text),
            Item::ArrayOfTables(several) => Node::List(several.iter().map(|one| table(one, text)).collect()),
        },
    };
    Node::Map(fields.iter().map(field).collect())
}

fn value(item: &Value, text: &str) -> Node {
    let written = || item.span().and_then(|span| text.get(span)).unwrap_or_default();
    match item {
        Value::String(string) => Node::text(string.value()),
        Value::Integer(number) => Node::Scalar(Kind::Number, number.value().to_string()),
        Value::Float(_) => Node::Scalar(Kind::Number, written().replace('_', "")),
        Value::Boolean(flag) => Node::flag(*flag.value()),
        Value::Datetime(_) => Node::text(written()),
        Value::Array(items) => Node::List(items.iter().map(|item| value(item, text)).collect()),
        Value::InlineTable(fields) => table(fields, text),
    }
}
