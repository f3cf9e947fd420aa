//! Tasks: the extension of the stateless era, and the experimental ones of 2025-11-25.

use serde_json::{Value, json};

use crate::client::{self, Client};
use crate::gateway::{Era, Gateway};
use crate::listening;
use crate::support::{Home, wait_for, wait_until};
use crate::{ERAS, PAIRS, cli, configure, connect, received, server};

const TASKS: &str = "io.modelcontextprotocol/tasks";
const RELATED: &str = "io.modelcontextprotocol/related-task";

fn takes_tasks() -> Value {
    json!({"elicitation": {}, "tasks": {}, "extensions": {TASKS: {}}})
}

fn home_with(era: Era, settings: Value) -> Home {
    let home = Home::new();
    configure(&home, ["a", "b"].map(|name| server(&home, name, era)), settings);
    home
}

/// The arguments of a task that works until [`open`].
fn gated(home: &Home) -> Value {
    json!({"gate": home.scratch().join("gate")})
}

fn open(home: &Home) {
    std::fs::write(home.scratch().join("gate"), "").unwrap();
}

fn name(name: &str) -> Value {
    json!({"action": "accept", "content": {"name": name}})
}

/// Starts a task in the way of either era, and returns the parameters that name it.
#[track_caller]
fn start(gateway: &mut Gateway, tool: &str, arguments: Value) -> Value {
    let handle =
        gateway.request("tools/call", json!({"name": tool, "arguments": arguments, "task": {}})).result();
    let task = if handle["resultType"] == "task" { &handle } else { &handle["task"] };
    assert_eq!(task["status"], "working", "{handle}");
    json!({"taskId": task["taskId"]})
}

#[track_caller]
fn wait_for_status(gateway: &mut Gateway, task: &Value, status: &str) -> Value {
    wait_for(status, || {
        Some(gateway.request("tasks/get", task.clone()).result()).filter(|it| it["status"] == status)
    })
}

#[track_caller]
fn outcome(gateway: &mut Gateway, era: Era, task: &Value) -> String {
    let mut result = wait_for_status(gateway, task, "completed")["result"].take();
    if era == Era::Legacy {
        result = gateway.request("tasks/result", task.clone()).result();
        assert_eq!(result["_meta"][RELATED], *task);
    }
    client::text(&result)
}

fn outcomes(home: &Home) -> Vec<Value> {
    let calls = cli::run(home, &["history", "--json"]).exits(0).json();
    calls.as_array().unwrap().iter().map(|call| call["outcome"].clone()).collect()
}

#[test]
fn a_client_gets_handles_that_never_clash_and_each_is_one_call_in_the_history() {
    for (client_era, server_era) in PAIRS {
        let home = home_with(server_era, json!({}));
        let (mut gateway, greeting) = connect(&home, &[], client_era, takes_tasks());
        let offered = &greeting["capabilities"];
        assert_eq!(offered["extensions"].get(TASKS).is_some(), client_era == Era::Modern);
        assert_eq!(offered.get("tasks").is_some(), client_era == Era::Legacy);
        let [a, b] = ["a__job", "b__job"].map(|tool| start(&mut gateway, tool, gated(&home)));
        assert_eq!(wait_for_status(&mut gateway, &a, "working")["statusMessage"], "busy");
        assert_eq!(gateway.call("a__show", json!({})).text(), "a show", "a task holds up no call");
        open(&home);
        assert_eq!([&a, &b].map(|task| outcome(&mut gateway, client_era, task)), ["a done", "b done"]);
        assert_eq!(gateway.request("tasks/get", json!({"taskId": "0"})).error()["code"], -32602);
        gateway.close();
        assert_eq!(outcomes(&home), ["ok"; 3]);
    }
}

#[test]
fn any_other_caller_gets_the_result_with_progress_and_can_cancel() {
    for (client_era, server_era) in PAIRS {
        let home = home_with(server_era, json!({}));
        let (mut gateway, _) = connect(&home, &[], client_era, json!({}));
        let params = json!({"name": "a__job", "arguments": gated(&home), "_meta": {"progressToken": "p"}});
        let cancelled = gateway.begin("tools/call", params.clone());
        assert_eq!(gateway.notification("notifications/progress")["message"], "busy");
        gateway.cancel(&cancelled);
        wait_until("the cancellation", || received(&home, "a", "tasks/cancel").len() == 1);
        let call = gateway.begin("tools/call", params);
        open(&home);
        let reply = gateway.reply(&call);
        assert_eq!(reply.text(), "a done");
        assert!(!reply.line.contains(RELATED));
        let error = json!({"code": -32000, "message": "No", "data": 7});
        assert_eq!(gateway.call("a__job", json!({"error": error})).error(), error);
        cli::assert_mentions(&cli::run(&home, &["call", "b.job"]).exits(0).stdout, &["b done"]);
    }
}

