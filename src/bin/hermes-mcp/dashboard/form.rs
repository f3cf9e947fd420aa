//! A form made from a schema, and the JSON made from that form.

use hermes_mcp::Json;
use hermes_mcp::internal::render::{one_line, printable_json};
use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::visit::Fields;
use crate::exit::Exit;
use crate::support::schema::{choices_of, parameters, typed, types_of};

/// The field for whatever the others cannot say. They are laid over it.
pub const REST: &str = "json";

const MAX_CONTROLS: usize = 200;
const MAX_CHOICES: usize = 500;

/// A schema does not say which strings have several lines. Those whose names end like this often do.
const LONG_TEXTS: [&str; 9] =
    ["body", "code", "content", "contents", "markdown", "message", "prompt", "script", "sql"];

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

pub struct Control {
    pub property: String,
    /// With a prefix, since a field named `action` or `id` would hide that property of its form from our script.
    pub name: String,
    pub description: Option<String>,
    pub is_required: bool,
    pub default: Option<String>,
    pub kind: Kind,
    types: Vec<String>,
}

pub enum Kind {
    Line,
    Lines,
    Number,
    Json,
    /// Each has the text that the form sends for it.
    Choice(Vec<(String, Value)>),
}

impl Control {
    pub fn type_name(&self) -> String {
        if self.types.is_empty() { "any".into() } else { self.types.join(" or ") }
    }

    fn read(&self, text: &str) -> Result<Box<RawValue>, Exit> {
        let types: Vec<_> = self.types.iter().map(String::as_str).collect();
        let value = match &self.kind {
            Kind::Choice(choices) => {
                choices.iter().find(|it| it.0 == text).and_then(|it| to_raw_value(&it.1).ok())
            }
            // A browser sends each line's end as CRLF.
            Kind::Line | Kind::Lines => to_raw_value(&text.replace("\r\n", "\n")).ok(),
            Kind::Number | Kind::Json => typed(text, &types),
        };
        value.ok_or_else(|| {
            Exit::usage(match self.kind {
                Kind::Choice(_) => format!("'{}' must be one of its choices", self.property),
                _ => format!("'{}' must be of type {}", self.property, self.type_name()),
            })
        })
    }
}

pub fn controls(schema: &Json) -> Vec<Control> {
    let schema: Value = schema.deserialize().unwrap_or_default();
    let control = |(name, (property, is_required)): (&String, (&Value, bool))| {
        let types = types_of(property, &schema);
        let mut choices = choices_of(property, &schema);
        let kind = match types.iter().copied().filter(|it| *it != "null").collect::<Vec<_>>()[..] {
            _ if (1..=MAX_CHOICES).contains(&choices.len()) => {
                choices.dedup();
                Kind::Choice(labelled(&choices))
            }
            ["boolean"] => Kind::Choice(labelled(&[&true.into(), &false.into()])),
            ["string"] if LONG_TEXTS.iter().any(|end| name.to_lowercase().ends_with(end)) => Kind::Lines,
            ["string"] => Kind::Line,
            ["integer"] | ["number"] | ["integer", "number"] => Kind::Number,
            _ => Kind::Json,
        };
        Control {
            property: name.clone(),
            name: format!("arg.{}", utf8_percent_encode(name, ESCAPED)),
            description: property["description"].as_str().or(property["title"].as_str()).map(Into::into),
            is_required,
            default: property.get("default").map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into)),
            kind,
            types: types.into_iter().map(Into::into).collect(),
        }
    };
    parameters(&schema).into_iter().take(MAX_CONTROLS).map(control).collect()
}

/// Strings stand for themselves, if all of them come back from a form as they went in. Otherwise they are quoted.
fn labelled(choices: &[&Value]) -> Vec<(String, Value)> {
    let is_plain = |text: &str| !text.is_empty() && one_line(text) == text;
    let are_plain = choices.iter().all(|it| it.as_str().is_some_and(is_plain));
    let label = |value: &Value| match value.as_str() {
        Some(text) if are_plain => text.into(),
        Some(text) => format!("{text:?}"),
        None => printable_json(&value.to_string()),
    };
    choices.iter().map(|&value| (label(value), value.clone())).collect()
}

