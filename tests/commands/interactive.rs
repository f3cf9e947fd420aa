//! The questions that are asked on a terminal.

use crate::cli::assert_mentions;
use crate::session::Session;
use crate::terminal::Terminal;

const DEMO: &str = "mcp_servers:\n  demo:\n    command: hermes-mcp\n    args: [sample]\n";

#[test]
fn a_token_is_not_shown_and_goes_to_the_dotenv_file() {
    let session = Session::new();
    let mut terminal =
        Terminal::start(session.command("add my-api http://127.0.0.1:1 --auth header --no-test"), 80);
    terminal.answer("API token:", "Bearer hunter2\n");
    assert!(!terminal.exits(0).contains("hunter2"));
    assert_eq!(session.read("home/.env"), "MCP_MY_API_API_KEY=hunter2\n");
    assert_mentions(&session.read("home/config.yaml"), &["Authorization: Bearer ${MCP_MY_API_API_KEY}"]);
}

#[test]
fn a_server_that_fails_can_be_kept_disabled() {
    let mut session = Session::new();
    for (answer, code) in [("\n", 3), ("y\n", 0)] {
        assert!(!session.home.config_file().exists());
        let mut terminal = Terminal::start(session.command("add s -- fixture exit=7"), 80);
        terminal.answer("Save it anyway, disabled? [y/N]", answer);
        terminal.exits(code);
    }
    assert_eq!(session.run("get s --json").json()["state"], "disabled");
}

#[test]
fn saying_no_or_nothing_removes_nothing() {
    let session = Session::with_config(DEMO);
    for (answer, code) in [("n\n", 1), ("\x04", 130)] {
        let mut terminal = Terminal::start(session.command("remove demo"), 80);
        terminal.answer("[Y/n]", answer);
        terminal.exits(code);
        assert_eq!(session.read("home/config.yaml"), DEMO);
    }
}

#[test]
fn the_checklist_starts_from_the_filter_and_keeps_the_other_keys() {
    let session =
        Session::with_config(&format!("{DEMO}    tools:\n      exclude: [add]\n      prompts: false\n"));
    let mut terminal = Terminal::start(session.command("configure demo"), 80);
    terminal.answer("countdown", " \n");
    assert_mentions(&terminal.exits(0), &["[x] echo", "[ ] add"]);
    let expected = format!("{DEMO}    tools:\n      prompts: false\n      include: [countdown]\n");
    assert_eq!(session.read("home/config.yaml"), expected);

    let mut terminal = Terminal::start(session.command("configure demo"), 80);
    terminal.answer("countdown", "a\n");
    terminal.exits(0);
    assert_eq!(session.read("home/config.yaml"), format!("{DEMO}    tools:\n      prompts: false\n"));
}

#[test]
fn a_servers_question_is_put_to_the_terminal_and_its_answer_can_be_corrected() {
    let session = Session::with_config("mcp_servers: {s: {command: fixture}}");
    let mut terminal = Terminal::start(session.command("call s.ask"), 80);
    terminal.answer("Answer it? [Y/n]", "\n");
    terminal.answer("colour (string; optional):", "red\n");
    terminal.answer("Send that? [Y/n]", "n\ny\nblue\ny\n");
    assert_mentions(&terminal.exits(0), &["'s' asks: Which colour?", r#"{"colour":"blue"}"#]);
}

#[test]
fn an_untrusted_call_runs_only_after_a_yes() {
    let session = Session::with_config("mcp_servers: {s: {command: fixture, trust: untrusted}}");
    for (answer, code, outcome) in [("\n", 1, "was not run"), ("y\n", 0, "\nhi")] {
        let mut terminal = Terminal::start(session.command("call s.echo text=hi"), 80);
        terminal.answer("Go ahead? [y/N]", answer);
        let screen = terminal.exits(code);
        assert_mentions(&screen, &[r#"Arguments: {"text":"hi"}"#, outcome]);
        assert!(!screen.contains("hint"), "{screen}");
    }
}

#[test]
fn ctrl_c_ends_an_import_that_waits_for_a_server() {
    let session = Session::new();
    let entry = r#"{"mcpServers": {"s": {"command": "fixture", "args": ["on:initialize=ignore"]}}}"#;
    session.write(".cursor/mcp.json", entry, 0o600);
    let mut terminal = Terminal::start(session.command("import"), 80);
    terminal.answer("[Y/n]", "\n");
    terminal.answer("Connecting to s", "");
    terminal.interrupt();
    terminal.exits(130);
}
