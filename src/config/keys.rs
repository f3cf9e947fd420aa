//! The keys that a config may have, and the words for yes and no.

/// The top-level keys that concern us. The file is shared with Hermes Agent, which has many more.
#[rustfmt::skip]
pub(crate) const SECTIONS: &[&str] = &[
    "mcp_servers", "mcpServers", "servers", "hermes_mcp", "mcp", "mcp_discovery_timeout", "timeouts",
    // goose's servers.
    "extensions",
];

/// Top-level keys that are read only to find rules that were put there by mistake.
pub(crate) const MISTAKEN_SECTIONS: &[&str] = &["rules", "hermes_mcp.rules", "hermes-mcp"];

pub(crate) const SERVER_SECTIONS: &[&str] = &["mcp_servers", "mcpServers", "servers"];

/// Those of the administrator's file, which is never another client's.
pub(crate) const MANAGED_SERVER_SECTIONS: &[&str] = &["mcp_servers", "mcpServers"];

#[rustfmt::skip]
pub(crate) const SETTINGS_KEYS: &[&str] = &[
    "startup_wait", "discovery_lock_wait", "max_message_size", "max_name_length", "defaults",
    "schemas", "tool_search", "malware_check", "max_result_chars", "linger", "restart_note", "memory_budget",
    "secrets", "history", "history_max_age", "history_max_size", "rules", "agents",
];

pub(crate) const RULE_KEYS: &[&str] = &["deny", "ask", "when", "unless"];

pub(crate) const AGENT_KEYS: &[&str] = &["tools", "read_only", "rules"];

pub(crate) const SECRET_KEYS: &[&str] = &["command", "timeout"];

#[rustfmt::skip]
pub(crate) const KEYS: &[&str] = &[
    "command", "args", "env", "env_passthrough", "env_file", "cwd", "sandbox",
    "url", "headers", "headers_helper", "transport", "skip_preflight", "strict_redirect_headers", "identity_header",
    "ssl_verify", "client_cert", "client_key", "auth", "oauth",
    "enabled", "disabled", "lazy", "protocol", "trust", "supports_parallel_tool_calls",
    "timeout", "max_call_time", "connect_timeout", "keepalive_interval",
    "idle_timeout_seconds", "max_lifetime_seconds", "lifecycle",
    "tools", "sampling", "elicitation", "pin_tools", "share",
];

/// Other clients' words for our keys.
pub(crate) const ALIASES: &[(&str, &str)] = &[
    ("environment", "env"),
    ("envFile", "env_file"),
    ("serverUrl", "url"),
    ("httpUrl", "url"),
    ("headersHelper", "headers_helper"),
    ("type", "transport"),
    ("transportType", "transport"),
];

pub(crate) const TOOLS_KEYS: &[&str] = &["include", "exclude", "resources", "prompts"];

pub(crate) const SANDBOX_KEYS: &[&str] = &["read", "write", "network"];

pub(crate) const ELICITATION_KEYS: &[&str] = &["enabled", "timeout"];

#[rustfmt::skip]
pub(crate) const LIFECYCLE_KEYS: &[&str] = &[
    "initial_retries", "reconnect_retries", "backoff_initial", "backoff_max", "parked_retry",
    "keepalive_timeout", "breaker_threshold", "breaker_cooldown", "max_in_flight", "max_queued",
    "idle_timeout_seconds", "max_lifetime_seconds",
];

#[rustfmt::skip]
pub(crate) const SAMPLING_KEYS: &[&str] = &[
    "enabled", "model", "allowed_models", "max_tokens_cap", "timeout", "max_rpm", "max_tool_rounds",
    "log_level", "expose_client_tools",
];

pub(crate) const IDENTITY_KEYS: &[&str] = &["name", "value_from", "value"];

#[rustfmt::skip]
pub(crate) const OAUTH_KEYS: &[&str] = &[
    "client_id", "client_secret", "client_name", "client_metadata_url", "cimd", "scope", "flow",
    "redirect_host", "redirect_port", "redirect_uri", "token_endpoint_auth_method", "user_agent", "timeout",
    "issuer", "private_key", "authorize_params", "resource", "dpop", "assertion", "assertion_file",
    "idp_issuer", "idp_client_id", "idp_client_secret", "idp_private_key",
];

/// The mappings in an entry, each with its keys.
#[cfg(test)]
pub(crate) const NESTED_KEYS: &[(&str, &[&str])] = &[
    ("sandbox", SANDBOX_KEYS),
    ("tools", TOOLS_KEYS),
    ("elicitation", ELICITATION_KEYS),
    ("lifecycle", LIFECYCLE_KEYS),
    ("sampling", SAMPLING_KEYS),
    ("identity_header", IDENTITY_KEYS),
    ("oauth", OAUTH_KEYS),
];

/// Unlike other unknown keys, such a one is never passed over.
pub(crate) fn is_misspelt_sandbox(key: &str) -> bool {
    key != "sandbox" && crate::util::suggest::suggest(key, ["sandbox"]).is_some()
}

/// Includes the words that YAML 1.1, which Hermes Agent reads, takes for booleans.
pub(crate) fn truth(word: &str) -> Option<bool> {
    match word.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}
