use std::time::Duration;

use crate::support::*;

#[test]
fn booleans_are_read_tolerantly() {
    for (value, lazy) in
        [("' YES '", true), ("on", true), ("2", true), ("'1'", true), ("y", false), ("'2'", false)]
    {
        assert_eq!(server(&local(&format!("lazy: {value}"))).connection_settings.lazy, lazy, "{value}");
    }
    for (value, prompts) in [
        ("'Off'", Some(false)),
        ("'0'", Some(false)),
        ("0", Some(false)),
        ("0.0", Some(false)),
        ("null", None),
    ] {
        let config = local(&format!("tools: {{prompts: {value}}}"));
        assert_eq!(server(&config).prompt_tools, prompts, "{value}");
        assert_warns(&config, &[]);
    }
    assert_warns(&local("lazy: y"), &["s.lazy: must be true or false"]);
}

#[test]
fn integers_are_read_tolerantly() {
    for (value, rpm) in [("'2.5'", 10), ("-4", 1), ("'12'", 12), ("2.9", 2), (".inf", 10), ("1e99", u32::MAX)]
    {
        assert_eq!(
            server(&local(&format!("sampling: {{max_rpm: {value}}}"))).sampling.max_rpm,
            rpm,
            "{value}"
        );
    }
    assert_eq!(server(&local("sampling: {max_tool_rounds: 0}")).sampling.max_tool_rounds, 0);
}

#[test]
fn durations_are_seconds_or_words() {
    let ten_years = seconds(10 * 365 * 24 * 3600);
    for (value, idle, warnings) in [
        ("0.25", Some(Duration::from_millis(250)), 0),
        ("'30'", seconds(30), 0),
        ("1h 30m", seconds(5400), 0),
        ("0", None, 0),
        ("0s", None, 0),
        ("1e300", ten_years, 0),
        ("5000years", ten_years, 0),
        ("-1", None, 1),
        ("soon", None, 1),
        ("nan", None, 1),
        ("[1]", None, 1),
    ] {
        let config = local(&format!("idle_timeout_seconds: {value}"));
        assert_eq!(
            (server(&config).connection_settings.idle_timeout, config.warnings().len()),
            (idle, warnings),
            "{value}"
        );
    }
}

#[test]
fn zero_turns_limits_off_but_not_the_keepalive() {
    let config = local(
        "timeout: 0, connect_timeout: 0, keepalive_interval: 0, elicitation: {timeout: 0}, \
         lifecycle: {breaker_threshold: 0, max_in_flight: 0, parked_retry: 0}",
    );
    let (call_settings, connection_settings) =
        (&server(&config).call_settings, &server(&config).connection_settings);
    assert_eq!(
        (call_settings.timeout, call_settings.max_call_time, call_settings.question_timeout),
        (None, None, None)
    );
    assert_eq!((connection_settings.connect_timeout, connection_settings.retries.parked_retry), (None, None));
    assert_eq!(
        (connection_settings.breaker_threshold, connection_settings.max_in_flight),
        (u32::MAX, usize::MAX)
    );
    assert_eq!(connection_settings.keepalive_interval, Duration::from_secs(5));
    assert_eq!(server(&local("elicitation: {timeout: -3}")).call_settings.question_timeout, seconds(1));
}

#[test]
fn the_ceiling_follows_a_longer_timeout_unless_it_is_set() {
    assert_eq!(server(&local("timeout: 2h")).call_settings.max_call_time, seconds(7200));
    assert_eq!(server(&local("timeout: 2h, max_call_time: 1m")).call_settings.max_call_time, seconds(60));
}

#[test]
fn a_timeout_that_looks_like_milliseconds_warns_and_stays_seconds() {
    let config = local("timeout: 30000");
    assert_eq!(server(&config).call_settings.timeout, seconds(30_000));
    assert_warns(&config, &["s.timeout: is in seconds, but looks like milliseconds"]);
    assert_warns(&local("timeout: 30000s, connect_timeout: 7200"), &[]);
}

#[test]
fn sizes_are_bytes_or_have_a_unit() {
    for (value, size, warnings) in [
        ("4096", 4096, 0),
        ("1.5 kib", 1536, 0),
        ("2MB", 2_000_000, 0),
        ("0", usize::MAX, 0),
        ("big", 80 << 20, 1),
    ] {
        let config = parse(&format!("mcp_servers:\nhermes_mcp: {{max_message_size: {value}}}"));
        assert_eq!(
            (config.settings().max_message_size, config.warnings().len()),
            (size, warnings),
            "{value}"
        );
    }
}

#[test]
fn hidden_whitespace_is_kept_and_named_but_not_shown() {
    let config = entry_with("command: c, args: [a, b, '${KEY}']", &[("KEY", "hunter2\n")]);
    assert_eq!(stdio(&config).args[2], "hunter2\n");
    assert_warns(&config, &["s.args[2]: starts or ends with whitespace"]);
    assert!(!config.warnings()[0].to_string().contains("hunter2"));
}
