//! TOML.

use std::ops::Range;

use serde_json::{Map, Value};
use toml_edit::{Document, DocumentMut, Item, Table, TableLike};

use super::{line_ending, splice};

pub(crate) fn parse(text: &str) -> Result<Value, String> {
    let document = Document::parse(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("{} on line {}", error.message().trim_end(), before.matches('\n').count() + 1)
    })?;
    Ok(from_table(document.as_table()))
}

pub(crate) fn change(text: &str, path: &[&str], new: Option<&Value>) -> Option<String> {
    let (last, above) = path.split_last()?;
    let cut = if new.is_none() { without_lines_of(text, path) } else { None };
    let mut document: DocumentMut = cut.as_deref().unwrap_or(text).parse().ok()?;
    let mut parent: &mut dyn TableLike = document.as_table_mut();
    for key in above {
        let item = parent.entry(key).or_insert(Item::Table(Table::new()));
        if let Item::Table(table) = item
            && table.is_empty()
            && !has_comment(table)
        {
            // A table needs a header of its own only while it is empty.
            table.set_implicit(new.is_some());
        }
        parent = item.as_table_like_mut()?;
    }
    match (new, parent.get_mut(last)) {
        (None, _) => _ = parent.remove(last),
        // Only a list with a line for each item can hold comments.
        (Some(Value::Array(new)), Some(Item::Value(toml_edit::Value::Array(list))))
            if list.iter().any(starts_line) =>
        {
            let (gone, added) = splice(&list.iter().map(from_value).collect::<Vec<_>>(), new);
            gone.clone().for_each(|_| _ = list.remove(gone.start));
            for (at, item) in (gone.start..).zip(added) {
                list.insert_formatted(at, to_value(item)?.decorated("\n  ", ""));
            }
        }
        (Some(new), Some(Item::Value(old))) => {
            let decor = old.decor().clone();
            *old = to_value(new)?;
            *old.decor_mut() = decor;
        }
        (Some(new), _) => {
            let item = match to_value(new)? {
                toml_edit::Value::InlineTable(fields) if path.len() <= 2 => Item::Table(fields.into_table()),
                value => Item::Value(value),
            };
            parent.insert(last, item);
        }
    }
    Some(document.to_string().replace("\r\n", "\n").replace('\n', line_ending(text)))
}

fn starts_line(item: &toml_edit::Value) -> bool {
    item.decor().prefix().and_then(|before| before.as_str()).is_some_and(|before| before.contains('\n'))
}

fn has_comment(table: &Table) -> bool {
    let around = [table.decor().prefix(), table.decor().suffix()];
    around.into_iter().flatten().filter_map(|text| text.as_str()).any(|text| text.contains('#'))
}

/// Removing a table from the document would take along every comment above it, the file's heading included.
fn without_lines_of(text: &str, path: &[&str]) -> Option<String> {
    let document = Document::parse(text).ok()?;
    let item = path.iter().try_fold(document.as_item(), |item, key| item.as_table()?.get(key))?;
    let mut spans = Vec::new();
    collect_spans(item, &mut spans);
    let mut start = 0;
    let is_kept = |line: &&str| {
        let end = start + line.len();
        let is_touched = spans.iter().any(|span| span.start < end && start < span.end);
        start = end;
        !is_touched
    };
    Some(text.split_inclusive('\n').filter(is_kept).collect())
}

fn collect_spans(item: &Item, spans: &mut Vec<Range<usize>>) {
    match item {
        Item::Table(table) => {
            let header = table.span().filter(|_| !table.is_implicit() && !table.is_dotted());
            spans.extend(header.map(|span| span.start..span.start + 1));
            table.iter().for_each(|(_, inner)| collect_spans(inner, spans));
        }
        other => spans.extend(other.span()),
    }
}

fn from_table(table: &dyn TableLike) -> Value {
    let from_item = |item: &Item| match item {
        Item::None => Value::Null,
        Item::Value(value) => from_value(value),
        Item::Table(table) => from_table(table),
        Item::ArrayOfTables(tables) => tables.iter().map(|table| from_table(table)).collect(),
    };
    table.iter().map(|(key, item)| (key.to_owned(), from_item(item))).collect::<Map<_, _>>().into()
}

fn from_value(value: &toml_edit::Value) -> Value {
    match value {
        toml_edit::Value::String(text) => text.value().as_str().into(),
        toml_edit::Value::Integer(number) => (*number.value()).into(),
        toml_edit::Value::Float(number) => (*number.value()).into(),
        toml_edit::Value::Boolean(flag) => (*flag.value()).into(),
        toml_edit::Value::Datetime(moment) => moment.value().to_string().into(),
        toml_edit::Value::Array(items) => items.iter().map(from_value).collect(),
        toml_edit::Value::InlineTable(table) => from_table(table),
    }
}

/// TOML has no null.
fn to_value(value: &Value) -> Option<toml_edit::Value> {
    match value {
        Value::Null => None,
        Value::Bool(flag) => Some((*flag).into()),
        Value::Number(number) => number.as_i64().map(Into::into).or_else(|| number.as_f64().map(Into::into)),
        Value::String(text) => Some(text.into()),
        Value::Array(items) => items.iter().map(to_value).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| Some((key, to_value(value)?))).collect(),
    }
}
