//! A JSON Schema of the config, for editors.
//!
//! The keys are the loader's own tables; this adds a type and a line of help to each. It describes the plain
//! spellings, and leaves out most of what the loader merely tolerates.

use serde_json::{Map, Value, json};

use super::keys::{AGENT_KEYS, ALIASES, KEYS, NESTED_KEYS, RULE_KEYS, SECRET_KEYS, SETTINGS_KEYS};

#[derive(Clone, Copy)]
enum Type {
    Text,
    /// A list of strings, or one.
    Texts,
    Flag,
    Count,
    Duration,
    /// A duration that needs its unit.
    Age,
    Size,
    OneOf(&'static [&'static str]),
    Arguments,
    Variables,
    FlagOrText,
    FlagOrTexts,
    /// `hermes_mcp.secrets`.
    Secrets,
    Rules,
    Conditions,
    Agents,
    /// A mapping with keys of its own.
    Section,
    /// The same, or the value of one of those keys.
    SectionOr(&'static Type),
    Server,
}

use Type::{
    Age, Agents, Arguments, Conditions, Count, Duration, Flag, FlagOrText, FlagOrTexts, OneOf, Rules,
    Secrets, Section, SectionOr, Server, Size, Text, Texts, Variables,
};

#[rustfmt::skip]
const HELP: &[(&str, Type, &str)] = &[
    ("hermes_mcp.startup_wait", Duration, "How long the first listing waits for servers with nothing cached."),
    ("hermes_mcp.discovery_lock_wait", Duration, "How long to wait for another process that is starting its servers."),
    ("hermes_mcp.max_message_size", Size, "The largest message in either direction, such as 80MiB."),
    ("hermes_mcp.memory_budget", Size, "How much a process holds of all messages at once, such as 512MiB."),
    ("hermes_mcp.max_name_length", Count, "The longest public name of a tool."),
    ("hermes_mcp.max_result_chars", Count, "The longest result, as rendered for a model."),
    ("hermes_mcp.defaults", Server, "Any server key, for all servers."),
    ("hermes_mcp.schemas", OneOf(&["original", "portable", "openai", "anthropic", "gemini"]), "The form in which the gateway lists input schemas."),
    ("hermes_mcp.tool_search", Flag, "Offer a few tools that find, describe and call the rest."),
    ("hermes_mcp.malware_check", Flag, "Refuse to start a package that is known to be malicious."),
    ("hermes_mcp.linger", Duration, "The shared daemon's life after its last client."),
    ("hermes_mcp.restart_note", Flag, "Tell a client when a server that it had used has lost its state."),
    ("hermes_mcp.history", OneOf(&["calls", "full", "off"]), "What is recorded of each call. With full, its arguments and result too."),
    ("hermes_mcp.history_max_age", Age, "How long records are kept, such as 30d."),
    ("hermes_mcp.history_max_size", Size, "How large the history may grow, such as 256MiB."),
    ("hermes_mcp.rules", Rules, "Which calls are denied, and which wait for a yes. The strictest that matches wins."),
    ("hermes_mcp.rules.deny", Texts, "The tools to refuse, as a glob on SERVER.TOOL."),
    ("hermes_mcp.rules.ask", Texts, "The tools that wait for a yes, as a glob on SERVER.TOOL."),
    ("hermes_mcp.rules.when", Conditions, "The rule applies only if these arguments may match their globs."),
    ("hermes_mcp.rules.unless", Conditions, "The rule does not apply if these arguments surely match their globs."),
    ("hermes_mcp.agents", Agents, "What each agent may use, by the name that `run --agent` is given."),
    ("hermes_mcp.agents.tools", Texts, "The only tools that it gets, as globs on SERVER.TOOL."),
    ("hermes_mcp.agents.read_only", Flag, "Give it only tools that their servers mark as read-only."),
    ("hermes_mcp.agents.rules", Rules, "Further rules, for this agent alone."),
    ("hermes_mcp.secrets", Secrets, "Variables whose values are printed by a command, by name."),
    ("hermes_mcp.secrets.command", Arguments, "The executable and its arguments."),
    ("hermes_mcp.secrets.timeout", Duration, "The time allowed for it."),

    ("command", Text, "The executable of a local server."),
    ("args", Arguments, "Its arguments, passed as written."),
    ("env", Variables, "Its variables, laid over the few that it inherits."),
    ("env_passthrough", Texts, "The names of further variables to pass on."),
    ("env_file", Text, "A dotenv file for this entry's references, relative to the config."),
    ("cwd", Text, "Its working directory."),
    ("sandbox", SectionOr(&Flag), "Confine it, on Linux: your files and processes are closed to it."),
    ("url", Text, "The address of a remote server."),
    ("headers", Variables, "Sent with every request."),
    ("headers_helper", Text, "A shell command that prints more headers, as a JSON object."),
    ("transport", OneOf(&["http", "sse", "stdio", "streamable-http", "streamable_http", "streamableHttp"]), "With a url, the transport to use."),
    ("skip_preflight", Flag, "Retry when the url answers with a web page, in place of parking the server at once."),
    ("strict_redirect_headers", Flag, "Never fall back to SSE. Headers stay with their origin either way."),
    ("identity_header", Section, "A header that tells the server who is calling."),
    ("ssl_verify", FlagOrText, "Whether to verify the server's certificate, or the CA bundle to do it with."),
    ("client_cert", Texts, "A PEM file, or [cert, key], or [cert, key, passphrase]."),
    ("client_key", Text, "The key of client_cert, if it is in a file of its own."),
    ("auth", Text, "With oauth, the server is taken to need a login."),
    ("oauth", Section, "Details of the login."),
    ("enabled", Flag, "Whether to use the server."),
    ("disabled", Flag, "The opposite of enabled."),
    ("lazy", Flag, "Once its tools are cached, start the server only when one is called."),
    ("protocol", OneOf(&["auto", "legacy", "handshake", "stateless", "modern", "2026-07-28"]), "The protocol era to try first."),
    ("trust", OneOf(&["full", "untrusted"]), "With untrusted, a tool that is not marked read-only needs approval."),
    ("supports_parallel_tool_calls", Flag, "Whether all calls overlap, or none."),
    ("timeout", Duration, "The longest wait for an answer or for progress."),
    ("max_call_time", Duration, "The ceiling that progress cannot lift."),
    ("connect_timeout", Duration, "For starting the server and shaking hands."),
    ("keepalive_interval", Duration, "Between liveness probes."),
    ("idle_timeout_seconds", Duration, "Stop an unused local server until its next call."),
    ("max_lifetime_seconds", Duration, "Stop a local server that has run this long, until its next call."),
    ("lifecycle", Section, "Retries, the breaker and queues."),
    ("tools", SectionOr(&Texts), "Which tools to offer. A list is short for include."),
    ("sampling", SectionOr(&Flag), "What the server may ask of the host's model."),
    ("elicitation", SectionOr(&Flag), "Whether the server may ask the user."),
    ("pin_tools", Flag, "Pin the first listing, and hold later changes until they are approved."),
    ("share", OneOf(&["project", "all", "none"]), "Which clients of the shared daemon share this server."),

    ("sandbox.read", Texts, "Files and folders that it may read."),
    ("sandbox.write", Texts, "Files and folders that it may read and change."),
    ("sandbox.network", FlagOrTexts, "Whether it has the network, or the only hosts that it may reach."),

    ("tools.include", Texts, "Offer only these names or globs."),
    ("tools.exclude", Texts, "Offer all but these. Ignored where include is given."),
    ("tools.resources", Flag, "Offer tools for the server's resources. Unset: not to clients that have their own."),
    ("tools.prompts", Flag, "The same for its prompts."),

    ("lifecycle.initial_retries", Count, "Retries of a first start before the server is parked."),
    ("lifecycle.reconnect_retries", Count, "Retries of a lost connection before the server is parked."),
    ("lifecycle.backoff_initial", Duration, "The first wait between retries."),
    ("lifecycle.backoff_max", Duration, "The longest wait between retries."),
    ("lifecycle.parked_retry", Duration, "The longest wait before a parked server is tried again."),
    ("lifecycle.keepalive_timeout", Duration, "For one liveness probe."),
    ("lifecycle.breaker_threshold", Count, "After this many failures in a row, calls are refused."),
    ("lifecycle.breaker_cooldown", Duration, "For how long they are refused."),
    ("lifecycle.max_in_flight", Count, "Calls sent at once."),
    ("lifecycle.max_queued", Count, "Calls waiting."),
    ("lifecycle.idle_timeout_seconds", Duration, "The same as in the entry itself."),
    ("lifecycle.max_lifetime_seconds", Duration, "The same as in the entry itself."),

    ("sampling.enabled", Flag, "Whether the server may use the host's model."),
    ("sampling.model", Text, "Overrides the server's hints."),
    ("sampling.allowed_models", Texts, "The only models that it may use."),
    ("sampling.max_tokens_cap", Count, "The most tokens in one answer."),
    ("sampling.timeout", Duration, "For one answer."),
    ("sampling.max_rpm", Count, "Requests in a minute."),
    ("sampling.max_tool_rounds", Count, "Rounds of tool use. Zero forbids it."),
    ("sampling.log_level", OneOf(&["debug", "info", "warning"]), "The level of the audit lines."),
    ("sampling.expose_client_tools", Flag, "Advertise that requests may carry tools."),

    ("elicitation.enabled", Flag, "Whether the server may ask the user."),
    ("elicitation.timeout", Duration, "How long a question may stay unanswered."),

    ("identity_header.name", Text, "The header's name."),
    ("identity_header.value_from", OneOf(&["static", "profile"]), "Send value, or the profile's name."),
    ("identity_header.value", Text, "The header's value."),

    ("oauth.client_id", Text, "A client that is already registered."),
    ("oauth.client_secret", Text, "Its secret."),
    ("oauth.client_name", Text, "The name to register under."),
    ("oauth.client_metadata_url", Text, "The address of a client metadata document."),
    ("oauth.cimd", Flag, "Whether to use such a document."),
    ("oauth.issuer", Text, "The only authorization server to use."),
    ("oauth.private_key", Text, "A PEM file with the client's key, in place of a secret."),
    ("oauth.scope", Texts, "The scopes to ask for."),
    ("oauth.resource", FlagOrText, "The resource to ask for, or false to name none."),
    ("oauth.authorize_params", Variables, "Added to the address of the login page."),
    ("oauth.flow", OneOf(&["browser", "device", "client_credentials", "workload_identity", "enterprise"]), "How to log in."),
    ("oauth.dpop", Flag, "Whether tokens are bound to a key. Unset: where the server requires it."),
    ("oauth.assertion", Text, "A workload's JWT, or for the enterprise flow an ID token."),
    ("oauth.assertion_file", Text, "A file with that token, which is read for each use."),
    ("oauth.idp_issuer", Text, "The identity provider of the enterprise flow."),
    ("oauth.idp_client_id", Text, "The client that is registered there."),
    ("oauth.idp_client_secret", Text, "Its secret."),
    ("oauth.idp_private_key", Text, "A PEM file with its key, in place of a secret."),
    ("oauth.redirect_host", Text, "The host that a login returns to."),
    ("oauth.redirect_port", Count, "The port that a login returns to. Zero takes a free one."),
    ("oauth.redirect_uri", Text, "The whole address that a login returns to."),
    ("oauth.token_endpoint_auth_method", Text, "How the client's secret is sent."),
    ("oauth.user_agent", Text, "Sent to the token endpoint."),
    ("oauth.timeout", Duration, "The time allowed for a login."),
];

