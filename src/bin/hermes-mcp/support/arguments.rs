//! A tool's arguments from the command line, typed by its schema.

use hermes_mcp::Json;
use hermes_mcp::internal::catalog::Renames;
use hermes_mcp::internal::util::suggest;
use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::exit::Exit;
use crate::support::schema::{typed, types_of};
use crate::terminal::output;

/// What the user typed, before the schema is known. Values stay text, so that no number is rounded.
pub struct Given<'a> {
    object: IndexMap<String, Box<RawValue>>,
    pairs: Vec<(&'a str, &'a str)>,
}

impl<'a> Given<'a> {
    pub fn parse(json: Option<&str>, pairs: &'a [String]) -> Result<Self, Exit> {
        let object = serde_json::from_str(json.unwrap_or("{}"))
            .map_err(|error| Exit::usage(format!("--args is not a JSON object: {error}")))?;
        let split = |pair: &'a String| {
            let split = pair.split_once('=').filter(|(key, _)| !key.is_empty());
            split.ok_or_else(|| Exit::usage(format!("'{pair}' is not of the form KEY=VALUE")))
        };
        Ok(Self { object, pairs: pairs.iter().map(split).collect::<Result<_, _>>()? })
    }

    /// Warns of each parameter that the tool requires, and that is not given.
    pub fn warn_of_missing(&self, schema: &Json) {
        let (renames, schema) = (Renames::of(schema), schema.deserialize::<Value>().unwrap_or_default());
        let keys = || self.object.keys().map(String::as_str).chain(self.pairs.iter().map(|(key, _)| *key));
        let is_given = |name: &str| keys().any(|key| key == name || renames.original(key) == Some(name));
        let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
        for name in required.filter_map(Value::as_str).filter(|name| !is_given(name)) {
            output::warn(&format!("the tool requires '{name}'; give it as {name}=VALUE"));
        }
    }

    pub fn typed_by(&self, schema: &Json) -> Result<Json, Exit> {
        let renames = Renames::of(schema);
        let schema: Value = schema.deserialize().unwrap_or_default();
        let properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        let mut object = self.object.clone();
        for &(key, text) in &self.pairs {
            let key = renames.original(key).filter(|name| properties.contains_key(*name)).unwrap_or(key);
            let types = properties.get(key).map(|property| types_of(property, &schema));
            if let (None, Some(near)) = (&types, suggest(key, properties.keys().map(String::as_str))) {
                output::warn(&format!("the tool has no parameter '{key}'; did you mean '{near}'?"));
            }
            let types = types.unwrap_or_default();
            let value = typed(text, &types).ok_or_else(|| {
                Exit::usage(format!("'{key}' must be of type {}, and '{text}' is not", types.join(" or ")))
            })?;
            object.insert(key.to_owned(), value);
        }
        serde_json::to_string(&object)
            .and_then(|text| Json::parse(&text))
            .map_err(|error| Exit::usage(error.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn type_pair(property: Value, text: &str) -> Option<String> {
        let schema = json!({"properties": {"x": property}, "$defs": {"N": {"type": "integer"}, "Loop": {"$ref": "#/$defs/Loop"}}});
        let pairs = [format!("x={text}")];
        Given::parse(None, &pairs).unwrap().typed_by(&schema.into()).ok().map(|json| json.to_string())
    }

    #[test]
    fn a_value_takes_the_type_that_its_schema_gives() {
        for (property, text, wanted) in [
            (json!({"type": "string"}), "007", r#""007""#),
            (json!({"type": "string"}), "true", r#""true""#),
            (json!({"type": "integer"}), "1180591620717411303425", "1180591620717411303425"),
            (json!({"anyOf": [{"$ref": "#/$defs/N"}, {"type": "null"}]}), "3", "3"),
            (json!({"type": ["array", "string"]}), "[1]", "[1]"),
            (json!({"enum": ["1", "2"]}), "1", r#""1""#),
            (json!({"$ref": "#/$defs/Loop"}), "a=b", r#""a=b""#),
        ] {
            assert_eq!(type_pair(property, text), Some(format!(r#"{{"x":{wanted}}}"#)));
        }
    }

    #[test]
    fn a_value_of_another_type_is_refused() {
        assert_eq!(type_pair(json!({"type": "integer"}), "2.5"), None);
        assert_eq!(type_pair(json!({"type": "boolean"}), "maybe"), None);
    }
}
