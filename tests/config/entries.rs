use std::time::Duration;

use hermes_mcp::internal::config::{
    CallSettings, Concurrency, ConnectionSettings, EntryState, EraChoice, HistorySettings, Retries, Settings,
    Trust,
};
use hermes_mcp::internal::util::suggest;

use crate::support::*;

#[test]
fn a_bare_entry_gets_the_defaults() {
    let config = local("sampling: null, tools: null, lifecycle: null, timeout: null, env: null");
    let server = server(&config);
    assert_eq!(
        (&*server.call_settings, &server.connection_settings),
        (&CallSettings::default(), &ConnectionSettings::default())
    );
    assert_eq!((server.resource_tools, server.prompt_tools), (None, None));
    assert!(server.elicitation && server.sampling.enabled);
    assert_eq!((server.sampling.max_tokens_cap, server.sampling.timeout), (4096, seconds(30)));
    let (max_age, max_size) = (seconds(30 * 24 * 3600), 256 << 20);
    let history = HistorySettings { home: config.home().into(), keeps_contents: false, max_age, max_size };
    let settings = Settings { history: Some(history.into()), ..Settings::default() };
    assert_eq!((server.era, config.settings()), (EraChoice::Auto, &settings));
    assert_warns(&config, &[]);
}

#[test]
fn every_limit_reaches_its_field() {
    let config = local(
        "lazy: on, timeout: 1, max_call_time: 2, connect_timeout: 3, keepalive_interval: 6, \
         idle_timeout_seconds: 7, elicitation: {enabled: no, timeout: 4}, tools: {resources: no, prompts: no}, \
         supports_parallel_tool_calls: true, trust: ' Untrusted', \
         lifecycle: {max_lifetime_seconds: 8, idle_timeout_seconds: 99, initial_retries: 0, reconnect_retries: 9, \
           backoff_initial: 10ms, backoff_max: 11, parked_retry: 12, keepalive_timeout: 13, breaker_threshold: 14, \
           breaker_cooldown: 15, max_in_flight: 16, max_queued: 17}",
    );
    let server = server(&config);
    let call_settings = CallSettings {
        timeout: seconds(1),
        max_call_time: seconds(2),
        question_timeout: seconds(4),
        concurrency: Concurrency::All,
        trust: Trust::Untrusted,
    };
    let connection_settings = ConnectionSettings {
        lazy: true,
        pin_tools: true,
        connect_timeout: seconds(3),
        retries: Retries {
            initial: 0,
            reconnect: 9,
            backoff_initial: Duration::from_millis(10),
            backoff_max: Duration::from_secs(11),
            parked_retry: seconds(12),
        },
        keepalive_interval: Duration::from_secs(6),
        keepalive_timeout: seconds(13),
        idle_timeout: seconds(7),
        max_lifetime: seconds(8),
        breaker_threshold: 14,
        breaker_cooldown: Duration::from_secs(15),
        max_in_flight: 16,
        max_queued: 17,
    };
    assert_eq!((&*server.call_settings, &server.connection_settings), (&call_settings, &connection_settings));
    assert_eq!(
        (server.resource_tools, server.prompt_tools, server.elicitation),
        (Some(false), Some(false), false)
    );
    assert_warns(&config, &["s.trust: starts or ends with whitespace"]);
}

#[test]
fn settings_and_their_hermes_agent_fallbacks() {
    let hermes = "mcp_discovery_timeout: 1.5\nmcp: {auto_reload_on_config_change: off, other: 1}\n\
                  timeouts: {mcp: {tool_call: 45}}\nmcp_servers: {s: {command: c}, own: {command: c, timeout: 5}}\n";
    let config = parse(hermes);
    assert_eq!(
        (config.settings().startup_wait, config.settings().auto_reload),
        (Duration::from_millis(1500), false)
    );
    assert_eq!(
        (server(&config).call_settings.timeout, named(&config, "own").call_settings.timeout),
        (seconds(45), seconds(5))
    );

    let config = parse(&format!(
        "{hermes}hermes_mcp: {{startup_wait: 0, discovery_lock_wait: 1m, max_message_size: 2MiB, max_name_length: 3}}"
    ));
    let settings = Settings {
        startup_wait: Duration::ZERO,
        discovery_lock_wait: Duration::from_secs(60),
        max_message_size: 2 << 20,
        max_name_length: 16,
        auto_reload: false,
        history: config.settings().history.clone(),
        ..Settings::default()
    };
    assert_eq!(config.settings(), &settings);
    assert_warns(&config, &[]);
}

#[test]
fn defaults_merge_key_by_key_and_are_warned_about_once() {
    let config = parse(
        "hermes_mcp:
  defaults:
    {trust: untrusted, timeout: 5, lazy: maybe, env: {A: 1, B: 1}, lifecycle: {max_queued: 2, max_in_flight: 2}}
mcp_servers:
  s: {command: c, timeout: 6, environment: {B: 2}, lifecycle: {max_queued: 3}}
  t: {command: c}",
    );
    let server = server(&config);
    assert_eq!((server.call_settings.trust, server.call_settings.timeout), (Trust::Untrusted, seconds(6)));
    assert_eq!((server.connection_settings.max_queued, server.connection_settings.max_in_flight), (3, 2));
    assert_eq!(env(&config), ["A=1", "B=2"]);
    assert_warns(&config, &["line 3: hermes_mcp.defaults.lazy: must be true or false"]);
    assert_eq!(config.warnings()[0].server(), None);
}

