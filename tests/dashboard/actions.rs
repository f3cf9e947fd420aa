//! What the buttons do.

use std::fs;

use rustix::process::Signal;

use super::*;

#[test]
fn a_server_is_restarted_disabled_and_enabled() {
    let home = home_with(json!({}));
    let (mut gateway, dashboard) = (Gateway::start(&home), Dashboard::start(&home));
    let pid = gateway.server_pid("demo");
    let page =
        dashboard.press(&dashboard.wait_for("/", "Restart"), "/restart").says(200, &["Restarted demo."]);
    assert_ne!(gateway.server_pid("demo"), pid);
    let page = dashboard.press(&page, "/disable").says(200, &["Disabled demo."]);
    cli::wait_for_state(&home, "demo", "disabled");
    dashboard.post("/try?server=demo&tool=echo", "").says(400, &["disabled in the config"]);
    dashboard.press(&page, "/enable");
    gateway.wait_for_tool("demo__echo");
}

#[test]
fn a_tool_is_turned_off_and_on_in_a_config_and_in_a_wrapped_server() {
    let home = home_with(json!({}));
    let dashboard = Dashboard::start(&home);
    for (mut gateway, server, tool) in
        [(Gateway::start(&home), "demo", "demo__echo"), (wrapped(&home), "own", "echo")]
    {
        gateway.wait_for_tool(tool);
        let page = dashboard.wait_for(&format!("/server?server={server}"), "Turn off");
        dashboard.press(&page, "/turn-off").says(200, &["Turned echo off."]);
        wait_until("the tool to go", || !gateway.offers(tool));
        dashboard.press(&dashboard.wait_for(&format!("/server?server={server}"), "Turn on"), "/turn-on");
        gateway.wait_for_tool(tool);
    }
}

#[test]
fn a_tool_is_listed_tried_and_recorded() {
    let home = home_with(json!({"rules": [{"deny": "demo.write"}]}));
    let dashboard = Dashboard::start(&home);
    dashboard.press(&dashboard.get("/server?server=demo"), "/list");
    dashboard.wait_for("/server?server=demo&job=1", "demo lists");
    dashboard.post(
        "/try?server=demo&tool=arguments",
        "arg.text=007&arg.count=7&arg.flag=false&arg.list=[1]&arg.map=",
    );
    dashboard
        .wait_for("/tool?server=demo&tool=arguments", r#"{"text":"007","count":7,"flag":false,"list":[1]}"#);
    dashboard.wait_for("/calls?agent=dashboard", "demo.arguments");

    dashboard.post("/try?server=demo&tool=arguments", "arg.count=1.5");
    dashboard.wait_for("/tool?server=demo&tool=arguments", "'count' must be of type integer");
    dashboard.post("/try?server=demo&tool=write", "arg.key=a");
    dashboard.wait_for("/tool?server=demo&tool=write", "failed").says(200, &["This tool is turned off"]);
    assert_eq!(["arguments", "write"].map(|tool| home.ledger("demo").runs(tool)), [1, 0]);
}

#[test]
fn a_tried_tool_ends_with_the_dashboard() {
    let home = home_with(json!({}));
    let mut dashboard = Dashboard::start(&home);
    let headers = format!("Host: {}\r\nPrefer: respond-async\r\n", dashboard.host);
    dashboard.send("POST", &dashboard.with_token("/try?server=demo&tool=hang"), &headers, "");
    wait_until("the call", || home.ledger("demo").runs("hang") == 1);
    support::process::signal(dashboard.process.0.id(), Signal::INT);
    assert!(dashboard.process.wait().success());
    assert!(home.ledger("demo").survivors().is_empty());
}

#[test]
fn an_agents_call_waits_on_every_screen_until_it_is_answered() {
    let home = home_with(json!({"rules": [{"ask": "demo.write"}]}));
    let (mut gateway, dashboard) = (Gateway::start(&home), Dashboard::start(&home));
    for (answer, runs) in [("/deny", 0), ("/allow", 1)] {
        let call = gateway.begin_call("demo__write", json!({"key": "k"}));
        let pages =
            ["/", "/server?server=demo", "/calls", "/other"].map(|it| dashboard.wait_for(it, "(1 waiting)"));
        for page in &pages {
            assert_mentions(
                &page.text(),
                &["wants to call demo.write", r#"{"key":"k"}"#, r#"{ask: "demo.write"}"#],
            );
        }
        dashboard.press(&pages[2], answer).says(200, &["ed demo.write."]);
        gateway.reply(&call);
        dashboard.press(&pages[0], "/allow").says(409, &["has had its answer"]);
        assert_eq!(home.ledger("demo").runs("write"), runs);
    }
}

#[test]
fn a_tried_tool_waits_for_a_real_yes_whatever_the_flags_say() {
    let home = Home::new();
    let servers = [home.server("ruled"), home.server("stranger").set("trust", "untrusted")];
    home.configure_with(servers, json!({"rules": [{"ask": "ruled.write"}]}));
    let dashboard = Dashboard::spawn(&mut cli::command(&home, &["dashboard", "--no-browser", "--yes"]));
    for (server, allow, deny) in [("ruled", "/allow", "/deny"), ("stranger", "/answer", "/answer")] {
        for (path, outcome, runs) in [(deny, "did not approve", 0), (allow, "Result ok", 1)] {
            dashboard.post(&format!("/try?server={server}&tool=write"), "arg.key=k");
            let mut answers = wait_for("the question", || {
                let page = dashboard.get("/calls");
                Some(page.addresses("action", path))
                    .filter(|it| !it.is_empty() && page.body.contains("(1 waiting)"))
            });
            assert_eq!(home.ledger(server).runs("write"), 0);
            dashboard.visit("POST", &if runs == 0 { answers.pop().unwrap() } else { answers.remove(0) }, "");
            let page = dashboard.wait_for(&format!("/tool?server={server}&tool=write"), outcome);
            assert_eq!((home.ledger(server).runs("write"), page.text().contains("waiting")), (runs, false));
        }
    }
}

#[test]
fn only_the_change_that_was_shown_is_approved() {
    let home = Home::new();
    let pinned = |tools: &str| home.server("demo").quirk(format!("tools={tools}")).set("pin_tools", true);
    Gateway::serving(&home, [pinned("echo")]).assert_echoes("demo");
    let (mut gateway, dashboard) = (Gateway::serving(&home, [pinned("echo,extra")]), Dashboard::start(&home));
    let page = dashboard
        .wait_for("/server?server=demo", "extra is new")
        .says(200, &[r#"+ "description": "demo/extra""#]);

    let file = home.path().join("mcp-pins/demo.json");
    let pins = fs::read_to_string(&file).unwrap();
    fs::write(&file, pins.replace("demo/extra", "something else")).unwrap();
    dashboard.press(&page, "/approve").says(400, &["Nothing was approved"]);
    assert!(!gateway.offers("demo__extra"));
    fs::write(&file, pins).unwrap();
    dashboard.press(&page, "/approve").says(200, &["Approved extra."]);
    gateway.wait_for_tool("demo__extra");
}
