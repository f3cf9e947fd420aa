//! Any input schema: each provider's form obeys that provider's rules.

#![no_main]

#[path = "../../tests/schemas/rules.rs"]
mod rules;

use hermes_mcp::internal::catalog::{ToolDefinition, derive};
use hermes_mcp::{Json, Provider};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|schema: &str| {
    let Ok(schema) = Json::parse(schema) else { return };
    let listed = Json::parse(&format!(r#"{{"name":"t","inputSchema":{schema}}}"#)).unwrap();
    let Ok(tool) = ToolDefinition::read(&listed) else { return };
    // The schema doubles as arguments, whose keys are then likely to matter.
    tool.restore_names(&schema);
    for provider in [Provider::Hermes, Provider::OpenAi, Provider::Anthropic, Provider::Gemini] {
        let form: Value = derive(tool.input_schema(), provider).schema.deserialize().unwrap();
        rules::assert_obeys(&form, provider);
    }
});