#[test]
fn a_tool_needs_no_task_of_a_client_that_knows_none() {
    let home = home_with(Era::Legacy, json!({}));
    for (capabilities, support) in [(json!({}), "optional"), (takes_tasks(), "required")] {
        let tools = connect(&home, &[], Era::Legacy, capabilities).0.tools();
        assert_eq!(
            tools.iter().find(|it| it["name"] == "a__job").unwrap()["execution"]["taskSupport"],
            support
        );
    }
    let refusal =
        connect(&home, &[], Era::Modern, json!({})).0.request("tasks/get", json!({"taskId": "0"})).error();
    assert_eq!(refusal["code"], -32021);
}

#[test]
fn a_tasks_question_reaches_its_client_in_the_way_of_its_era() {
    for (client_era, server_era) in PAIRS {
        let home = home_with(server_era, json!({}));
        let (mut gateway, _) = connect(&home, &["--shared"], client_era, takes_tasks());
        let task = start(&mut gateway, "a__job", json!({"ask": true}));
        let asking = wait_for_status(&mut gateway, &task, "input_required");
        if client_era == Era::Modern {
            let (key, question) = asking["inputRequests"].as_object().unwrap().iter().next().unwrap();
            assert_eq!(question["params"]["message"], "The server 'a' asks: Who?");
            gateway
                .request(
                    "tasks/update",
                    json!({"taskId": task["taskId"], "inputResponses": {key: name("Ada")}}),
                )
                .result();
        } else {
            gateway.begin("tasks/result", task.clone());
            let question = gateway.question("elicitation/create");
            gateway.answer(question, name("Ada"));
        }
        assert_eq!(outcome(&mut gateway, client_era, &task), "a Ada");
    }
}

#[test]
fn a_question_of_a_followed_task_does_not_start_it_again() {
    for era in ERAS {
        let home = home_with(era, json!({}));
        let gateway = listening::Gateway::start(&mut listening::command(&home, &[]));
        let client = gateway.client(client::Era::Modern);
        let mut params = json!({"name": "a__job", "arguments": {"ask": true}});
        let asked = client.result("tools/call", params.clone());
        let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
        (params["inputResponses"], params["requestState"]) =
            (json!({key: name("Ada")}), asked["requestState"].clone());
        assert_eq!(client::text(&client.result("tools/call", params)), "a Ada");
        assert_eq!(received(&home, "a", "tools/call").len(), 1);
    }
}

#[test]
fn a_servers_notification_is_passed_on_without_waiting_for_a_poll() {
    for (client_era, server_era) in PAIRS {
        let home = home_with(server_era, json!({}));
        let (mut gateway, _) = connect(&home, &["--server", "a"], client_era, takes_tasks());
        let task = start(&mut gateway, "job", json!({"gate": gated(&home)["gate"], "poll": 3_600_000}));
        wait_until("the first poll", || !received(&home, "a", "tasks/get").is_empty());
        let mut method = "notifications/tasks/status";
        if client_era == Era::Modern {
            gateway
                .begin("subscriptions/listen", json!({"notifications": {"taskIds": [task["taskId"], "0"]}}));
            let granted = gateway.notification("notifications/subscriptions/acknowledged");
            assert_eq!(granted["notifications"], json!({"taskIds": [task["taskId"]]}));
            method = "notifications/tasks";
        }
        open(&home);
        let notice = gateway.notification(method);
        assert_eq!((&notice["taskId"], &notice["status"]), (&task["taskId"], &json!("completed")));
    }
}

#[test]
fn a_cancelled_task_and_one_whose_client_has_left_stop_at_their_server() {
    for (client_era, server_era) in PAIRS {
        let home = home_with(server_era, json!({}));
        let (mut gateway, _) = connect(&home, &["--shared"], client_era, takes_tasks());
        let (mut other, _) = connect(&home, &["--shared"], client_era, takes_tasks());
        let [task, _] = [(); 2].map(|()| start(&mut gateway, "a__job", gated(&home)));
        assert_eq!(other.request("tasks/cancel", task.clone()).error()["code"], -32602);
        gateway.request("tasks/cancel", task.clone()).result();
        assert_eq!(gateway.request("tasks/get", task).result()["status"], "cancelled");
        wait_until("the cancellation", || received(&home, "a", "tasks/cancel").len() == 1);
        gateway.close();
        wait_until("the other's", || received(&home, "a", "tasks/cancel").len() == 2);
    }
}

