//! Many connections, which several threads serve.

use std::thread;

use serde_json::json;

use crate::client::{ERAS, Era};
use crate::listening::Gateway;
use crate::support::Home;

#[test]
fn clients_on_several_threads_list_and_call_together() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("a").quirk("offers=resources,prompts")], &[]);
    let prompts = gateway.client(Era::Legacy).list("prompts/list", "prompts", "name");
    assert!(!prompts.is_empty());
    let _crowd = gateway.crowd();
    thread::scope(|scope| {
        for (number, era) in ERAS.into_iter().cycle().take(12).enumerate() {
            let (client, prompts) = (gateway.client(era), &prompts);
            scope.spawn(move || {
                for round in 0..40 {
                    let text = format!("{number} {round}");
                    assert_eq!(client.call("a__echo", json!({"text": text})), text);
                    assert_eq!(client.list("prompts/list", "prompts", "name"), *prompts);
                }
            });
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn other_threads_start_only_for_a_crowd_and_serve_it() {
    let home = Home::new();
    let gateway = Gateway::serving(&home, [home.server("a")], &[]);
    let has_other_threads = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", gateway.process.0.id())).unwrap();
        threads
            .flatten()
            .flat_map(|it| std::fs::read_to_string(it.path().join("comm")))
            .any(|it| it == "mcp-http\n")
    };
    let client = gateway.client(Era::Modern);
    assert_eq!(client.call("a__echo", json!({"text": "alone"})), "alone");
    assert!(!has_other_threads());

    let _crowd = gateway.crowd();
    assert_eq!(client.call("a__echo", json!({"text": "among others"})), "among others");
    assert_eq!(has_other_threads(), thread::available_parallelism().unwrap().get() > 1);
}
