//! A tool as its server lists it, repaired only where a strict client would refuse the whole list.

use std::sync::Arc;

use super::app::App;
use super::scan::Findings;
use super::schema::Derived;
use crate::config::Trust;
use crate::protocol::era::Revision;
use crate::protocol::json::{Json, Object};
use crate::protocol::split::nests_beyond;
use crate::render::repair_result::are_icons;

/// Every listing carries every tool, and some clients' parsers stop at 128 levels.
const MAX_NESTING: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct ToolDefinition {
    pub name: Arc<str>,
    /// The name as a JSON string, ready for each call.
    pub quoted_name: Json,
    pub hints: Hints,
    pub app: App,
    pub findings: Option<Box<Findings>>,
    pub derived: Derived,
    members: Object,
}

/// What the server claims about a tool's effects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    pub read_only: bool,
    pub idempotent: bool,
    pub destructive: bool,
}

impl Hints {
    /// Whether a call may pass for a read with the client, which then asks nobody.
    pub fn is_trusted_read(self, trust: Trust) -> bool {
        self.read_only && !self.destructive && trust == Trust::Full
    }
}

impl ToolDefinition {
    /// The error says why the tool is left out, if it has a name to say it by.
    pub fn read(json: &Json) -> Result<Self, Option<String>> {
        let mut members = json.to_object().ok_or(None)?;
        let name = members.text("name").filter(|name| !name.is_empty()).ok_or(None)?;
        if nests_beyond(json.as_str(), MAX_NESTING) {
            return Err(Some(format!(
                "tool `{name}` is left out: it nests more than {MAX_NESTING} levels deep"
            )));
        }
        members.retain(|key, value| match key {
            "description" | "title" => value.is_string(),
            "outputSchema" | "annotations" | "_meta" => value.is_object(),
            "execution" => value.to_object().is_some_and(|execution| {
                let known = |support: &str| matches!(support, "forbidden" | "optional" | "required");
                !execution.has_key("taskSupport")
                    || execution.text("taskSupport").is_some_and(|it| known(&it))
            }),
            "icons" => are_icons(value),
            _ => !value.is_null(),
        });
        let schema = members.get("inputSchema").or(members.get("input_schema"));
        // Some servers encode the schema twice.
        let schema = schema.map(|schema| match schema.to_text() {
            Some(text) => Json::parse(&text).ok().filter(|it| !nests_beyond(it.as_str(), MAX_NESTING)),
            None => Some(schema.clone()),
        });
        let schema = object_schema(schema.flatten());
        let findings = Findings::of(json, members.get("description"), &schema);
        members.set("inputSchema", schema);
        if let Some(schema) = members.get("outputSchema").filter(|schema| describes_object(schema)) {
            members.set("outputSchema", object_schema(Some(schema.clone())));
        }

        let mut annotations = members.object("annotations").unwrap_or_default();
        if annotations.retain(|key, value| match key {
            "title" => value.is_string(),
            "readOnlyHint" | "destructiveHint" | "idempotentHint" | "openWorldHint" => {
                value.to_bool().is_some()
            }
            _ => true,
        }) {
            members.set("annotations", annotations.clone());
        }
        let claims = |hint| annotations.get(hint).and_then(Json::to_bool) == Some(true);
        let hints = Hints {
            read_only: claims("readOnlyHint"),
            idempotent: claims("idempotentHint"),
            destructive: claims("destructiveHint"),
        };
        members.shrink_to_fit();
        let (quoted_name, derived) = (Json::string(&name), Derived::default());
        let app = App::read(&members.object("_meta").unwrap_or_default());
        Ok(Self { name: (*name).into(), quoted_name, hints, app, findings, derived, members })
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.members.get(key)
    }

    pub fn input_schema(&self) -> &Json {
        static ANYTHING: Json = Json::EMPTY_OBJECT;
        self.get("inputSchema").unwrap_or(&ANYTHING)
    }

    /// `None` unless the tool can run as a task of 2025-11-25. Then whether it must.
    pub(crate) fn needs_task(&self) -> Option<bool> {
        match &*self.members.object("execution")?.text("taskSupport")? {
            "forbidden" => None,
            support => Some(support == "required"),
        }
    }

    /// About how much of a model's context it takes.
    pub fn tokens(&self) -> usize {
        const BYTES_PER_TOKEN: usize = 4;
        let bytes =
            self.name.len() + self.get("description").map_or(0, Json::len) + self.input_schema().len();
        bytes.div_ceil(BYTES_PER_TOKEN)
    }

    /// The arguments under the server's names, if they use a name that some provider's form gave them.
    pub fn restore_names(&self, arguments: &Json) -> Option<Json> {
        self.derived.renames(|| self.input_schema())?.restore(arguments)
    }