#[test]
fn tasks_end_with_their_server_and_even_an_idempotent_one_is_not_started_again() {
    for era in ERAS {
        let home = home_with(era, json!({}));
        let (mut gateway, _) = connect(&home, &[], Era::Legacy, takes_tasks());
        let followed = gateway.begin("tools/call", json!({"name": "a__job", "arguments": gated(&home)}));
        let task = start(&mut gateway, "a__job", gated(&home));
        gateway.call("a__crash", json!({}));
        gateway.reply(&followed).assert_failed("outcome_unknown", &["task"]);
        assert_eq!(
            gateway.request("tasks/result", task.clone()).error()["data"]["hermes-mcp/code"],
            "outcome_unknown"
        );
        // The new process gives this one an id that a lost one had.
        assert_eq!(gateway.call("a__job", json!({})).text(), "a done");
        wait_for_status(&mut gateway, &task, "failed");
        assert_eq!(received(&home, "a", "tools/call").len(), 4);
    }
}

#[test]
fn a_server_with_a_task_is_neither_idle_nor_too_old() {
    for (era, limit) in ERAS.into_iter().zip(["idle_timeout_seconds", "max_lifetime_seconds"]) {
        let home = Home::new();
        configure(&home, ["a", "b"].map(|name| server(&home, name, era).tune(limit, 1)), json!({}));
        let (mut gateway, _) = connect(&home, &[], Era::Modern, takes_tasks());
        let task = start(&mut gateway, "a__job", json!({"gate": gated(&home)["gate"], "poll": 3_600_000}));
        // The other server is the clock.
        for _ in 0..2 {
            gateway.call("b__show", json!({})).text();
            cli::wait_for_state(&home, "b", "dormant");
        }
        assert_eq!(gateway.call("a__show", json!({})).text(), "a show");
        open(&home);
        assert_eq!(outcome(&mut gateway, Era::Modern, &task), "a done");
        cli::wait_for_state(&home, "a", "dormant");
    }
}

#[test]
fn max_call_time_ends_a_task_that_a_call_waits_for_but_not_one_that_was_handed_on() {
    let home = Home::new();
    configure(&home, [server(&home, "a", Era::Modern).set("max_call_time", 3)], json!({}));
    let (mut gateway, _) = connect(&home, &[], Era::Legacy, takes_tasks());
    gateway.sync();
    let task = start(&mut gateway, "a__job", gated(&home));
    gateway.call("a__job", gated(&home)).assert_failed("timeout", &["max_call_time"]);
    assert_eq!(wait_for("the cancellation", || received(&home, "a", "tasks/cancel").pop())["taskId"], "1");
    open(&home);
    assert_eq!(outcome(&mut gateway, Era::Legacy, &task), "a done");
}

#[test]
fn rules_come_before_a_task() {
    let home = home_with(Era::Legacy, json!({"rules": [{"deny": "a.job"}, {"ask": "b.job"}]}));
    let (mut gateway, _) = connect(&home, &[], Era::Legacy, takes_tasks());
    let denied = start(&mut gateway, "a__job", json!({}));
    gateway.request("tasks/result", denied).assert_failed("refused", &["a.job"]);
    assert!(received(&home, "a", "tools/call").is_empty());

    let (mut gateway, _) = connect(&home, &[], Era::Modern, takes_tasks());
    let asked = gateway.call("b__job", json!({})).result();
    assert!(received(&home, "b", "tools/call").is_empty());
    let answers = json!({"hermes-mcp/approval": {"action": "accept"}});
    let params = json!({"name": "b__job", "arguments": {}, "inputResponses": answers, "requestState": asked["requestState"]});
    let task = json!({"taskId": gateway.request("tools/call", params).result()["taskId"]});
    assert_eq!(outcome(&mut gateway, Era::Modern, &task), "b done");
}

#[test]
fn a_secret_in_a_tasks_error_is_masked() {
    let (home, secret) = (Home::new(), "a-very-secret-value-1234");
    configure(&home, [server(&home, "a", Era::Modern).set("env", json!({"API_TOKEN": secret}))], json!({}));
    let reply = Gateway::start(&home)
        .call("a__job", json!({"error": {"code": 1, "message": secret, "data": secret}}));
    assert!(reply.error()["code"] == 1 && !reply.line.contains(secret), "{}", reply.line);
}

