//! `memory_budget`, among several clients.

use std::io::Read;

use serde_json::json;

use crate::client::{ERAS, Era, text};
use crate::http::Response;
use crate::listening::{self, Gateway};
use crate::support::Home;

const MIB: usize = 1 << 20;

fn on_a_budget(home: &Home) -> Gateway {
    home.configure_with([home.server("demo"), home.server("other")], json!({"memory_budget": "4MiB"}));
    Gateway::start(&mut listening::command(home, &["--stall-timeout", "1h"]))
}

#[test]
fn an_upload_that_finds_no_room_is_refused_under_its_id_and_gets_through_later() {
    let home = Home::new();
    let (gateway, gate) = (on_a_budget(&home), home.gate("call"));
    let padding = "x".repeat(3 * MIB);
    let holder = gateway
        .client(Era::Modern)
        .prepare_call("demo__wait", json!({"gate": gate.path(), "padding": padding}))
        .begin();
    home.ledger("demo").wait_for_runs("wait", 1);
    let large = ERAS.map(|era| {
        gateway.client(era).prepare_call("other__echo", json!({"text": "fits", "padding": padding}))
    });

    let refused = large[0].send();
    let (status, reply) = (refused.status, refused.json());
    assert_eq!(
        (status, &reply["id"], &reply["error"]["data"]["hermes-mcp/code"]),
        (503, &json!(1), &json!("overloaded"))
    );
    assert_eq!(gateway.client(Era::Legacy).call("other__echo", json!({"text": "small"})), "small");
    assert_eq!(home.ledger("other").runs("echo"), 1);

    gate.open();
    Response::read(holder).messages();
    for request in large {
        assert_eq!(text(&request.send().messages()[0]["result"]), "fits");
    }
}

#[test]
fn a_client_that_does_not_read_gives_up_the_memory_that_another_needs() {
    let home = Home::new();
    let gateway = on_a_budget(&home);
    let client = gateway.client(Era::Modern);
    let mut deaf = client.prepare_call("demo__big", json!({"bytes": 24 * MIB})).begin();
    // More than headers and heartbeats, which come before the result if that is slow.
    deaf.read_exact(&mut [0; 4096]).unwrap();
    assert_eq!(client.call("other__big", json!({"bytes": 2 * MIB})).len(), 2 * MIB);
    gateway.wait_to_say("a client was cut off");
}