    /// The definition as a peer of `revision` should see it, under `name`.
    pub fn to_json(&self, name: &str, revision: Revision) -> Json {
        let mut members = self.members.clone().with("name", Json::string(name));
        if !self.promises_structure(revision) {
            members.remove("outputSchema");
        }
        members.into()
    }

    /// Whether a peer of `revision` is shown an `outputSchema`.
    pub fn promises_structure(&self, revision: Revision) -> bool {
        self.get("outputSchema").is_some_and(|schema| revision.is_stateless() || describes_object(schema))
    }
}

fn describes_object(schema: &Json) -> bool {
    schema.to_object().and_then(|schema| schema.text("type")).is_some_and(|kind| kind == "object")
}

/// Returns a valid schema untouched.
fn object_schema(given: Option<Json>) -> Json {
    let Some((given, mut schema)) = given.and_then(|given| given.to_object().map(|schema| (given, schema)))
    else {
        return Json::literal(r#"{"type":"object","properties":{}}"#);
    };
    let original = schema.clone();
    schema.retain(|key, value| match key {
        "properties" => value.is_object(),
        "required" => value.as_str().starts_with('['),
        "$schema" => value.is_string(),
        _ => true,
    });
    if schema.text("type").is_none_or(|kind| kind != "object") {
        schema.set("type", Json::literal(r#""object""#));
    }
    if let Some(properties) =
        schema.object("properties").filter(|all| all.iter().any(|(_, it)| !it.is_object()))
    {
        let repaired = properties.iter().map(|(name, property)| (name.into(), property_schema(property)));
        schema.set("properties", repaired.collect::<Object>());
    }
    if let Some(names) =
        schema.get("required").and_then(Json::to_array).filter(|all| !all.iter().all(Json::is_string))
    {
        schema.set("required", Json::array(names.into_iter().filter(Json::is_string)));
    }
    if schema == original { given } else { schema.into() }
}

/// Handshake-era clients want an object for each property, where JSON Schema also allows a boolean.
fn property_schema(property: &Json) -> Json {
    match property.as_str() {
        _ if property.is_object() => property.clone(),
        "false" => Json::literal(r#"{"not":{}}"#),
        _ => Json::EMPTY_OBJECT,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<ToolDefinition, Option<String>> {
        ToolDefinition::read(&Json::parse(text).unwrap())
    }

    fn repaired(text: &str) -> String {
        read(text).unwrap().to_json("t", Revision::HANDSHAKE).to_string()
    }

    #[test]
    fn a_valid_tool_is_unchanged() {
        let text =
            r#"{"name":"t","x":[1],"inputSchema":{"type": "object", "maximum": 18446744073709551617}}"#;
        assert_eq!(repaired(text), text);
    }

    #[test]
    fn invalid_parts_are_mended_or_dropped() {
        for (given, schema) in [
            (
                r#"{"name":"t","description":null,"title":3,"icons":[{}]}"#,
                r#"{"type":"object","properties":{}}"#,
            ),
            (r#"{"name":"t","inputSchema":{"properties":[],"required":null}}"#, r#"{"type":"object"}"#),
            (r#"{"name":"t","inputSchema":"{\"type\":\"object\"}"}"#, r#"{"type":"object"}"#),
            (
                r#"{"name":"t","inputSchema":{"type":["object"],"properties":{"a":true},"required":["a",1]}}"#,
                r#"{"type":"object","properties":{"a":{}},"required":["a"]}"#,
            ),
        ] {
            assert_eq!(repaired(given), format!(r#"{{"name":"t","inputSchema":{schema}}}"#));
        }
    }

    #[test]
    fn only_the_boolean_true_is_a_hint() {
        let tool =
            read(r#"{"name":"t","annotations":{"readOnlyHint":"true","idempotentHint":true}}"#).unwrap();
        assert_eq!(tool.hints, Hints { read_only: false, idempotent: true, destructive: false });
        assert_eq!(tool.get("annotations").unwrap().as_str(), r#"{"idempotentHint":true}"#);
    }

    #[test]
    fn an_output_schema_for_a_non_object_is_for_the_stateless_era_alone() {
        let tool = read(r#"{"name":"t","outputSchema":{"type":"array"}}"#).unwrap();
        assert!(tool.to_json("t", Revision::STATELESS).as_str().contains("outputSchema"));
        assert!(!tool.to_json("t", Revision::HANDSHAKE).as_str().contains("outputSchema"));
    }

    #[test]
    fn a_hopeless_tool_is_refused() {
        assert_eq!(read(r#"{"name":""}"#), Err(None));
        assert_eq!(read("7"), Err(None));
        let deep = format!(r#"{{"name":"t","x":{}{}}}"#, "[".repeat(100), "]".repeat(100));
        assert_eq!(read(&deep), Err(Some("tool `t` is left out: it nests more than 100 levels deep".into())));
    }
}