fn generate() -> Value {
    let mut server = mapping("", KEYS);
    for (alias, key) in ALIASES {
        server["properties"][alias] = json!({"$ref": format!("#/definitions/server/properties/{key}")});
    }
    let servers = json!({
        "description": "The MCP servers, by name.",
        "type": ["object", "null"],
        "additionalProperties": {"$ref": "#/definitions/server"},
    });
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "hermes-mcp configuration",
        "type": "object",
        "properties": {
            "mcp_servers": servers,
            "mcpServers": {"$ref": "#/properties/mcp_servers"},
            "hermes_mcp": mapping("hermes_mcp.", SETTINGS_KEYS),
        },
        "definitions": {
            "server": server,
            "reference": {"type": "string", "pattern": "\\$\\{[^}]+\\}"},
            "flag": {"anyOf": [{"type": "boolean"}, {"enum": ["yes", "no", "on", "off", "true", "false", 0, 1]}, reference()]},
            "count": {"anyOf": [{"type": "integer", "minimum": 0}, reference()]},
            "amount": {"anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": "^[0-9]"}, reference()]},
        },
    })
}

fn mapping(prefix: &str, keys: &[&str]) -> Value {
    let property = |key: &&str| {
        let path = format!("{prefix}{key}");
        let (_, kind, help) = HELP.iter().find(|(known, ..)| *known == path).unwrap_or_else(|| {
            panic!("the loader has the key `{path}`: give it a line in `HELP`");
        });
        let mut schema = kind.schema(key);
        schema["description"] = json!(help);
        ((*key).to_owned(), schema)
    };
    let properties: Map<_, _> = keys.iter().map(property).collect();
    json!({"type": ["object", "null"], "properties": properties, "additionalProperties": false})
}

