use insta::assert_snapshot;
use serde_json::json;

use crate::session::Session;

#[test]
fn an_empty_a_sound_and_a_broken_config() {
    let mut session = Session::new();
    session.run_all(&["doctor", "add demo -- hermes-mcp sample", "doctor", "doctor demo --json"]);
    session.write("home/config.yaml", "mcp_servers:\n  a: {command: fixture\n", 0o600);
    session.run("doctor");
    assert_snapshot!(session.transcript());
}

#[test]
fn each_finding_comes_with_its_fix() {
    let mut session = Session::new();
    let config = "mcp_servers:
  demo:
    command: hermes-mcp
    args: [sample]
    timout: 5
    env: {API_KEY: hunter2hunter2, REGION: '${REGION}'}
    tools: {exclude: [ecoh]}
  missing: {command: no-such-server}
  crashing: {command: fixture, args: [exit=7]}
  web: {url: 'http://127.0.0.1:1/mcp', headers: {Authorization: 'Bearer ${WEB_TOKEN}'}}
  empty: {}
  off: {command: no-such-server, enabled: false}
";
    session.write("home/config.yaml", config, 0o666);
    session.write("home/.env", "A=1\n", 0o644);
    session.run("doctor");
    assert_snapshot!(session.transcript());
}

#[test]
fn schemas_that_a_provider_would_refuse() {
    let tool = |name, schema| json!({"name": name, "inputSchema": schema});
    let tools = [
        tool(
            "plain",
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": {}}),
        ),
        tool("either", json!({"type": "object", "oneOf": [{"properties": {"a": {"type": "string"}}}]})),
        tool("bare", json!({"type": "object", "properties": {"list": {"type": "array"}}})),
        tool("odd", json!({"type": "object", "properties": {"a b": {"type": "string"}}})),
    ];
    let listing =
        format!(r#"raw:tools/list={{"jsonrpc":"2.0","id":$ID,"result":{}}}%0A"#, json!({"tools": tools}));
    let mut session = Session::new();
    let keys = "OPENAI_API_KEY=made-up\nGEMINI_API_KEY=made-up\nANTHROPIC_API_KEY=made-up\n";
    for (schemas, keys) in [("original", ""), ("original", keys), ("anthropic", keys)] {
        session.write("home/.env", keys, 0o600);
        let servers = json!({"s": {"command": "fixture", "args": [listing]}});
        let config = json!({"hermes_mcp": {"schemas": schemas}, "mcp_servers": servers});
        session.write("home/config.yaml", &config.to_string(), 0o600);
        session.run("doctor");
    }
    assert_snapshot!(session.transcript());
}

#[test]
fn too_many_tools() {
    let names: Vec<_> = (0..130).map(|number| format!("t{number}")).collect();
    let config = format!("mcp_servers: {{big: {{command: fixture, args: ['tools={}']}}}}", names.join(","));
    let mut session = Session::with_config(&config);
    session.run_all(&["doctor", "configure big --exclude 't1?'", "doctor"]);
    assert_snapshot!(session.transcript());
}

#[test]
fn a_provider_is_in_use_if_its_client_is_here_or_an_agent_names_its_model() {
    let tools = json!({"tools": [{"name": "either", "inputSchema": {"type": "object", "oneOf": [{}]}}]});
    let listing = format!(r#"raw:tools/list={{"jsonrpc":"2.0","id":$ID,"result":{tools}}}%0A"#);
    let servers = json!({"s": {"command": "fixture", "args": [listing]}});
    let config = json!({"model": {"default": "anthropic/claude-x"}, "mcp_servers": servers});
    let mut session = Session::with_config(&config.to_string());
    let named = |session: &mut Session| {
        let shown = session.run("doctor").stdout;
        ["Anthropic may", "OpenAI may", "Gemini may"].map(|provider| shown.contains(provider))
    };
    assert_eq!(named(&mut session), [true, false, false]);
    session.write(".codex/config.toml", "", 0o600);
    assert_eq!(named(&mut session), [true, true, false]);
}