/// A field that is empty is left out. Numbers stay text, so that none is rounded.
pub fn read(schema: &Json, form: &Fields) -> Result<Json, Exit> {
    let rest = form.get(REST).map(str::trim).filter(|it| !it.is_empty()).unwrap_or("{}");
    let mut object: IndexMap<String, Box<RawValue>> = serde_json::from_str(rest)
        .map_err(|error| Exit::usage(format!("the other arguments are not a JSON object: {error}")))?;
    for control in controls(schema) {
        match form.get(&control.name) {
            Some(text) => drop(object.insert(control.property.clone(), control.read(text)?)),
            None if control.is_required && !object.contains_key(&control.property) => {
                return Err(Exit::usage(format!("'{}' is required", control.property)));
            }
            None => {}
        }
    }
    serde_json::to_string(&object)
        .and_then(|text| Json::parse(&text))
        .map_err(|error| Exit::usage(error.to_string()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fill_in(property: Value, form: &str) -> Result<String, String> {
        let schema =
            json!({"properties": {"x": property}, "required": ["x"], "$defs": {"E": {"enum": ["a", "b"]}}});
        let arguments = read(&schema.into(), &Fields::parse(form.as_bytes()));
        arguments.map(|json| json.to_string()).map_err(|exit| exit.message().into())
    }

    #[test]
    fn each_field_takes_the_type_of_its_property() {
        for (property, form, wanted) in [
            (json!({"type": ["string", "null"]}), "arg.x=null", r#"{"x":"null"}"#),
            (json!({"type": "string"}), "arg.x=a%0D%0Ab", r#"{"x":"a\nb"}"#),
            (json!({"type": "integer"}), "arg.x=1180591620717411303425", r#"{"x":1180591620717411303425}"#),
            (json!({"type": "boolean"}), "arg.x=false", r#"{"x":false}"#),
            (json!({"$ref": "#/$defs/E"}), "arg.x=b", r#"{"x":"b"}"#),
            (json!({"enum": [1, "1"]}), "arg.x=%221%22", r#"{"x":"1"}"#),
            (json!({"anyOf": [{"$ref": "#/$defs/E"}, {"type": "string"}]}), "arg.x=c", r#"{"x":"c"}"#),
            (json!({"type": "array"}), "arg.x=[1]&json={\"x\":2,\"y\":3}", r#"{"x":[1],"y":3}"#),
            (json!({"type": "string"}), "arg.x=&json={\"x\":\"\"}", r#"{"x":""}"#),
            (json!(true), "arg.x=word", r#"{"x":"word"}"#),
        ] {
            assert_eq!(fill_in(property, form), Ok(wanted.into()));
        }
    }

    #[test]
    fn the_parts_of_a_combined_schema_have_fields_too() {
        let part = |name: &str| json!({"properties": {name: {"type": "string"}}, "required": [name]});
        let schema = json!({"properties": {}, "allOf": [part("a")], "anyOf": [part("b")]});
        let fields: Vec<_> =
            controls(&schema.into()).into_iter().map(|it| (it.property, it.is_required)).collect();
        assert_eq!(fields, [("b".into(), false), ("a".into(), true)]);
    }

    #[test]
    fn what_does_not_fit_is_named() {
        assert_eq!(
            fill_in(json!({"type": "integer"}), "arg.x=1.5"),
            Err("'x' must be of type integer".into())
        );
        assert_eq!(fill_in(json!({"enum": ["a"]}), "arg.x=b"), Err("'x' must be one of its choices".into()));
        assert_eq!(fill_in(json!({}), "arg.x="), Err("'x' is required".into()));
    }
}