fn reference() -> Value {
    json!({"$ref": "#/definitions/reference"})
}

impl Type {
    fn schema(self, key: &str) -> Value {
        // Draft 7 ignores a description beside `$ref`.
        let defined = |name| json!({"allOf": [{"$ref": format!("#/definitions/{name}")}]});
        let scalar = json!({"type": ["string", "number", "boolean"]});
        match self {
            Text => json!({"type": "string"}),
            Texts => json!({"type": ["array", "string"], "items": {"type": "string"}}),
            Flag => defined("flag"),
            Count => defined("count"),
            Duration | Size => defined("amount"),
            Age => {
                json!({"anyOf": [{"const": 0}, {"type": "string", "pattern": "^[0-9].*[a-z]$"}, reference()]})
            }
            Server => defined("server"),
            OneOf(words) => json!({"anyOf": [{"enum": words}, reference()]}),
            Arguments => json!({"type": ["array", "null"], "items": scalar}),
            Variables => json!({"type": ["object", "null"], "additionalProperties": scalar}),
            FlagOrText => json!({"type": ["boolean", "string"]}),
            FlagOrTexts => json!({"type": ["boolean", "array", "string"], "items": {"type": "string"}}),
            Secrets => {
                let secret = mapping("hermes_mcp.secrets.", SECRET_KEYS);
                json!({"type": ["object", "null"], "additionalProperties": secret})
            }
            Rules => json!({"type": ["array", "null"], "items": mapping("hermes_mcp.rules.", RULE_KEYS)}),
            Conditions => json!({"type": "object", "minProperties": 1}),
            Agents => {
                json!({"type": ["object", "null"], "additionalProperties": mapping("hermes_mcp.agents.", AGENT_KEYS)})
            }
            Section => {
                let (_, keys) = NESTED_KEYS.iter().find(|(section, _)| *section == key).unwrap();
                mapping(&format!("{key}."), keys)
            }
            SectionOr(short) => json!({"anyOf": [Section.schema(key), short.schema(key)]}),
        }
    }

