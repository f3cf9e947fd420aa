//! A server's questions, which reach the caller in one form from both eras.

use hermes_mcp::{BreakerState, ErrorKind};
use serde_json::{Value, json};

use super::{Pending, Rig, person};
use crate::support::{pass, run, settle};

impl Rig {
    async fn of_era(is_stateless: bool) -> Self {
        let rig = Self::new("timeout: 10, max_call_time: 20, elicitation: {timeout: 100}");
        rig.planned(|plan| plan.is_stateless = is_stateless).started().await
    }

    async fn asking(&self, tool: &str) -> Pending {
        let call = self.call_as(person(), tool).await;
        self.ask().await;
        call
    }

    async fn ask(&self) {
        self.wire().ask(&self.last_call(), "why");
        settle().await;
    }

    fn reply_to_question(&self) -> Value {
        Value::clone(self.wire().frames().iter().find(|frame| frame["id"] == "why").expect("no reply"))
    }
}

#[test]
fn a_question_keeps_the_turn_and_stops_the_clocks() {
    run(async {
        for is_stateless in [false, true] {
            let rig = Rig::of_era(is_stateless).await;
            let mut call = rig.asking("write").await;
            let question = call.question();
            assert_eq!(
                (&*question.method, question.params.as_str()),
                ("elicitation/create", r#"{"message":"why"}"#)
            );
            pass(90).await;
            let _next = rig.call("put").await;
            rig.respond(&call, &question, "accept").await;
            if is_stateless {
                let params = &rig.last_call()["params"];
                assert_eq!(params["inputResponses"], json!({"q": {"action": "accept"}}));
                assert_eq!(params["requestState"], "why");
            } else {
                assert_eq!(rig.reply_to_question()["result"], json!({"action": "accept"}));
            }
            pass(9).await;
            assert!(rig.ran().iter().all(|tool| tool == "write"));
            rig.answer_last().await;
            call.result();
            assert_eq!(rig.ran().last().unwrap(), "put");
        }
    });
}

#[test]
fn the_clocks_run_again_after_the_answer() {
    run(async {
        for is_stateless in [false, true] {
            let rig = Rig::of_era(is_stateless).await;
            let mut call = rig.asking("write").await;
            let question = call.question();
            pass(30).await;
            rig.respond(&call, &question, "accept").await;
            pass(10).await;
            call.fails(ErrorKind::Timeout);
        }
    });
}

#[test]
fn an_abandoned_question_ends_its_call_and_frees_the_turn() {
    run(async {
        for is_stateless in [false, true] {
            let rig = Rig::of_era(is_stateless).await;
            let mut call = rig.asking("write").await;
            call.question();
            pass(100).await;
            assert!(call.fails(ErrorKind::Unanswered).contains("may have taken effect"));
            assert!(is_stateless || rig.reply_to_question()["error"].is_object());
            assert!(rig.keepalive.take().is_empty());
            rig.serves().await;
        }
    });
}

#[test]
fn an_abandoned_question_does_not_end_the_other_calls_of_its_conversation() {
    run(async {
        let rig = Rig::of_era(false).await;
        let mut first = rig.call_as(person(), "read").await;
        let mut second = rig.asking("read").await;
        first.question();
        pass(100).await;
        first.fails(ErrorKind::Unanswered);
        rig.answer_last().await;
        second.result();
        assert_eq!(rig.status().await.breaker, BreakerState::Closed);
    });
}

#[test]
fn a_question_that_could_be_for_either_of_two_conversations_is_refused() {
    run(async {
        let rig = Rig::of_era(false).await;
        let mut other = rig.call_as(person().conversation(7), "read").await;
        rig.asking("read").await.assert_waits();
        other.assert_waits();
        assert!(rig.reply_to_question()["error"].is_object());
    });
}

#[test]
fn a_stateless_question_finds_its_conversation() {
    run(async {
        let rig = Rig::of_era(true).await;
        let mut other = rig.call_as(person().conversation(7), "read").await;
        rig.asking("read").await.question();
        other.assert_waits();
    });
}

#[test]
fn a_caller_who_cannot_answer_is_not_asked() {
    run(async {
        let (old, new) = (Rig::of_era(false).await, Rig::of_era(true).await);
        let (mut stays_open, mut ends) = (old.call("write").await, new.call("write").await);
        old.ask().await;
        new.ask().await;
        stays_open.assert_waits();
        assert!(old.reply_to_question()["error"].is_object());
        ends.fails(ErrorKind::Unanswered);
    });
}

#[test]
fn an_answer_for_a_lost_server_does_not_reach_the_next() {
    run(async {
        let rig = Rig::of_era(false).await;
        let mut call = rig.asking("read").await;
        let stale = call.question();
        rig.crash().await;
        pass(2).await;
        rig.ask().await;
        let fresh = call.question();
        rig.respond(&call, &stale, "decline").await;
        rig.respond(&call, &fresh, "accept").await;
        assert_eq!(rig.reply_to_question()["result"]["action"], "accept");
    });
}
