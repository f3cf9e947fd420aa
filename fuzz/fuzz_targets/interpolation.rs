//! Any template in an entry: text without a reference stays, and a value is never expanded again.

#![no_main]

use std::sync::LazyLock;

use hermes_mcp::Config;
use hermes_mcp::internal::config::Launch;
use serde_json::json;

const UNNAMED: &str = "A_NAME_THAT_THE_INPUT_DOES_NOT_HAVE";
const SECRET: &str = "only a second expansion finds this";

static EMPTY: LazyLock<Config> = LazyLock::new(|| {
    let variables = [("A", format!("${{{UNNAMED}}}")), ("B", String::new()), (UNNAMED, SECRET.into())];
    Config::loader().home("/nonexistent").environment(variables).empty().unwrap()
});

libfuzzer_sys::fuzz_target!(|template: &str| {
    let _ = EMPTY.with_server("remote", json!({"url": template, "headers": {"X-Key": template}}));
    let config =
        EMPTY.with_server("local", json!({"command": "c", "args": [template], "env": {"E": template}}));
    for server in config.servers() {
        let Launch::Stdio(launch) = &server.launch else { panic!("an argument changed the transport") };
        let [argument] = &launch.args[..] else { panic!("one argument became {:?}", launch.args) };
        assert!(argument == template || template.contains("${"));
        assert!(!argument.contains(SECRET) || template.contains(UNNAMED) || template.contains(SECRET));
    }
});
