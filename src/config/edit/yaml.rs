//! YAML, changed by splicing its text, so that every other byte stays.

use std::ops::Range;

use serde_json::{Map, Value};

use super::outline::{KeySpan, Mapping, block_items};
use super::{emit, line_ending, nested};
use crate::config::document::Document;

pub(crate) const USUAL_STEP: usize = 2;

pub(crate) fn parse(text: &str) -> Result<Value, String> {
    // The loader's limits protect the parser, and its messages name the usual causes.
    Document::parse(None, text.as_bytes(), &[]).map_err(|problem| problem.to_string())?;
    serde_yaml::from_str(text).map(to_json).map_err(|error| {
        let is_repeated = error.to_string().contains("duplicate entry");
        let what = if is_repeated { "a key is given twice in the mapping" } else { "invalid YAML" };
        error.location().map_or(what.into(), |at| format!("{what} at line {}", at.line()))
    })
}

fn to_json(value: serde_yaml::Value) -> Value {
    use serde_yaml::Value as Yaml;
    match value {
        Yaml::Tagged(tagged) => to_json(tagged.value),
        Yaml::Sequence(items) => items.into_iter().map(to_json).collect(),
        Yaml::Mapping(written) => {
            let name = |key| match to_json(key) {
                Value::String(name) => name,
                other => other.to_string(),
            };
            let mut fields: Map<_, _> =
                written.into_iter().map(|(key, it)| (name(key), to_json(it))).collect();
            let bases = match fields.shift_remove("<<") {
                Some(Value::Array(several)) => several,
                one => Vec::from_iter(one),
            };
            for (key, value) in bases.iter().filter_map(Value::as_object).flatten() {
                fields.entry(key).or_insert_with(|| value.clone());
            }
            fields.into()
        }
        scalar => serde_json::to_value(scalar).unwrap_or_default(),
    }
}

/// Sets the key at `path`, or removes it. The caller checks the result.
pub(crate) fn change(text: &str, path: &[&str], value: Option<&Value>) -> Option<String> {
    let Some(root) = Mapping::root(text) else {
        let (key, rest) = path.split_first()?;
        let page = Page { text, step: USUAL_STEP };
        let entry = emit::entry(key, &nested(rest, value?), 0, USUAL_STEP);
        let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        return page.splice(text.len()..text.len(), &format!("{gap}{entry}\n"));
    };
    Page::of(text, &root).change(&root, path, value)
}

/// Adds new keys to a mapping at the top, which has some already. The caller checks the result.
pub(crate) fn extend(text: &str, mapping: &str, new: &Map<String, Value>) -> Option<String> {
    let root = Mapping::root(text)?;
    let inner = root.entries.iter().find(|entry| entry.key == mapping)?.mapping()?;
    Page::of(text, &root).append(&inner, new.iter().map(|(key, value)| (key.as_str(), value)))
}

struct Page<'a> {
    text: &'a str,
    /// How far the file indents each level.
    step: usize,
}

impl<'a> Page<'a> {
    fn of(text: &'a str, root: &Mapping) -> Self {
        let page = Self { text, step: USUAL_STEP };
        let first_nested = |entry: &KeySpan| {
            let inner = entry.mapping().filter(|inner| inner.brace.is_none())?;
            page.column(inner.entries.first()?.start).checked_sub(page.column(entry.start))
        };
        Self { text, step: root.entries.iter().find_map(first_nested).unwrap_or(USUAL_STEP) }
    }

    fn change(&self, mapping: &Mapping, path: &[&str], value: Option<&Value>) -> Option<String> {
        let (key, rest) = path.split_first()?;
        let Some(entry) = mapping.entries.iter().find(|entry| entry.key == *key) else {
            return self.append(mapping, [(*key, &nested(rest, value?))].into_iter());
        };
        match (rest, entry.mapping().filter(|inner| !inner.entries.is_empty()), value) {
            ([], _, None) => self.remove(mapping, entry),
            ([], _, Some(Value::Array(new))) if let Some(text) = self.change_items(entry, new) => Some(text),
            ([name, rest @ ..], None, _) if let Some(item) = entry.item(name) => {
                self.change(&item, rest, value)
            }
            // A block mapping without entries would read as null.
            ([last], Some(Mapping { brace: None, entries }), None) if matches!(&entries[..], [only] if only.key == *last) =>
            {
                let emptied = self.remove_lines(entries.first()?)?;
                Page { text: &emptied, ..*self }.splice(entry.value_start..entry.value_start, " {}")
            }
            ([_, ..], Some(inner), _) => self.change(&inner, rest, value),
            ([key, rest @ ..], None, Some(value)) if let Some(alias) = entry.alias() => {
                let extended = format!(" {{<<: {alias}, {}}}", emit::flow_entry(key, &nested(rest, value)));
                self.splice(entry.value_start..entry.end, &extended)
            }
            _ => self.replace(mapping, entry, &nested(rest, value?)),
        }
    }

