//! The flat forms of elicitation: what each field is, and whether a value fits it.

use serde_json::{Map, Value};

use crate::protocol::json::Json;
use crate::render::invisible;
use crate::render::text::{printable, shorten};

/// One value that a [`Prompt`](crate::Prompt) asks for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// Its key in the answer.
    pub name: String,
    /// What to call it: its title, or else its name.
    pub label: String,
    /// Its JSON type: `string`, `number`, `integer`, `boolean`, or `array` for several choices.
    pub kind: String,
    /// What it is for.
    pub description: Option<String>,
    /// Whether the form cannot be sent without it.
    pub is_required: bool,
    /// The value that is sent if none is given.
    pub default: Option<Value>,
    /// The values that it may take. Empty if any of its type will do.
    pub choices: Vec<Value>,
    schema: Value,
}

impl Field {
    /// Reads what a person typed. Several choices are separated by commas. The error says what is wanted.
    pub fn parse(&self, text: &str) -> Result<Value, String> {
        let value = match (self.kind.as_str(), text.trim().to_lowercase().as_str()) {
            ("boolean", "y" | "yes" | "true") => true.into(),
            ("boolean", "n" | "no" | "false") => false.into(),
            ("number" | "integer", number) => serde_json::from_str(number).unwrap_or_else(|_| text.into()),
            ("array", _) => text.split(',').map(str::trim).filter(|choice| !choice.is_empty()).collect(),
            _ => text.into(),
        };
        self.check(&value).map(|()| value)
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        let (size, [least, most], unit) = match (self.kind.as_str(), value) {
            ("boolean", Value::Bool(_)) => return Ok(()),
            ("string", Value::String(text)) => {
                (text.chars().count() as f64, ["minLength", "maxLength"], " characters")
            }
            ("array", Value::Array(items)) => (items.len() as f64, ["minItems", "maxItems"], " choices"),
            ("number" | "integer", Value::Number(number)) => {
                (number.as_f64().unwrap_or_default(), ["minimum", "maximum"], "")
            }
            (kind, _) => return Err(format!("`{}` must be of type {kind}", self.label)),
        };
        let given = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let bound = |key| self.schema.get(key).and_then(Value::as_f64);
        let wanted = match (bound(least), bound(most)) {
            _ if self.kind == "integer" && size.fract() != 0.0 => "a whole number".to_owned(),
            _ if !self.choices.is_empty() && !given.iter().all(|it| self.choices.contains(it)) => {
                format!("among {}", showable(&Value::from(self.choices.clone()).to_string()))
            }
            (Some(least), _) if size < least => format!("at least {least}{unit}"),
            (_, Some(most)) if size > most => format!("at most {most}{unit}"),
            _ => return Ok(()),
        };
        Err(format!("`{}` must be {wanted}", self.label))
    }
}

pub(crate) fn fields(schema: &Json) -> Vec<Field> {
    let schema: Value = schema.deserialize().unwrap_or_default();
    let required = schema.get("required").and_then(Value::as_array);
    let field = |(name, property): (&String, &Value)| {
        let text = |key| property.get(key).and_then(Value::as_str).map(showable);
        Field {
            name: name.clone(),
            label: text("title").unwrap_or_else(|| showable(name)),
            kind: text("type").unwrap_or_else(|| "string".into()),
            description: text("description"),
            is_required: required.is_some_and(|required| required.iter().any(|it| it == name)),
            default: property.get("default").filter(|default| !default.is_null()).cloned(),
            choices: choices(property.get("items").unwrap_or(property)),
            schema: property.clone(),
        }
    };
    schema.get("properties").and_then(Value::as_object).into_iter().flatten().map(field).collect()
}

fn choices(schema: &Value) -> Vec<Value> {
    let list = |key| schema.get(key).and_then(Value::as_array).into_iter().flatten();
    let titled = list("oneOf").chain(list("anyOf")).filter_map(|branch| branch.get("const"));
    list("enum").chain(titled).cloned().collect()
}

/// The content to send: the given values with defaults for the rest, and nothing that was not asked for.
pub(crate) fn complete(
    fields: &[Field],
    mut values: Map<String, Value>,
) -> Result<Map<String, Value>, String> {
    let mut content = Map::new();
    for field in fields {
        let given = values.remove(&field.name).filter(|value| !value.is_null());
        given.iter().try_for_each(|value| field.check(value))?;
        match given.or_else(|| field.default.clone()) {
            Some(value) => drop(content.insert(field.name.clone(), value)),
            None if field.is_required => return Err(format!("`{}` is required", field.label)),
            None => {}
        }
    }
    Ok(content)
}

/// What a plain yes means for this form, if it is enough.
pub(crate) fn agreed(fields: &[Field]) -> Option<Map<String, Value>> {
    let required: Vec<_> = fields.iter().filter(|field| field.is_required).collect();
    let values = match required[..] {
        [only] if only.kind == "boolean" => Map::from_iter([(only.name.clone(), true.into())]),
        _ => Map::new(),
    };
    complete(fields, values).ok()
}

pub(super) fn showable(text: &str) -> String {
    shorten(&printable(&invisible::strip(text)), 8000).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn form(properties: Value, required: &[&str]) -> Vec<Field> {
        fields(&json!({"properties": properties, "required": required}).into())
    }

    #[test]
    fn typed_text_becomes_a_value_that_fits_or_a_reason() {
        let colours = json!({"type": "array", "items": {"anyOf": [{"const": "red"}, {"const": "blue"}]}, "maxItems": 1});
        for (property, text, wanted) in [
            (json!({"type": "boolean"}), "Yes", Ok(json!(true))),
            (json!({"type": "string"}), "007", Ok(json!("007"))),
            (json!({"type": "integer", "minimum": 1}), "3", Ok(json!(3))),
            (json!({"type": "integer"}), "2.5", Err("`x` must be a whole number")),
            (json!({"type": "number", "minimum": 1}), "0", Err("`x` must be at least 1")),
            (json!({"type": "number"}), "many", Err("`x` must be of type number")),
            (json!({"enum": ["a"]}), "b", Err(r#"`x` must be among ["a"]"#)),
            (colours.clone(), "red", Ok(json!(["red"]))),
            (colours, "red, blue", Err("`x` must be at most 1 choices")),
        ] {
            assert_eq!(form(json!({"x": property}), &[])[0].parse(text), wanted.map_err(String::from));
        }
    }

    #[test]
    fn defaults_are_filled_in_and_strangers_left_out() {
        let fields = form(json!({"a": {"type": "integer", "default": 3}, "b": {"type": "string"}}), &["b"]);
        let values = |values: Value| values.as_object().unwrap().clone();
        assert_eq!(
            complete(&fields, values(json!({"b": "x", "c": 1}))),
            Ok(values(json!({"a": 3, "b": "x"})))
        );
        assert_eq!(complete(&fields, Map::new()), Err("`b` is required".into()));
    }

    #[test]
    fn a_plain_yes_serves_only_a_form_that_needs_no_more() {
        let properties = json!({"sure": {"type": "boolean"}, "city": {"type": "string"}});
        let agree = |required| agreed(&form(properties.clone(), required)).map(Value::from);
        assert_eq!(agree(&[]), Some(json!({})));
        assert_eq!(agree(&["sure"]), Some(json!({"sure": true})));
        assert_eq!(agree(&["city"]), None);
    }
}
