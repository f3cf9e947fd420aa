//! Masks the secrets in what a server says, and cuts what is too long to be kept, before the actor sees it.
//!
//! That can take seconds. Here it holds up this server's later messages, and no other server's.

use std::task::{Poll, ready};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::{Stream, poll_fn};
use tokio::sync::mpsc;

use crate::protocol::decode::Incoming;
use crate::protocol::frame::{Frame, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::render::redact::Redactor;
use crate::render::repair_result::is_error;
use crate::transport::TransportEvent;
use crate::util::offload::{INLINE_WORK, off_thread_if_large};

/// The most of an error's message, in characters, and of its data, in bytes.
const LONGEST_ERROR: usize = 1 << 20;

/// Notifications wait in queues that are bounded by their number.
const LARGEST_NOTIFICATION: usize = 64 << 10;
const LONGEST_NOTIFICATION_TEXT: usize = 4000;

/// How many times as much a byte costs to mask as to pass on.
const MASKING_COST: usize = 128;

/// The events of a transport, masked and in their order.
pub(crate) fn masked(
    mut events: mpsc::Receiver<TransportEvent>,
    redactor: Redactor,
) -> impl Stream<Item = TransportEvent> {
    let mut masking: Option<LocalBoxFuture<'static, TransportEvent>> = None;
    poll_fn(move |task| {
        loop {
            if let Some(work) = &mut masking {
                let event = ready!(work.poll_unpin(task));
                masking = None;
                return Poll::Ready(Some(event));
            }
            match ready!(events.poll_recv(task)) {
                Some(event) if !is_plain_result(&event, &redactor) => {
                    masking = Some(Box::pin(mask(event, redactor.clone())))
                }
                other => return Poll::Ready(other),
            }
        }
    })
}

/// Nearly every event is, and is spared the cost of a future.
fn is_plain_result(event: &TransportEvent, redactor: &Redactor) -> bool {
    match event {
        TransportEvent::Received {
            incoming: Incoming::Frame(Frame::Response { outcome: Ok(result), .. }),
            ..
        } => !redactor.knows_secrets() || result.len() <= INLINE_WORK && !tells_of_error(result),
        _ => false,
    }
}

/// A tool's error, or a task that has ended in one.
fn tells_of_error(result: &Json) -> bool {
    let task = || result.as_str().contains("taskId").then(|| result.to_object()).flatten();
    is_error(result) || task().is_some_and(|task| task.get("result").is_some_and(is_error))
}

async fn mask(event: TransportEvent, redactor: Redactor) -> TransportEvent {
    match event {
        TransportEvent::Received { incoming: Incoming::Frame(frame), during, reservation } => {
            let incoming = Incoming::Frame(mask_frame(frame, &redactor).await);
            TransportEvent::Received { incoming, during, reservation }
        }
        TransportEvent::Refused { id, answer, failure } => {
            TransportEvent::Refused { id, answer: mask_outcome(answer, &redactor).await, failure }
        }
        other => other,
    }
}

async fn mask_frame(frame: Frame, redactor: &Redactor) -> Frame {
    let size = frame.size_hint();
    match frame {
        Frame::Response { id, outcome } => {
            Frame::Response { id, outcome: mask_outcome(outcome, redactor).await }
        }
        Frame::Notification { method, params }
            if size > LARGEST_NOTIFICATION
                || method == method::PROGRESS
                    && ["message", "_meta"].iter().any(|key| params.has_key(key)) =>
        {
            let redactor = redactor.clone();
            let params = off_thread_if_large(size, move || mask_notification(&params, &redactor)).await;
            Frame::Notification { method, params }
        }
        other => other,
    }
}

async fn mask_outcome(outcome: Result<Json, RpcError>, redactor: &Redactor) -> Result<Json, RpcError> {
    match outcome {
        Ok(result) if !redactor.knows_secrets() => Ok(result),
        Ok(result) => {
            let (size, copy) = (result.len(), result.clone());
            if !off_thread_if_large(size, move || tells_of_error(&copy)).await {
                return Ok(result);
            }
            let redactor = redactor.clone();
            let mask = move || redactor.mask_json(&result).unwrap_or(result);
            Ok(off_thread_if_large(size.saturating_mul(MASKING_COST), mask).await)
        }
        Err(error) => {
            let (size, redactor) =
                (error.message.len() + error.data.as_ref().map_or(0, Json::len), redactor.clone());
            Err(off_thread_if_large(size.saturating_mul(MASKING_COST), move || mask_error(error, &redactor))
                .await)
        }
    }
}

pub(super) fn mask_error(RpcError { code, message, data }: RpcError, redactor: &Redactor) -> RpcError {
    let data = data.map(|data| match data.len() {
        ..=LONGEST_ERROR => redactor.mask_json(&data).unwrap_or(data),
        _ => Json::string(&redactor.mask_start(&data.to_plain_text(), LONGEST_ERROR)),
    });
    RpcError { code, message: redactor.redact_start(&message, LONGEST_ERROR), data }
}

/// Cuts its text, and leaves out any other member that is too large. The result shares no buffer with `params`.
fn mask_notification(params: &Object, redactor: &Redactor) -> Object {
    let mut room = LARGEST_NOTIFICATION;
    let members = params.iter().filter_map(|(key, value)| {
        let value = match key {
            "data" | "message" if value.is_string() || value.len() > room => {
                Json::string(&redactor.mask_start(&value.to_plain_text(), LONGEST_NOTIFICATION_TEXT))
            }
            "_meta" if value.len() <= room => redactor.mask_json(value).unwrap_or_else(|| value.clone()),
            _ => value.clone(),
        };
        room = room.checked_sub(key.len() + value.len())?;
        Some((key.into(), value))
    });
    Json::from(members.collect::<Object>()).to_object().unwrap_or_default()
}
