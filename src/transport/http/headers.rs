//! The protocol's own headers, most of which repeat a part of a stateless request's body.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::catalog::definition::ToolDefinition;
use crate::catalog::listing::Listing;
use crate::protocol::era::meta;
use crate::protocol::json::{Json, Object};
use crate::protocol::method;

pub(crate) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

const ANNOTATION: &str = "x-mcp-header";

/// For each tool, the parameters that it wants repeated in headers.
#[derive(Default)]
pub(crate) struct ParamHeaders(HashMap<Arc<str>, Vec<ParamHeader>>);

pub(crate) struct ParamHeader {
    pub header: HeaderName,
    path: Vec<String>,
}

impl ParamHeader {
    /// The parameters that a tool wants repeated, or what is wrong with its annotations.
    pub(crate) fn all_of(tool: &ToolDefinition) -> Result<Vec<Self>, &'static str> {
        let mut params = Vec::new();
        if let Some(schema) = tool.get("inputSchema").filter(|schema| schema.as_str().contains(ANNOTATION)) {
            collect(&schema.deserialize().unwrap_or_default(), Some(&[]), &mut params)?;
        }
        Ok(params)
    }

    /// What the header must say for a call with these `params`, if it must be there.
    pub(crate) fn value_in(&self, params: &Object) -> Option<Json> {
        let step = |value: Json, key: &String| value.to_object()?.get(key).cloned();
        let value = self.path.iter().try_fold(params.get("arguments")?.clone(), step);
        value.filter(|value| !value.as_str().starts_with(['{', '[']))
    }
}

impl ParamHeaders {
    /// Leaves out the tools whose annotations are invalid, as the specification requires.
    pub(crate) fn filter_listing(Listing { tools, notes, .. }: &mut Listing) -> Self {
        let mut all = HashMap::new();
        tools.retain(|tool| match ParamHeader::all_of(tool) {
            Ok(params) => {
                all.extend((!params.is_empty()).then(|| (tool.name.clone(), params)));
                true
            }
            Err(why) => {
                notes.push(format!("tool `{}` is left out: an `{ANNOTATION}` {why}", tool.name));
                false
            }
        });
        Self(all)
    }

    /// The headers that tell a proxy what the body asks for.
    pub(crate) fn describe(&self, method: &str, params: &Object) -> HeaderMap {
        let mut headers = HeaderMap::new();
        let Some(version) = params.object("_meta").and_then(|meta| meta.text(meta::VERSION)) else {
            return headers;
        };
        headers
            .extend([(VERSION, encode(&version)), (HeaderName::from_static("mcp-method"), encode(method))]);
        let name = match method {
            method::CALL_TOOL | method::GET_PROMPT => params.text("name"),
            method::READ_RESOURCE => params.text("uri"),
            method::GET_TASK | method::UPDATE_TASK | method::CANCEL_TASK => params.text("taskId"),
            _ => None,
        };
        let Some(name) = name else { return headers };
        headers.insert("mcp-name", encode(&name));
        for param in self.0.get(&*name).filter(|_| method == method::CALL_TOOL).into_iter().flatten() {
            if let Some(value) = param.value_in(params) {
                headers.insert(&param.header, encode(&spelled(&value)));
            }
        }
        headers
    }
}

