//! Lets a client go on reading a response's stream after its connection has broken.
//!
//! Only a stream's first event has an id, and nothing is sent twice: a client gets what had not left by then.

use std::collections::HashMap;
use std::future::ready;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::HeaderValue;
use axum::response::Response;
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{iter, unfold};
use tokio::sync::{Notify, watch};

use super::responses::{LastMessage, ResponseOutbox, event_stream};
use super::write_timeout::stall;
use crate::util::sync::lock;

/// How long a stream is kept with nobody reading it.
const RETURN_WAIT: Duration = Duration::from_secs(30);

/// One session's.
#[derive(Default)]
pub(super) struct ResumableStreams {
    opened: AtomicU64,
    by_number: Mutex<HashMap<u64, Arc<Stream>>>,
}

struct Stream {
    number: u64,
    response: ResponseOutbox,
    /// How many it has had. Each holds a receiver, and ends when the next one comes.
    readers: watch::Sender<u64>,
    reader_came: Notify,
    /// A part of an event has left, so no other reader could make sense of the rest.
    is_inside_event: AtomicBool,
}

impl ResumableStreams {
    /// [`ResponseOutbox::stream`], but `last` is dropped only if the client stays away.
    pub(super) fn open(
        self: Arc<Self>,
        outbox: ResponseOutbox,
        first: Option<Bytes>,
        last: LastMessage,
    ) -> Response {
        let number = self.opened.fetch_add(1, Ordering::Relaxed);
        let stream = Arc::new(Stream {
            number,
            response: outbox,
            readers: watch::Sender::new(0),
            reader_came: Notify::new(),
            is_inside_event: false.into(),
        });
        lock(&self.by_number).insert(number, stream.clone());
        let response = stream.clone().read(first);
        actix_rt::spawn(async move {
            let ending = async {
                stream.response.end_with(last.await);
                std::future::pending().await
            };
            tokio::select! {
                () = ending => {}
                () = stream.unwanted() => {}
            }
            lock(&self.by_number).remove(&number);
            stream.response.outbox.close();
        });
        response
    }

    /// `None` if nothing is left of the stream that had this event.
    pub(super) fn resume(&self, last_event: &HeaderValue) -> Option<Response> {
        let number = last_event.to_str().ok()?.split_once('-')?.0.parse().ok()?;
        let stream = lock(&self.by_number).get(&number).filter(|stream| stream.can_go_on())?.clone();
        Some(stream.read(None))
    }
}

impl Stream {
    fn read(self: Arc<Self>, first: Option<Bytes>) -> Response {
        self.readers.send_modify(|count| *count += 1);
        let reader = self.readers.subscribe();
        self.reader_came.notify_one();
        let opening =
            Bytes::from(format!("id: {}-{}\nretry: 1000\ndata:\n\n", self.number, *reader.borrow()));
        let first = first.map(|chunk| self.sent(chunk));
        let rest = unfold((self, reader), async |(this, mut reader)| {
            let chunk = tokio::select! {
                biased;
                _ = reader.changed() => None,
                chunk = this.response.next() => chunk,
            };
            Some((this.sent(chunk?), (this, reader)))
        });
        event_stream(iter([opening]).chain(iter(first)).chain(rest))
    }

    fn sent(&self, chunk: Bytes) -> Bytes {
        self.is_inside_event.store(!chunk.ends_with(b"\n\n"), Ordering::Relaxed);
        chunk
    }

    fn can_go_on(&self) -> bool {
        !self.response.outbox.is_finished() && !self.is_inside_event.load(Ordering::Relaxed)
    }

    /// Completes when it has been read to its end, or its client has stayed away.
    async fn unwanted(&self) {
        loop {
            self.readers.closed().await;
            tokio::select! {
                biased;
                () = self.reader_came.notified() => {}
                () = ready(()), if !self.can_go_on() => return,
                () = stall(RETURN_WAIT, self.response.replies.clone()) => return,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures_util::FutureExt;
    use tokio::time::sleep;

    use super::*;
    use crate::gateway::calls::questions::ClientRequests;
    use crate::protocol::json::Object;
    use crate::util::budget::Pool;

    #[actix::test]
    async fn a_stream_is_kept_from_its_latest_break_and_then_its_unread_question_is_refused() {
        tokio::time::pause();
        let (streams, response) = (Arc::<ResumableStreams>::default(), ResponseOutbox::new(&Pool::default()));
        let (outbox, requests, id) =
            (response.outbox.clone(), ClientRequests::default(), HeaderValue::from_static("0-1"));
        drop(streams.clone().open(response, None, Box::pin(pending())));
        let mut question = Box::pin(requests.request(&outbox, "elicitation/create".into(), Object::new()));
        for _ in 0..3 {
            sleep(RETURN_WAIT * 2 / 3).await;
            assert!(streams.resume(&id).is_some() && (&mut question).now_or_never().is_none());
        }
        sleep(RETURN_WAIT * 4 / 3).await;
        assert!(streams.resume(&id).is_none());
        assert_eq!(question.now_or_never().unwrap().unwrap_err().message, "The client is not listening");
    }
}