    fn append<'v>(
        &self,
        mapping: &Mapping,
        new: impl Iterator<Item = (&'v str, &'v Value)>,
    ) -> Option<String> {
        let (at, addition): (_, String) = match (mapping.brace, mapping.entries.last()) {
            (Some(brace), None) => {
                (brace, new.map(|(key, value)| emit::flow_entry(key, value)).collect::<Vec<_>>().join(", "))
            }
            (Some(_), Some(last)) => {
                (last.end, new.map(|(key, value)| format!(", {}", emit::flow_entry(key, value))).collect())
            }
            (None, last) => {
                let indent = self.column(last?.start);
                let entry = |(key, value)| {
                    format!("\n{}{}", " ".repeat(indent), emit::entry(key, value, indent, self.step))
                };
                (self.end_of_block(last?), new.map(entry).collect())
            }
        };
        self.splice(at..at, &addition)
    }

    /// For a list with a dash for each item: those that stay keep their lines, and new ones follow them.
    /// `None` for any other value, or if none stays.
    fn change_items(&self, entry: &KeySpan, new: &[Value]) -> Option<String> {
        let lines = self.line_end(entry.start)..self.line_end(entry.end);
        let (indent, items) = block_items(self.text, lines.clone())?;
        let old = serde_yaml::from_str(self.text.get(lines.clone())?).map(to_json).ok()?;
        let old = old.as_array().filter(|old| old.len() == items.len())?;
        let (mut added, mut text, mut copied_to) = (new, String::new(), 0);
        for (item, value) in items.iter().zip(old) {
            match added.split_first() {
                Some((next, rest)) if next == value => added = rest,
                _ => {
                    text += self.text.get(copied_to..item.start)?;
                    copied_to = item.end;
                }
            }
        }
        text += self.text.get(copied_to..lines.end)?;
        text += &emit::items(added, indent).replace('\n', line_ending(self.text));
        (added.len() < new.len()).then_some(text + self.text.get(lines.end..)?)
    }

    /// Comments inside the old value move to the lines under the key.
    fn replace(&self, mapping: &Mapping, entry: &KeySpan, value: &Value) -> Option<String> {
        let indent = self.column(entry.start);
        let margin = format!("\n{}", " ".repeat(indent + self.step));
        let mut comments = String::new();
        for comment in &entry.comments {
            let is_beside_key = comment.start < self.line_end(entry.start);
            comments += if is_beside_key { " " } else { &margin };
            comments += self.text.get(comment.clone())?.trim_end();
        }
        if mapping.brace.is_some() {
            let resume = if comments.is_empty() { "" } else { &margin };
            let new = format!(" {}{comments}{resume}", emit::flow(value));
            return self.splice(entry.value_start..entry.end, &new);
        }
        let line_end = self.line_end(entry.end);
        let remark = self.text.get(entry.end..line_end)?;
        if line_end == self.line_end(entry.start) {
            comments += remark;
        } else if !remark.trim().is_empty() {
            comments += &(margin + remark.trim());
        }
        let (beside, below) = emit::block(value, indent, self.step);
        self.splice(entry.value_start..line_end, &format!("{beside}{comments}{below}"))
    }

    fn remove(&self, mapping: &Mapping, entry: &KeySpan) -> Option<String> {
        if mapping.brace.is_none() {
            return self.remove_lines(entry);
        }
        let earlier = mapping.entries.iter().rfind(|other| other.start < entry.start);
        match (entry.comma, earlier.and_then(|earlier| earlier.comma)) {
            (Some(comma), _) => {
                let next = self.text.len() - self.text.get(comma + 1..)?.trim_start_matches(' ').len();
                let has_comment = self.text.get(next..)?.starts_with('#');
                self.splice(entry.start..next, if has_comment { " " } else { "" })
            }
            (None, Some(comma)) if self.text.get(comma + 1..entry.start)?.trim().is_empty() => {
                self.splice(comma..entry.end, "")
            }
            (None, _) => self.splice(entry.start..entry.end, ""),
        }
    }

    fn remove_lines(&self, entry: &KeySpan) -> Option<String> {
        let (start, end) = (entry.start - self.column(entry.start), self.line_end(entry.end));
        match self.text.get(end..)?.find('\n') {
            Some(newline) => self.splice(start..end + newline + 1, ""),
            // The file ends without a line break, and goes on doing so.
            None => self.splice(self.line_end(self.text.get(..start)?.trim_end().len()).min(start)..end, ""),
        }
    }

    /// The end of the entry's last line, or of the comments below it that are indented under its key.
    fn end_of_block(&self, entry: &KeySpan) -> usize {
        let mut end = self.line_end(entry.end);
        let mut lines = self.text.get(end..).unwrap_or_default().split_inclusive('\n');
        let mut start = end + lines.next().map_or(0, str::len);
        for line in lines {
            if line.find('#').is_none_or(|at| at <= self.column(entry.start)) || !line.trim().starts_with('#')
            {
                break;
            }
            end = self.line_end(start);
            start += line.len();
        }
        end
    }

    fn column(&self, offset: usize) -> usize {
        self.text.get(..offset).and_then(|head| head.rsplit('\n').next()).map_or(0, str::len)
    }

    fn line_end(&self, offset: usize) -> usize {
        let length = self.text.get(offset..).and_then(|tail| tail.find(['\r', '\n']));
        length.map_or(self.text.len(), |length| offset + length)
    }

    fn splice(&self, old: Range<usize>, new: &str) -> Option<String> {
        let new = new.replace('\n', line_ending(self.text));
        Some([self.text.get(..old.start)?, &new, self.text.get(old.end..)?].concat())
    }
}