/// `path` is the chain of `properties` keys that leads to `schema`, if nothing else does.
fn collect(
    schema: &Value,
    path: Option<&[String]>,
    found: &mut Vec<ParamHeader>,
) -> Result<(), &'static str> {
    const MAX_HEADERS: usize = 100;
    let members = match schema {
        Value::Object(members) => members,
        Value::Array(branches) => return branches.iter().try_for_each(|branch| collect(branch, None, found)),
        _ => return Ok(()),
    };
    if let Some(name) = members.get(ANNOTATION) {
        let path = path.filter(|path| !path.is_empty()).ok_or("is not on a plain property")?;
        let name = name.as_str().filter(|name| !name.is_empty()).ok_or("has no name")?;
        let header =
            HeaderName::try_from(format!("mcp-param-{name}")).map_err(|_| "is not a valid header name")?;
        let types =
            members.get("type").map(|kind| kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice));
        let is_primitive =
            |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean" | "null"));
        if !types
            .is_some_and(|types| types.iter().all(is_primitive) && types.iter().any(|kind| kind != "null"))
        {
            return Err("is not on a string, an integer or a boolean");
        }
        if found.len() == MAX_HEADERS || found.iter().any(|param| param.header == header) {
            return Err("is repeated, or one too many");
        }
        found.push(ParamHeader { header, path: path.to_vec() });
    }
    members.iter().try_for_each(|(keyword, value)| match (keyword.as_str(), value) {
        ("default" | "const" | "enum" | "examples", _) => Ok(()),
        (
            "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas",
            Value::Object(named),
        ) => named.iter().try_for_each(|(name, schema)| {
            let path = path
                .filter(|_| keyword == "properties")
                .map(|path| [path, std::slice::from_ref(name)].concat());
            collect(schema, path.as_deref(), found)
        }),
        _ => collect(value, None, found),
    })
}

/// An integer is written in plain decimal, even where the arguments say `42.0` or `1e3`.
fn spelled(value: &Json) -> String {
    const SAFE: f64 = (1u64 << 53) as f64;
    match value.as_str().parse::<f64>() {
        Ok(number) if number.fract() == 0.0 && number.abs() < SAFE => (number as i64).to_string(),
        _ => value.to_plain_text().into(),
    }
}

/// Plain if it can be, and in the protocol's Base64 wrapping if not.
fn encode(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    let text = if is_plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64.encode(text)) };
    HeaderValue::try_from(text).unwrap_or(HeaderValue::from_static(""))
}

/// The reverse of `encode`. `None` for a value that is not valid.
pub(crate) fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?;
    match text.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(wrapped) => String::from_utf8(BASE64.decode(wrapped).ok()?).ok().map(Cow::Owned),
        None => Some(Cow::Borrowed(text)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_that_are_not_plain_are_wrapped() {
        for (text, header) in [
            ("us west", "us west"),
            (" x", "=?base64?IHg=?="),
            ("é\n", "=?base64?w6kK?="),
            ("=?base64??=", "=?base64?PT9iYXNlNjQ/Pz0=?="),
        ] {
            assert_eq!(encode(text), header);
            assert_eq!(decode(&encode(text)).unwrap(), text);
        }
    }

    #[test]
    fn an_integer_is_plain_decimal_and_a_string_is_itself() {
        let large = "18446744073709551617";
        for (json, header) in [("42.0", "42"), ("-1e3", "-1000"), (large, large), (r#""1e3""#, "1e3")] {
            assert_eq!(spelled(&Json::parse(json).unwrap()), header);
        }
    }

    #[test]
    fn an_annotation_is_valid_only_on_a_reachable_primitive() {
        let marked = |kind: &str, name: &str| json!({"type": kind, ANNOTATION: name});
        let check = |properties: Value| {
            collect(&json!({"properties": properties}), Some(&[]), &mut Vec::new()).is_ok()
        };
        assert!(check(
            json!({"a": {"properties": {"b": marked("integer", "B")}}, ANNOTATION: {"default": {ANNOTATION: 1}}})
        ));
        for properties in [
            json!({"a": marked("number", "A")}),
            json!({"a": marked("string", "")}),
            json!({"a": marked("string", "A B")}),
            json!({"a": marked("string", "A"), "b": marked("string", "a")}),
            json!({"a": {"items": marked("string", "A")}}),
            json!({"a": {"anyOf": [{"properties": {"b": marked("string", "B")}}]}}),
        ] {
            assert!(!check(properties.clone()), "{properties}");
        }
    }
}
