//! Parameters under other names, and the way back.

use hermes_mcp::internal::catalog::Renames;
use hermes_mcp::{Json, Provider};
use serde_json::{Value, json};

use crate::cli;
use crate::gateway::{Gateway, TOOLS_CHANGED};
use crate::helpers::{form, hub, listing, object};
use crate::rules::names;
use crate::support::{Entry, Home};

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "filter[id]": {"type": "integer"},
            "page-size": {"type": "number"},
            "rows": {"type": "array", "items": {"anyOf": [{"$ref": "#/$defs/Row"}, {"type": "null"}]}},
            "labels": {"type": "object", "additionalProperties": true},
            "by_year": {"type": "object", "additionalProperties": {"$ref": "#/$defs/Row"}},
        },
        "required": ["filter[id]"],
        "$defs": {"Row": object(json!({"Account Number": {}, "next": {"$ref": "#/$defs/Row"}}))},
    })
}

fn server(home: &Home) -> Entry {
    listing(home, json!([{"name": "arguments", "inputSchema": schema()}]))
}

fn restored(schema: Value, arguments: &str) -> Option<String> {
    Renames::of(&schema.into()).restore(&Json::parse(arguments).unwrap()).map(|json| json.to_string())
}

#[test]
fn only_names_that_the_provider_refuses_are_changed() {
    for (provider, first, second) in [
        (Provider::Hermes, "filter[id]", "page-size"),
        (Provider::OpenAi, "filter[id]", "page-size"),
        (Provider::Anthropic, "filter_id", "page-size"),
        (Provider::Gemini, "filter_id", "page_size"),
    ] {
        let form = form(&schema(), provider);
        assert_eq!(names(&form).take(2).collect::<Vec<_>>(), [first, second]);
        assert_eq!(form["required"], json!([first]));
    }
}

#[test]
fn aliases_are_mapped_back_at_any_depth_and_no_other_byte_changes() {
    let text = r#"{ "ID" : 1180591620717411303425, "x\u0041":"filter_id", "labels": {"filter_id": 1.10},
        "rows": [null, {"next":{ "ACCOUNT":"\u00e9" }}], "by_year":{"Account_Number":{"ACCOUNT":1e999}}}"#;
    let with = |id, account| text.replace("ID", id).replace("ACCOUNT", account).replace('\n', " ");
    assert_eq!(
        restored(schema(), &with(r"filter\u005fid", "Account_Number")),
        Some(with("filter[id]", "Account Number"))
    );
}

#[test]
fn a_name_that_the_schema_really_has_is_never_remapped() {
    let given = object(json!({"a b": {}, "a.b": {}, "a_b": {}}));
    let gemini = form(&given, Provider::Gemini);
    let sent: Value = names(&gemini).zip(1..).collect();
    assert_eq!(restored(given.clone(), &sent.to_string()).unwrap(), r#"{"a b":1,"a.b":2,"a_b":3}"#);
    assert_eq!(restored(given, r#"{"a_b":3,"a b":1}"#), None);
}

#[test]
fn an_alias_does_not_overwrite_its_original() {
    assert_eq!(restored(schema(), r#"{"filter_id":1,"filter[id]":2}"#), None);
}

#[test]
fn the_library_maps_names_back() {
    let home = Home::new();
    let hub = hub(&home, [server(&home)]);
    let output = hub.call("mcp__demo__arguments", json!({"filter_id": 1, "rows": [{"Account_Number": 2}]}));
    assert_eq!(output.unwrap().text(), r#"{"filter[id]":1,"rows":[{"Account Number":2}]}"#);
}

#[test]
fn the_call_command_maps_names_back_and_types_their_values() {
    let home = Home::new();
    home.configure([server(&home)]);
    let outcome = cli::run(&home, &["call", "demo.arguments", "filter_id=1", "page-size=2"]).exits(0);
    assert_eq!(outcome.json(), json!({"filter[id]": 1, "page-size": 2}));
    assert_eq!(outcome.stderr, "");
}

#[test]
fn the_gateway_renames_only_under_the_schemas_setting() {
    let home = Home::new();
    let mut gateway = Gateway::serving(&home, [server(&home)]);
    let arguments = json!({"filter_id": 1});
    assert_eq!(gateway.tools()[0]["inputSchema"], schema());
    assert_eq!(gateway.call("demo__arguments", arguments.clone()).text_as_json(), arguments);

    home.configure_with([server(&home)], json!({"schemas": "gemini"}));
    gateway.notification(TOOLS_CHANGED);
    assert_eq!(gateway.tools()[0]["inputSchema"], form(&schema(), Provider::Gemini));
    assert_eq!(gateway.call("demo__arguments", arguments).text_as_json(), json!({"filter[id]": 1}));
    let notes = cli::status(&home, "demo")["notes"].to_string();
    cli::assert_mentions(
        &notes,
        &["gemini schemas drop `$ref`, `additionalProperties`", "`filter[id]` to `filter_id`"],
    );
}

#[test]
fn the_test_command_says_what_each_form_loses() {
    let home = Home::new();
    home.configure([server(&home)]);
    let report = cli::run(&home, &["test"]).exits(0).stdout;
    cli::assert_mentions(
        &report,
        &["demo: gemini schemas drop", "demo: anthropic schemas rename `Account Number`"],
    );
    let losses = &cli::run(&home, &["test", "--json"]).json()[0]["tools"][0]["schemas"];
    assert_eq!(losses["gemini"]["dropped"], json!(["$ref", "additionalProperties"]));
    assert_eq!(losses["anthropic"]["renamed"]["filter[id]"], "filter_id");
    assert_eq!(losses.get("openai"), None);
}
