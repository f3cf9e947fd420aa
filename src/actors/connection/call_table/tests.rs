use std::time::Duration;

use super::*;
use crate::api::caller::Caller;
use crate::api::error::ErrorKind;
use crate::api::failure::Failure;
use crate::lifecycle::deadline::Limit;
use crate::policy::Permit;
use crate::protocol::json::Object;
use crate::transport::Delivery;

const TIMEOUT: Duration = Duration::from_secs(10);

fn accept(table: &mut CallTable, now: Instant) -> (CallId, oneshot::Receiver<Step>) {
    let (id, (reply, answer)) = (CallId::fresh(), oneshot::channel());
    table.accept(Call {
        id,
        method: "tools/call".into(),
        params: Object::new(),
        tool: Some("tool".into()),
        caller: Caller::new(),
        permit: Permit::with_timeout(TIMEOUT),
        span: tracing::Span::none(),
        since: now,
        reply,
    });
    (id, answer)
}

/// Writes the next call, if one may go. Each runs alone.
fn write_next(table: &mut CallTable, now: Instant) -> Option<CallId> {
    let (id, turn) =
        table.next_to_send(|_| Turn::Alone, true, 8).map(|(pending, turn)| (pending.call.id, turn))?;
    table.mark_written(id, turn, 1, &Instance::default(), now);
    Some(id)
}

fn failure_of(answer: &mut oneshot::Receiver<Step>) -> Option<ErrorKind> {
    match answer.try_recv() {
        Ok(Step::Done(Err(error))) => Some(error.kind()),
        _ => None,
    }
}

#[test]
fn calls_take_turns_in_order_and_only_waiting_ones_fill_the_queue() {
    let (mut table, now) = (CallTable::default(), Instant::now());
    let [(first, _), (second, _)] = [(); 2].map(|()| accept(&mut table, now));
    assert!(table.make_room(0, 2, now).is_err());
    assert_eq!([write_next(&mut table, now), write_next(&mut table, now)], [Some(first), None]);
    assert!(table.make_room(0, 2, now).is_ok());
    table.finish(first, Ok(Json::EMPTY_OBJECT), now);
    assert_eq!(write_next(&mut table, now), Some(second));
}

#[test]
fn each_kind_of_loss_allows_its_number_of_attempts() {
    for (delivery, is_repeatable, attempts, kind) in [
        (Some(Delivery::Never), false, 3, ErrorKind::Unavailable),
        (Some(Delivery::Read), true, 2, ErrorKind::OutcomeUnknown),
        (Some(Delivery::Unread), false, 1, ErrorKind::OutcomeUnknown),
        (None, true, 1, ErrorKind::OutcomeUnknown),
    ] {
        let (mut table, now, mut written) = (CallTable::default(), Instant::now(), 0);
        let (_, mut answer) = accept(&mut table, now);
        while let Some(id) = write_next(&mut table, now) {
            (written, table.trial) = (written + 1, Some(id));
            table.handle_loss(|_| delivery, |_| is_repeatable, &Failure::transient("lost"), now);
            assert_eq!(table.trial, None);
        }
        assert_eq!((written, failure_of(&mut answer), table.is_empty()), (attempts, Some(kind), true));
    }
}

#[test]
fn a_question_moves_the_deadline_and_time_in_the_queue_spares_the_server() {
    let (mut table, start) = (CallTable::default(), Instant::now());
    let at = |seconds| start + Duration::from_secs(seconds);
    let (id, _answer) = accept(&mut table, start);
    write_next(&mut table, at(6));
    assert!(!table.get(id).unwrap().blames_server(Limit::Silence(TIMEOUT), at(10)));
    table.set_clocks(|_| true, at(7));
    assert_eq!(table.next_deadline(), None);
    table.set_clocks(|_| false, at(100));
    assert_eq!(table.next_deadline(), Some(at(110)));
}
