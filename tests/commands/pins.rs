//! A tool that is held, as each command shows it.

use insta::assert_snapshot;

use crate::session::Session;

#[test]
fn from_a_change_to_its_approval() {
    let config = |tools| {
        format!("mcp_servers: {{s: {{command: fixture, args: ['tools={tools}'], trust: untrusted}}}}")
    };
    let mut session = Session::with_config(&config("echo"));
    session.run_all(&["call s.echo text=hi", "call s"]);
    session.write("home/config.yaml", &config("echo,pid"), 0o600);
    session.run_all(&[
        "call s.pid",
        "doctor",
        "approve s --dry-run",
        "approve s --json",
        "approve s --json --yes",
        "approve s",
    ]);
    assert_snapshot!(session.transcript());
}