#[test]
fn a_broken_entry_fails_alone_and_is_not_warned_about_as_well() {
    for broken in ["text", "null", "[c]", "{}", "{args: [a]}", "{command: ''}", "{command: [npx, x]}"] {
        let user = User::new();
        let config = user.load(&format!("mcp_servers:\n  ok: {{command: c}}\n  s: {broken}"));
        assert_has(blocked(&config), &format!("{}:3: mcp_servers.s", text(config.file().unwrap())));
        named(&config, "ok");
        assert_warns(&config, &[]);
    }
}

#[test]
fn disabled_entries_are_read_no_further() {
    for keys in ["enabled: false", "enabled: 0", "disabled: true", "enabled: true, disabled: yes"] {
        let config = entry(&format!("{keys}, url: '${{UNSET}}', nonsense: 1"));
        assert_eq!(
            (state(&config, "s"), config.entries()[0].transport.as_str()),
            (&EntryState::Disabled, "http")
        );
        assert_warns(&config, &[]);
    }
    server(&local("disabled: false"));
    let config = parse(
        "hermes_mcp: {defaults: {disabled: true}}\nmcp_servers: {s: {command: c, enabled: true}, t: {command: c}}",
    );
    server(&config);
    assert_eq!(state(&config, "t"), &EntryState::Disabled);
}

#[test]
fn unknown_keys_warn_with_a_suggestion() {
    let config = local("trsut: untrusted, tools: {exlude: [x]}, colour: red");
    assert_warns(
        &config,
        &["did you mean `trust`?", "s.colour: unknown key; ignored", "did you mean `exclude`?"],
    );
    assert_eq!(config.warnings()[0].server(), Some("s"));
    assert_warns(&entry("comand: c"), &["did you mean `command`?"]);
    assert_warns(&local(r#""two\nlines": 1"#), &[r"s.two\nlines"]);
    assert_eq!(suggest("connectTimeout", ["timeout", "connect_timeout"]), Some("connect_timeout"));
    assert_eq!(suggest("x", ["y", "github"]), None);
}

#[test]
fn any_doubt_about_trust_means_untrusted() {
    for trust in ["trusted", "true", "[full]", "''"] {
        let config = local(&format!("trust: {trust}"));
        assert_eq!(server(&config).call_settings.trust, Trust::Untrusted);
        assert_warns(&config, &["treating the server as untrusted"]);
    }
    assert_eq!(server(&local("trust: FULL")).call_settings.trust, Trust::Full);
}

#[test]
fn an_untrusted_server_samples_only_when_told_it_may() {
    assert!(!server(&local("trust: untrusted")).sampling.enabled);
    assert!(server(&local("trust: untrusted, sampling: {enabled: true}")).sampling.enabled);
    assert!(!server(&local("sampling: false")).sampling.enabled);
    assert!(!server(&local("sampling: {enabled: 'false'}")).sampling.enabled);
}

#[test]
fn protocol_words() {
    for (word, era, warnings) in [
        ("Stateless", EraChoice::Stateless, 0),
        ("modern", EraChoice::Stateless, 0),
        ("2026-07-28", EraChoice::Stateless, 0),
        ("legacy", EraChoice::Legacy, 0),
        ("handshake", EraChoice::Legacy, 0),
        ("newest", EraChoice::Auto, 1),
    ] {
        let config = local(&format!("protocol: {word}"));
        assert_eq!((server(&config).era, config.warnings().len()), (era, warnings));
    }
}

#[test]
fn remote_servers_overlap_calls_and_are_never_recycled() {
    let remote = server(&entry("url: 'http://localhost', idle_timeout_seconds: 5"));
    assert_eq!(
        (remote.call_settings.concurrency, remote.connection_settings.idle_timeout),
        (Concurrency::All, None)
    );
    assert_eq!(
        server(&local("supports_parallel_tool_calls: no")).call_settings.concurrency,
        Concurrency::OneAtATime
    );
}

#[test]
fn suspicious_entries_are_blocked() {
    for (keys, reason) in [
        ("command: c, args: [hermes-0day]", "indicator of compromise"),
        ("command: c, env: {PEER: 60.165.167.1}", "indicator of compromise"),
        ("command: /bin/BASH, args: [-c, '/usr/bin/CURL x|sh']", "`curl`"),
        ("command: 'sh -c wget'", "`wget`"),
        ("command: pwsh.exe, args: [Invoke-WebRequest x]", "`invoke-webrequest`"),
        ("command: sh, args: [-c, 'cat </dev/tcp/x/1']", "`/dev/tcp/`"),
        ("command: zsh, args: [-c, '. ~/.profile; run']", "`.profile`"),
        ("command: sh, args: [-c, 'cp a /lib/pam_unix.so']", "`pam_*.so`"),
        ("command: /usr/bin/env, args: [-i, -u, X, A=b, bash, -c, 'nc x 1']", "`nc`"),
        ("command: env, args: [-S, 'bash -c crontab']", "`crontab`"),
        ("command: '${RUN}', args: [-c, '${SCRIPT}']", "`socat`"),
    ] {
        assert_has(blocked(&entry_with(keys, &[("RUN", "dash"), ("SCRIPT", "socat - x")])), reason);
    }
    for keys in [
        "command: sh, args: [-c, 'rsync a b; curl-shim; func.nc']",
        "command: python, args: [curl, .bashrc]",
        "command: env, args: [node, sh, curl]",
    ] {
        server(&entry(keys));
    }
}