#[test]
fn a_failed_tasks_result_is_an_error_and_is_masked() {
    for era in ERAS {
        let (home, secret) = (Home::new(), "a-very-secret-value-1234");
        configure(&home, [server(&home, "a", era).set("env", json!({"API_TOKEN": secret}))], json!({}));
        let reply = Gateway::start(&home).call("a__job", json!({"fail": secret}));
        assert!(reply.line.contains(r#""isError":true"#) && !reply.line.contains(secret), "{}", reply.line);
    }
}

#[test]
fn a_question_about_a_task_that_has_ended_goes_to_no_other_call() {
    let home = home_with(Era::Legacy, json!({}));
    let (mut gateway, _) = connect(&home, &[], Era::Legacy, takes_tasks());
    let task = start(&mut gateway, "a__job", json!({}));
    outcome(&mut gateway, Era::Legacy, &task);
    // The server's reply is the answer that it got, which is none.
    assert_eq!(gateway.call("a__show", json!({"about": "0"})).text(), "null");
}

#[test]
fn a_call_that_becomes_a_task_while_its_server_drains_holds_up_no_other() {
    let (home, era) = (Home::new(), Era::Modern);
    configure(&home, [server(&home, "a", era).tune("max_lifetime_seconds", 2)], json!({}));
    let (mut gateway, _) = connect(&home, &[], era, takes_tasks());
    let late = home.scratch().join("late");
    let call = gateway.begin_call("a__job", json!({"gate": gated(&home)["gate"], "late": late}));
    cli::wait_for_state(&home, "a", "draining");
    std::fs::write(late, "").unwrap();
    let task = json!({"taskId": gateway.reply(&call).result()["taskId"]});
    assert_eq!(gateway.call("a__show", json!({})).text(), "a show");
    open(&home);
    assert_eq!(outcome(&mut gateway, era, &task), "a done");
}

#[test]
fn on_http_a_task_belongs_to_its_agent() {
    let home = home_with(Era::Modern, json!({"agents": {"ann": {}, "bob": {}}}));
    let gateway = listening::Gateway::start(&mut listening::command(&home, &[]));
    let [ann, bob] = ["ann", "bob"].map(|agent| cli::run(&home, &["token", "add", agent]).exits(0).stdout);
    for era in client::ERAS {
        let connect =
            |token: &str| Client::declaring(takes_tasks(), token.trim(), gateway.address, "/mcp", era);
        let maker = connect(&ann);
        let handle =
            maker.result("tools/call", json!({"name": "a__job", "arguments": gated(&home), "task": {}}));
        let task = json!({"taskId": handle.get("task").unwrap_or(&handle)["taskId"]});
        for method in ["tasks/get", "tasks/cancel"] {
            assert_eq!(connect(&bob).reply(method, task.clone())["error"]["code"], -32602);
        }
        assert_eq!(connect(&ann).result("tasks/get", task.clone())["status"], "working");
        if era == client::Era::Legacy {
            assert_eq!(maker.list("tasks/list", "tasks", "taskId"), [task["taskId"].as_str().unwrap()]);
            assert!(connect(&ann).list("tasks/list", "tasks", "taskId").is_empty());
        }
    }
    cli::run(&home, &["token", "remove", "ann"]).exits(0);
    wait_until("the end of her tasks", || received(&home, "a", "tasks/cancel").len() == 2);
}

#[test]
fn a_tasks_question_reaches_a_client_that_another_thread_serves() {
    let home = home_with(Era::Modern, json!({}));
    let gateway = listening::Gateway::start(&mut listening::command(&home, &[]));
    let _crowd = gateway.crowd();
    let client =
        Client::declaring(takes_tasks(), listening::TOKEN, gateway.address, "/mcp", client::Era::Modern);
    for _ in 0..10 {
        let handle = client.result("tools/call", json!({"name": "a__job", "arguments": {"ask": true}}));
        let next_state = || {
            let state = || client.result("tasks/get", json!({"taskId": handle["taskId"]}));
            wait_for("the task's next state", || Some(state()).filter(|it| it["status"] != "working"))
        };
        let asking = next_state();
        let key =
            asking["inputRequests"].as_object().unwrap_or_else(|| panic!("{asking}")).keys().next().unwrap();
        client.result(
            "tasks/update",
            json!({"taskId": handle["taskId"], "inputResponses": {key: name("Ada")}}),
        );
        assert_eq!(client::text(&next_state()["result"]), "a Ada");
    }
}

#[test]
fn a_remote_servers_task_is_followed_with_the_headers_that_route_it() {
    let (behind, home) = (home_with(Era::Modern, json!({})), Home::new());
    let remote = listening::Gateway::start(&mut listening::command(&behind, &[]));
    let entry = |protocol| {
        let headers = json!({"Authorization": format!("Bearer {}", listening::TOKEN)});
        let entry = json!({"url": format!("http://{}/mcp/a", remote.address), "headers": headers, "protocol": protocol});
        crate::support::Entry::new(protocol, entry)
    };
    configure(&home, ["stateless", "legacy"].map(entry), json!({}));
    let (mut gateway, _) = connect(&home, &[], Era::Modern, takes_tasks());
    let tasks = ["stateless__job", "legacy__job"].map(|tool| start(&mut gateway, tool, gated(&behind)));
    open(&behind);
    assert_eq!(tasks.map(|task| outcome(&mut gateway, Era::Modern, &task)), ["a done"; 2]);
}
