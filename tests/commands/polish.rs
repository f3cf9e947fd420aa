//! What all commands have in common.

use insta::assert_snapshot;
use serde_json::json;

use crate::cli::{self, Running, assert_mentions};
use crate::session::Session;
use crate::terminal::Terminal;

const DEMO: &str = "mcp_servers: {demo: {command: hermes-mcp, args: [sample]}}";

#[test]
fn every_command_has_an_example_in_its_help() {
    let mut session = Session::new();
    let help = session.run("--help").stdout;
    let listed = help.lines().skip_while(|line| *line != "Set up:").take_while(|line| *line != "Options:");
    let commands: Vec<_> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(["wrap", "doctor", "token"].iter().all(|command| commands.contains(command)), "{help}");
    for command in commands.into_iter().filter(|command| !command.is_empty()) {
        assert_mentions(&session.run(&format!("{command} --help")).stdout, &["Example", "  hermes-mcp "]);
    }
}

#[test]
fn typos_get_suggestions() {
    let mut session = Session::with_config(DEMO);
    session.run_all(&[
        "disable demi",
        "test dmeo --json",
        "call demo.ecko",
        "call demo.echo txet=hi",
        "call demo.add a=one b=2",
        "call mcp__demo__echo",
        "configure demo --exclude countdown",
        "call demo.countdown from=1",
        "disable demo",
        "call demo.echo text=hi",
        "list --jsno",
    ]);
    assert_snapshot!(session.transcript());
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert_mentions(
            &Session::new().run(&format!("completions {shell}")).exits(0).stdout,
            &["doctor", "no-test"],
        );
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let session = Session::with_config(DEMO);
    for line in ["list", "get demo --json", "doctor", "tools", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let stderr = tempfile::tempfile().unwrap();
        let status =
            Running::spawn(session.command(line).stdout(writer).stderr(stderr.try_clone().unwrap())).wait();
        assert_eq!((status.code(), &*cli::contents(&stderr)), (Some(0), ""), "{line}");
    }
}

#[test]
fn colour_is_for_terminals_and_honours_no_color() {
    let session = Session::with_config(DEMO);
    let mut plain = session.command("get nothing");
    plain.env("NO_COLOR", "1");
    assert!(!Terminal::start(plain, 80).exits(2).contains('\x1b'));
    assert!(Terminal::start(session.command("get nothing"), 80).exits(2).contains("\x1b[31m"));
}

#[test]
fn a_table_fits_the_terminal() {
    let session = Session::with_config(&DEMO.replace("sample", &"long ".repeat(40)));
    let screen = Terminal::start(session.command("list"), 60).exits(0);
    assert_eq!(screen.lines().map(|line| line.chars().count()).max(), Some(60), "{screen}");
}

#[test]
fn a_spinner_turns_while_a_server_starts() {
    let session = Session::new();
    let gate = session.home.gate("start");
    let line = format!("add slow -y -- fixture hold:initialize={gate}");
    let mut terminal = Terminal::start(session.command(&line), 80);
    terminal.answer("Connecting to slow", "");
    gate.open();
    assert_mentions(&terminal.exits(0), &["Added slow"]);
}

#[test]
fn a_server_cannot_steer_the_terminal() {
    let mut session = Session::with_config(
        r#"mcp_servers:
  a: {command: fixture, args: ["stderr=\e]0;title\a\e[2J", exit=1]}
  b: {command: fixture, args: ["tools=\e[2Jx"], tools: {exclude: ["\e[2J"]}}"#,
    );
    session.run_all(&["doctor", "doctor --json", "list", "get a", "test", "tools"]);
    assert!(!session.transcript().contains(['\x1b', '\x07']), "{:?}", session.transcript());
}

#[test]
fn one_tool_is_shown_with_its_parameters() {
    let properties = json!({
        "path": {"type": "string", "description": "Where\nto \u{1b}[31mlook"},
        "depth": {"anyOf": [{"$ref": "#/$defs/Count"}, {"type": "null"}], "default": 1},
        "order": {"enum": ["name", "date"]},
        "extra": {},
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["path"], "$defs": {"Count": {"type": "integer"}}});
    let tools = json!({"tools": [{"name": "list.files", "description": "Lists files.\n\nAll of them.", "inputSchema": schema}]});
    let listing = format!(r#"raw:tools/list={{"jsonrpc":"2.0","id":$ID,"result":{tools}}}%0A"#);
    let servers = json!({"my.disk": {"command": "fixture", "args": [listing]}});
    let mut session = Session::with_config(&json!({"mcp_servers": servers}).to_string());
    session.run_all(&["tools my.disk.list.files", "tools my.disk.list.file", "tools other.tool"]);
    assert_snapshot!(session.transcript());
    let rows = session.run("tools my.disk.list.files --json").json();
    assert_eq!((rows.as_array().unwrap().len(), &rows[0]["inputSchema"]), (1, &schema));
}
