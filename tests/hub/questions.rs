//! The raw primitive, with a server of each era.

use hermes_mcp::{Caller, ErrorKind, Hub, InputRequired, Outcome};
use serde_json::{Value, json};

use crate::support::Home;
use crate::{configured, pid, soon, start};

const ERAS: [&str; 2] = ["era=legacy", "era=modern"];

/// Calls a tool that asks for a colour.
async fn asked(home: &Home, era: &str) -> (Hub, InputRequired) {
    let capabilities = json!({"elicitation": {}});
    let config = configured(home, [home.server("a").quirk(era)]);
    let hub = Hub::builder(config).advertise(capabilities.clone()).start().unwrap();
    let caller = Caller::new().capabilities(capabilities);
    match soon(hub.request(caller, "a", "tools/call", json!({"name": "ask"}))).await {
        Ok(Outcome::InputRequired(input)) => (hub, input),
        other => panic!("{era}: nothing was asked: {other:?}"),
    }
}

fn result(outcome: Outcome) -> Value {
    let Outcome::Complete(result) = outcome else { panic!("it is not complete: {outcome:?}") };
    result.deserialize().unwrap()
}

#[tokio::test]
async fn a_question_is_answered_the_same_way_in_both_eras() {
    for era in ERAS {
        let home = Home::new();
        let (_hub, input) = asked(&home, era).await;
        let [question] = input.questions() else { panic!("one question is asked") };
        assert_eq!(question.method, "elicitation/create");
        assert_eq!(question.params.deserialize::<Value>().unwrap()["message"], "Which colour?");
        assert_eq!(input.state().is_some(), era == "era=modern");

        let reply = json!({"action": "accept", "content": {"colour": "teal"}});
        let answers = vec![question.answer(reply.clone())];
        let result = result(soon(input.resume(answers)).await.unwrap());
        assert_eq!(result["content"][0]["text"], json!({"result": reply}).to_string(), "{era}");
    }
}

#[tokio::test]
async fn dropping_a_question_frees_the_server() {
    for era in ERAS {
        let home = Home::new();
        let (hub, input) = asked(&home, era).await;
        drop(input);
        assert_eq!(home.ledger("a").starts(), [pid(&hub, "a").await], "{era}");
    }
}

#[tokio::test]
async fn an_answer_that_comes_after_the_shutdown_gets_an_error() {
    // Together, since each shutdown waits out its grace.
    let case = async |era| {
        let home = Home::new();
        let (hub, input) = asked(&home, era).await;
        hub.shutdown().await;
        let answers = vec![input.questions()[0].answer(json!({"action": "decline"}))];
        assert!(soon(input.resume(answers)).await.is_err(), "{era}");
    };
    futures_util::future::join_all(ERAS.map(case)).await;
}

#[tokio::test]
async fn any_method_can_be_sent_but_filters_still_hold() {
    for era in ERAS {
        let home = Home::new();
        let hub = start(&home, [home.server("a").quirk(era).set("tools", json!({"exclude": "write"}))]).await;
        let request = async |server, method, params| hub.request(Caller::new(), server, method, params).await;
        assert_eq!(result(request("a", "tools/list", json!({})).await.unwrap())["tools"][0]["name"], "echo");
        for (server, method, params, kind) in [
            ("a", "no/such", json!({}), ErrorKind::ServerError),
            ("a", "tools/list", json!(3), ErrorKind::InvalidRequest),
            ("a", "tools/call", json!({"name": "write"}), ErrorKind::UnknownTool),
            ("b", "tools/list", json!({}), ErrorKind::UnknownServer),
        ] {
            assert_eq!(request(server, method, params).await.unwrap_err().kind(), kind, "{era} {method}");
        }
        assert_eq!(home.ledger("a").runs("write"), 0);
    }
}
