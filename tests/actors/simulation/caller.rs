//! A caller, who keeps a record of what it has seen and of when its answer is due.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hermes_mcp::{Caller, Cancellation, Error, Hub, Json, Outcome};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{CEILING, TIMEOUT};
use crate::support::secs;

pub struct Record {
    pub number: usize,
    pub client: u64,
    pub server: &'static str,
    pub tool: &'static str,
    pub cancellation: Cancellation,
    pub outcome: Option<Result<Json, Error>>,
    /// It has a question, and does not look for its answer meanwhile.
    pub is_thinking: bool,
    pub was_approved: bool,
    began: Instant,
    /// When it answered each question, and how long it took.
    thoughts: Vec<(Instant, Duration)>,
    last_sign: Arc<Mutex<Instant>>,
    ceiling: Instant,
}

impl Record {
    pub fn is_waiting(&self) -> bool {
        self.outcome.is_none() && !self.is_thinking
    }

    pub fn due(&self) -> Instant {
        self.ceiling.min(*self.last_sign.lock().unwrap() + secs(TIMEOUT))
    }

    /// The machine has slept. The tick in which that began is given back too.
    pub fn postpone(&mut self, slept: Duration) {
        self.ceiling += slept + secs(1);
        *self.last_sign.lock().unwrap() += slept + secs(1);
    }

    /// A question that does not name its call stops the clocks of all its client's calls at that server, and its
    /// answer starts their timeouts anew. `None` while it is open.
    pub fn delay_by(&self, other: &Self) -> Option<Duration> {
        if (self.client, self.server) != (other.client, other.server) || self.number == other.number {
            return Some(Duration::ZERO);
        }
        let since = other.thoughts.iter().filter(|(ended, _)| *ended >= self.began);
        (!other.is_thinking).then(|| since.map(|(_, took)| *took + secs(TIMEOUT)).sum())
    }

    pub fn ending(&self) -> &'static str {
        match &self.outcome {
            None => "nothing",
            Some(Ok(_)) => "result",
            Some(Err(error)) => error.kind().code(),
        }
    }
}

/// Makes a call, and answers each question on the way after it `thinks`.
pub fn start(
    hub: &Hub,
    server: &'static str,
    tool: &'static str,
    number: usize,
    client: u64,
    thinks: Duration,
    agrees: bool,
) -> Rc<RefCell<Record>> {
    let (cancellation, last_sign) = (Cancellation::new(), Arc::new(Mutex::new(Instant::now())));
    let progressed = last_sign.clone();
    let caller = Caller::new()
        .conversation(client)
        .capabilities(json!({"elicitation": {}}))
        .cancellation(cancellation.clone())
        .on_progress(move |_| *progressed.lock().unwrap() = Instant::now());
    let record = Rc::new(RefCell::new(Record {
        number,
        client,
        server,
        tool,
        cancellation,
        outcome: None,
        is_thinking: false,
        was_approved: false,
        began: Instant::now(),
        thoughts: Vec::new(),
        last_sign,
        ceiling: Instant::now() + secs(CEILING),
    }));
    let (hub, kept) = (hub.clone(), record.clone());
    actix_rt::spawn(async move {
        let params = json!({"name": tool, "arguments": {"call": number}});
        let mut step = hub.request(caller, server, "tools/call", params).await;
        let outcome = loop {
            let input = match step {
                Ok(Outcome::InputRequired(input)) => input,
                Ok(Outcome::Complete(result)) => break Ok(result),
                Ok(other) => unreachable!("{other:?}"),
                Err(error) => break Err(error),
            };
            let asked = Instant::now();
            record.borrow_mut().is_thinking = true;
            sleep(thinks).await;
            {
                let mut record = record.borrow_mut();
                (record.is_thinking, record.was_approved) = (false, agrees);
                record.ceiling += asked.elapsed();
                record.thoughts.push((Instant::now(), asked.elapsed()));
                *record.last_sign.lock().unwrap() = Instant::now();
            }
            let action = json!({"action": if agrees { "accept" } else { "decline" }});
            let answers = input.questions().iter().map(|question| question.answer(action.clone())).collect();
            step = input.resume(answers).await;
        };
        record.borrow_mut().outcome = Some(outcome);
    });
    kept
}
