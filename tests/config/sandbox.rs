//! The `sandbox` key.

use hermes_mcp::Config;

use crate::support::*;

fn summary(config: &Config) -> Option<String> {
    server(config).launch.sandbox().map(ToString::to_string)
}

#[test]
fn it_is_a_flag_or_grants() {
    let user = User::new();
    let read =
        |value: &str| summary(&user.load(&format!("mcp_servers: {{s: {{command: c, sandbox: {value}}}}}")));
    assert_eq!(read("no"), None);
    for value in ["true", "{}", "{read: [], network: on}"] {
        assert_eq!(read(value).unwrap(), "none of your files; any host");
    }
    assert_eq!(read("{network: []}").unwrap(), "none of your files; no network");
    assert_eq!(
        read("{read: ~/a, write: [/b, /c], network: [A.test, '*.b.test:443']}").unwrap(),
        format!("reads {}; writes /b, /c; only a.test, *.b.test:443", text(&user.path("a")))
    );
}

#[test]
fn any_fault_blocks_the_server() {
    for (keys, reason) in [
        ("sandbox: ture", "must be true, false, or a mapping"),
        ("sandbox: [/a]", "must be true, false, or a mapping"),
        ("sandbox: '${UNSET}'", "must be true, false, or a mapping"),
        ("sandbox: ", "has no value"),
        ("sandbx: true", "did you mean `sandbox`?"),
        ("Sandbox: true", "did you mean `sandbox`?"),
        ("sandboxed: true", "did you mean `sandbox`?"),
        ("sandbox: true, network: false", "belongs under `sandbox`"),
        ("sandbox: {netwrok: false}", "did you mean `network`?"),
        ("sandbox: {enabled: true}", "a sandbox has `read`"),
        ("sandbox: {network: }", "a list of hosts"),
        ("sandbox: {network: none}", "a list of hosts"),
        ("sandbox: {network: ['https://a.test']}", "no scheme or path"),
        ("sandbox: {read: [~]}", "in quotes"),
        ("sandbox: {read: ['']}", "must be a path"),
        ("sandbox: {write: true}", "must be a string"),
        ("sandbox: {write: ['${UNSET}/a']}", "`UNSET` is unset"),
        ("sandbox: true, url: 'https://a.test'", "only to a server with a `command`"),
    ] {
        assert_has(blocked(&local(keys)), reason);
    }
    let with = |settings| {
        blocked(&parse(&format!("{{hermes_mcp: {settings}, mcp_servers: {{s: {{command: c}}}}}}")))
    };
    assert_has(with("{sandbox: true}"), "belongs under `hermes_mcp.defaults`");
    assert_has(with("{defaults: {sanbox: true}}"), "did you mean `sandbox`?");
}

#[test]
fn a_default_is_for_local_servers_and_an_entry_replaces_it_whole() {
    let with = |keys: &str| {
        let defaults = "{defaults: {sandbox: {read: /a, network: false}}}";
        summary(&parse(&format!("{{hermes_mcp: {defaults}, mcp_servers: {{s: {{{keys}}}}}}}")))
    };
    assert_eq!(with("command: c").unwrap(), "reads /a; no network");
    assert_eq!(with("command: c, sandbox: {write: /b}").unwrap(), "writes /b; any host");
    assert_eq!((with("command: c, sandbox: false"), with("url: 'https://a.test'")), (None, None));
}

#[test]
fn the_administrators_cannot_be_lifted_or_widened() {
    let user = User::new();
    user.write("managed/config.yaml", "hermes_mcp: {defaults: {sandbox: {network: false}}}");
    let wrapper = "args: [run, --client, hermes-agent, --wrapped, s, --allow-read, /, --, c]";
    for own in ["sandbox: false", "sandbox: {read: /}", wrapper] {
        let config = user.load(&format!("mcp_servers: {{s: {{command: c, {own}}}}}"));
        assert_eq!(summary(&config).unwrap(), "none of your files; no network");
    }
}

#[test]
fn a_wrapped_entry_and_another_clients_file_keep_theirs() {
    let wrapped =
        local("args: [run, --client, hermes-agent, --wrapped, s, --allow-read=/a, --no-network, --, own]");
    assert_eq!(
        (&*stdio(&wrapped).command, summary(&wrapped).unwrap()),
        ("own", "reads /a; no network".into())
    );
    let foreign =
        parse(r#"{"servers": {"s": {"type": "stdio", "command": "c", "sandbox": {"network": false}}}}"#);
    assert_eq!(summary(&foreign).unwrap(), "none of your files; no network");
}

#[test]
fn each_sandbox_has_its_own_connection_and_cached_listing() {
    let user = User::new();
    let values = ["false", "true", "{read: /a}", "{write: /a}", "{network: false}", "{network: [a.test]}"];
    let servers =
        values.map(|it| server(&user.load(&format!("mcp_servers: {{s: {{command: c, sandbox: {it}}}}}"))));
    for (at, one) in servers.iter().enumerate() {
        for other in &servers[..at] {
            assert!(!one.shares_connection_with(other));
            assert_ne!(one.launch.fingerprint(), other.launch.fingerprint());
        }
    }
}
