//! What depends on who the client is: the instructions, and the tools for resources and prompts.

use serde_json::{Value, json};

use crate::cli::{self, assert_mentions};
use crate::gateway::{Era, Gateway};
use crate::support::{Entry, Home};

fn warm(servers: impl FnOnce(&Home) -> Vec<Entry>) -> Home {
    let home = Home::new();
    Gateway::serving(&home, servers(&home)).close();
    home
}

/// Its greeting comes once the servers are known, however slow the machine.
fn client(home: &Home, name: &'static str, era: Era) -> (Gateway, Value) {
    let mut gateway = Gateway::connect(&mut cli::command(home, &["run"]), era);
    let greeting = gateway.greet_as(name, json!({}));
    (gateway, greeting)
}

#[test]
fn every_server_has_its_share_of_the_instructions_and_a_tool_has_the_rest() {
    let sizes = [("first", 9000), ("short", 100), ("last", 1500)];
    let home = warm(|home| {
        sizes
            .map(|(name, size)| home.server(name).quirk("tools=pid").quirk(format!("instructions={size}")))
            .into()
    });
    let count = |text: &Value| text.as_str().unwrap().matches('x').count();
    for era in [Era::Legacy, Era::Modern] {
        let (mut gateway, greeting) = client(&home, "claude-code", era);
        let text = greeting["instructions"].as_str().unwrap();
        assert!((2040..=2048).contains(&text.len()), "{}", text.len());
        let shares: Vec<_> = text.split("## ").skip(1).map(|section| section.matches('x').count()).collect();
        assert!(shares[0] > 800 && shares[1] == 100 && shares[2] > 800, "{shares:?}");

        assert_eq!(gateway.names()[3..], ["first__read_instructions", "last__read_instructions"]);
        assert_eq!(count(&gateway.tools()[4]["description"]), 1500 - shares[2]);
        assert_eq!(gateway.call("first__read_instructions", json!({})).text(), "x".repeat(9000));

        for name in ["codex-mcp-client", "e2e"] {
            let (mut gateway, greeting) = client(&home, name, era);
            assert_eq!((count(&greeting["instructions"]), gateway.names().len()), (10_600, 3));
        }
    }
}

#[test]
fn instructions_that_come_after_the_greeting_are_in_a_tool() {
    let home = Home::new();
    let gate = home.gate("handshake");
    home.configure([home
        .server("late")
        .quirks(&["tools=pid", "instructions=5"])
        .quirk(format!("hold:initialize={gate}"))]);
    let mut gateway = Gateway::spawn(&mut cli::command(&home, &["run"]), Era::Legacy);
    assert_eq!(gateway.greet_as("opencode", json!({})).get("instructions"), None);
    gate.open();
    gateway.wait_for_tool("late__read_instructions");
    assert_mentions(gateway.tools()[1]["description"].as_str().unwrap(), &["xxxxx"]);
}

#[test]
fn a_client_with_its_own_resource_tools_gets_ours_only_where_the_config_says_so() {
    let home = warm(|home| {
        let server = |name| home.server(name).quirks(&["tools=pid", "offers=resources,prompts"]);
        vec![server("a"), server("b").set("tools", json!({"resources": true}))]
    });
    for era in [Era::Legacy, Era::Modern] {
        for name in ["claude-code", "codex-mcp-client", "gemini-cli-mcp-client", "opencode"] {
            let names = client(&home, name, era).0.names();
            assert_eq!(names, ["a__pid", "b__pid", "b__list_resources", "b__read_resource"]);
        }
        assert_eq!(client(&home, "e2e", era).0.names().len(), 10);
    }
}
