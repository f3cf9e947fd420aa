//! Values at the ends of their ranges. Tests are built with overflow checks.

use serde_json::{Map, Value, json};

use crate::session::Session;

/// `value` under every key of `schema` that takes a count, a duration or a size.
fn filled(schema: &Value, value: &Value) -> Map<String, Value> {
    let properties = schema.get("properties").or(schema["anyOf"][0].get("properties"));
    let fill = |(key, inner): (&String, &Value)| match inner["allOf"][0]["$ref"].as_str() {
        Some("#/definitions/count" | "#/definitions/amount") => Some((key.clone(), value.clone())),
        _ => {
            Some(filled(inner, value)).filter(|keys| !keys.is_empty()).map(|keys| (key.clone(), keys.into()))
        }
    };
    properties.and_then(Value::as_object).into_iter().flatten().filter_map(fill).collect()
}

#[test]
fn no_number_in_the_config_is_too_large() {
    let schema: Value = include_str!("../../config/schema.json").parse().unwrap();
    for value in [
        json!(u32::MAX),
        json!(i64::MAX),
        json!(u64::MAX - 4096),
        json!(f64::MAX),
        json!("584000000000y"),
        json!(0),
    ] {
        let mut settings = filled(&schema["properties"]["hermes_mcp"], &value);
        let defaults = filled(&schema["definitions"]["server"], &value);
        assert_eq!((&settings["linger"], &defaults["sampling"]["max_rpm"]), (&value, &value));
        settings.insert("defaults".into(), defaults.into());
        let config = json!({"hermes_mcp": settings, "mcp_servers": {"s": {"command": "fixture"}}});

        let mut session = Session::with_config(&config.to_string());
        session.run("call s.progress steps=2 ms=0").exits(0);
        session.run("call s.ask --yes").exits(0);
        session.run("call s.crash").exits(3);
        session.run("connect codex --no-test --dry-run").exits(0);
        assert!(!session.transcript().contains("panicked"), "{}", session.transcript());
    }
}

#[test]
fn a_line_of_separators_is_not_parsed_for_ever() {
    Session::new().run("add --no-test -- s -- --").exits(0);
}