    /// Values that the schema allows. A mapping's are those of its keys.
    fn examples(self) -> Vec<Value> {
        match self {
            Texts => vec![json!("a"), json!(["a"])],
            Flag => vec![json!(true), json!("on"), json!(1)],
            Count => vec![json!(20)],
            Duration => vec![json!(7.5), json!("1m 30s")],
            Size => vec![json!(1 << 20), json!("1MiB")],
            Age => vec![json!(0), json!("30d")],
            OneOf(words) => words.iter().map(|word| json!(word)).collect(),
            Arguments => vec![json!(["a", 1, true])],
            Variables => vec![json!({"A": "a", "B": 1})],
            SectionOr(short) => short.examples(),
            Text | FlagOrText | FlagOrTexts | Secrets | Rules | Conditions | Agents | Section | Server => {
                Vec::new()
            }
        }
    }
}

#[test]
fn the_committed_schema_is_up_to_date() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/config/schema.json");
    let generated = format!("{:#}\n", generate());
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(file, &generated).unwrap();
    }
    let is_current = std::fs::read_to_string(file).unwrap() == generated;
    assert!(is_current, "run `UPDATE_SCHEMA=1 cargo test --lib config::schema`, and commit the result");
}

#[test]
fn the_manual_names_every_key() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/configuration.md")).unwrap();
    for (path, ..) in HELP {
        let key = path.rsplit('.').next().unwrap();
        let spellings = [format!("`{path}`"), format!("`{key}`"), format!("  {key}: ")];
        assert!(spellings.iter().any(|spelling| manual.contains(spelling)), "{path} is missing");
    }
}

#[test]
fn the_loader_reads_each_key_as_the_type_that_the_schema_gives() {
    // These mean something only together with a file, with other keys, or on some machines.
    let stands_alone = |path: &str| {
        path != "client_cert"
            && !path.starts_with("identity_header")
            && !path.starts_with("sandbox")
            && !["secrets", "rules", "agents"]
                .iter()
                .any(|key| path.starts_with(&format!("hermes_mcp.{key}")))
    };
    for (path, kind, _) in HELP.iter().filter(|(path, ..)| stands_alone(path)) {
        for example in kind.examples() {
            let is_local = ["args", "env", "env_passthrough"].contains(path) || path.ends_with("_seconds");
            let launch = match is_local || example == "stdio" {
                true => json!({"command": "server"}),
                false => {
                    let oauth = json!({
                        "client_id": "a", "client_secret": "b", "assertion": "c",
                        "idp_issuer": "http://127.0.0.1", "idp_client_id": "d",
                    });
                    json!({"url": "http://127.0.0.1/mcp", "oauth": oauth})
                }
            };
            let mut document = json!({"mcp_servers": {"s": launch}});
            let top = if path.starts_with("hermes_mcp.") {
                &mut document
            } else {
                &mut document["mcp_servers"]["s"]
            };
            *path.split('.').fold(top, |value, key| &mut value[key]) = example;

            let loader =
                super::Config::loader().unmanaged().home("/nonexistent").environment([("PATH", "/bin")]);
            let config = loader.parse(&document.to_string()).unwrap();
            assert_eq!(config.warnings(), [], "{document}");
            assert!(!matches!(config.entries()[0].state, super::EntryState::Blocked(_)), "{document}");
        }
    }
}
