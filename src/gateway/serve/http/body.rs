//! Reads the body of a POST, within the limits of size, time and memory.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::StatusCode;
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;

use super::responses::Refusal;
use crate::gateway::replies;
use crate::protocol::decode::{self, DecodeError, PEEK_BYTES};
use crate::util::awake::timeout_awake;
use crate::util::budget::{Pool, Reservation};
use crate::util::buffer;
use crate::util::offload::charge;

/// How long an upload waits for room in the memory budget, at any one point.
const ROOM_WAIT: Duration = Duration::from_secs(5);

struct Upload {
    chunks: BodyDataStream,
    left: usize,
    limit: usize,
    stall: Duration,
}

pub(super) async fn read(
    body: Body,
    limit: usize,
    stall: Duration,
    pool: &Pool,
) -> Result<(Bytes, Reservation), Refusal> {
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large(limit));
    }
    let expected = body.size_hint().exact().and_then(|length| usize::try_from(length).ok());
    let mut upload = Upload { chunks: body.into_data_stream(), left: limit, limit, stall };
    let (mut whole, mut reservation) = (BytesMut::new(), pool.reserve(0));
    while let Some(chunk) = upload.next().await? {
        if timeout_awake(ROOM_WAIT, reservation.room_after(whole.len() + chunk.len())).await.is_none() {
            let head: Vec<u8> = whole.iter().chain(&chunk).copied().take(PEEK_BYTES).collect();
            drop((whole, reservation));
            return Err(upload.refuse(&head, chunk).await?);
        }
        if expected == Some(chunk.len()) {
            return Ok((chunk, reservation));
        }
        if whole.is_empty() {
            whole.reserve(buffer::capacity_for(expected.unwrap_or_default()));
        }
        buffer::append(&mut whole, &chunk);
    }
    Ok((whole.freeze(), reservation))
}

impl Upload {
    async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let late = || Refusal::new(StatusCode::REQUEST_TIMEOUT, "The rest of the body did not come");
        let chunk = timeout_awake(self.stall, self.chunks.next()).await.ok_or_else(late)?.transpose();
        let chunk = chunk.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "The body was cut short"))?;
        let length = chunk.as_ref().map_or(0, Bytes::len);
        self.left = self.left.checked_sub(length).ok_or_else(|| too_large(self.limit))?;
        charge(length);
        Ok(chunk)
    }

    /// Reads to the end first: the id may be there, and a client that is still sending reads no response.
    async fn refuse(mut self, head: &[u8], mut tail: Bytes) -> Result<Refusal, Refusal> {
        while let Some(chunk) = self.next().await? {
            tail = [&tail[tail.len().saturating_sub(PEEK_BYTES)..], &chunk].concat().into();
        }
        let message = decode::skipped(head, &tail, DecodeError::NoRoom);
        Ok(Refusal::unavailable(
            message.id.filter(|_| message.is_request),
            replies::unreadable(DecodeError::NoRoom),
        ))
    }
}

fn too_large(limit: usize) -> Refusal {
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("The message is {}", DecodeError::TooLarge { limit }))
}
