//! Bounds the bytes of all the messages that are held at once.
//!
//! Whoever holds a message holds a [`Reservation`] for it. A reader may go on while all *other* reservations fit
//! the pool, so the pool is about one message over at most. If it is filled by readers that wait for each other,
//! the one that has read the most goes on.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use tokio::sync::{Notify, watch};

/// A message up to this size is not counted, and never waits. Only their number is bounded.
const UNCOUNTED: usize = 4 << 10;

/// A message up to this size may also use a margin of half the pool, so that larger ones cannot hold it up.
const SMALL: usize = 1 << 20;

/// A request is held until its reply has been read, so with one pool for both they could wait for each other.
#[derive(Clone, Default)]
pub struct MemoryBudget {
    /// What clients send.
    pub(crate) requests: Pool,
    /// What servers send.
    pub(crate) replies: Pool,
}

impl MemoryBudget {
    /// Each pool gets a third, which its margin makes a half.
    pub(crate) fn set_limit(&self, bytes: usize) {
        for counts in [&self.requests.0.counts, &self.replies.0.counts] {
            counts.capacity.store(bytes / 3, SeqCst);
            counts.changed.notify_waiters();
        }
    }

    pub(crate) fn for_new_peer(&self) -> Self {
        Self { requests: self.requests.for_new_peer(), replies: self.replies.for_new_peer() }
    }
}

/// A pool, as one client or server uses it. It has no limit until it is given one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pool(Arc<Peer>);

#[derive(Debug, Default)]
struct Peer {
    counts: Arc<Counts>,
    /// In messages that may use the margin.
    small_bytes: AtomicUsize,
    waiters: AtomicUsize,
}

#[derive(Debug)]
struct Counts {
    capacity: AtomicUsize,
    used: AtomicUsize,
    /// Bytes were released, or a reader has begun to wait.
    changed: Notify,
    waiters: watch::Sender<Waiters>,
}

impl Counts {
    /// What may be held by others while the largest waiter goes on, so that steady traffic cannot stop it.
    fn slack(&self) -> usize {
        self.capacity.load(SeqCst) / 8
    }
}

/// The readers that wait for room.
#[derive(Debug, Default)]
struct Waiters {
    /// The bytes that each has read, and a number that tells equals apart.
    places: BTreeSet<(usize, u64)>,
    bytes: usize,
    arrivals: u64,
}

impl Default for Counts {
    fn default() -> Self {
        let (capacity, waiters) = (usize::MAX.into(), watch::Sender::default());
        Self { capacity, used: 0.into(), changed: Notify::new(), waiters }
    }
}

impl Pool {
    pub(crate) fn for_new_peer(&self) -> Self {
        Self(Arc::new(Peer { counts: self.0.counts.clone(), ..Peer::default() }))
    }

    /// For bytes that are held already, so it does not wait.
    pub(crate) fn reserve(&self, bytes: usize) -> Reservation {
        let mut reservation = Reservation { pool: Some(self.clone()), bytes: 0 };
        reservation.set(bytes);
        reservation
    }

    /// Whether a buffer may be kept for the next message. Nothing else frees those, so they must fit the slack.
    pub(crate) fn has_much_room(&self) -> bool {
        self.0.counts.used.load(SeqCst) < self.0.counts.slack() / 2
    }

    /// Whether one of this peer's messages is waiting for room.
    pub(crate) fn holds_up_peer(&self) -> bool {
        self.0.waiters.load(SeqCst) > 0
    }

    /// Whether any reader is waiting for room.
    #[cfg(any(test, feature = "cli"))]
    pub(crate) fn is_full(&self) -> bool {
        self.0.counts.waiters.borrow().bytes > 0
    }

    #[cfg(feature = "cli")]
    pub(crate) async fn full(&self) {
        let _ = self.0.counts.waiters.subscribe().wait_for(|waiters| waiters.bytes > 0).await;
    }

    fn has_room_beside(&self, own: usize) -> bool {
        let (others, capacity) = (self.0.counts.used.load(SeqCst) - own, self.0.counts.capacity.load(SeqCst));
        // A peer that has filled the pool with small messages leaves the margin to the others.
        let is_modest = own <= SMALL && self.0.small_bytes.load(SeqCst) - own <= self.0.counts.slack();
        others <= capacity || is_modest && others - capacity <= capacity / 2
    }
}

/// Bytes of a pool, until it is dropped. The default belongs to no pool.
#[derive(Debug, Default)]
pub struct Reservation {
    pool: Option<Pool>,
    bytes: usize,
}

impl Reservation {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn set(&mut self, bytes: usize) {
        let bytes = if bytes <= UNCOUNTED { 0 } else { bytes };
        let Some(Pool(peer)) = self.pool.as_ref().filter(|_| bytes != self.bytes) else { return };
        let before = std::mem::replace(&mut self.bytes, bytes);
        let if_small = |bytes| if bytes <= SMALL { bytes } else { 0 };
        peer.small_bytes.fetch_add(if_small(bytes), SeqCst);
        peer.small_bytes.fetch_sub(if_small(before), SeqCst);
        if bytes > before {
            peer.counts.used.fetch_add(bytes - before, SeqCst);
        } else {
            peer.counts.used.fetch_sub(before - bytes, SeqCst);
            peer.counts.changed.notify_waiters();
        }
    }

    /// For a reader that has `bytes` of a message: whether it may read more at once.
    pub(crate) fn has_room_after(&mut self, bytes: usize) -> bool {
        self.set(bytes);
        self.bytes == 0 || self.pool.as_ref().is_none_or(|pool| pool.has_room_beside(bytes))
    }

    /// Waits until it may.
    pub(crate) async fn room_after(&mut self, bytes: usize) {
        let (false, Some(pool)) = (self.has_room_after(bytes), &self.pool) else { return };
        let waiter = Waiter::join(pool, bytes);
        if !waiter.is_next() {
            pool.0.counts.changed.notify_waiters();
        }
        loop {
            let changed = pool.0.counts.changed.notified();
            if pool.has_room_beside(bytes) || waiter.is_next() {
                return;
            }
            changed.await;
        }
    }

    /// Hands over a message of `bytes`, which were among these.
    pub(crate) fn split_off(&mut self, bytes: usize) -> Self {
        let Some(pool) = self.pool.as_ref().filter(|_| bytes > UNCOUNTED) else { return Self::default() };
        let part = pool.reserve(bytes);
        self.set(self.bytes.saturating_sub(bytes));
        part
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set(0);
    }
}

struct Waiter<'a> {
    pool: &'a Counts,
    peer: &'a Peer,
    place: (usize, u64),
}

impl<'a> Waiter<'a> {
    fn join(Pool(peer): &'a Pool, bytes: usize) -> Self {
        let pool = &peer.counts;
        peer.waiters.fetch_add(1, SeqCst);
        let mut place = (bytes, 0);
        pool.waiters.send_modify(|waiters| {
            waiters.arrivals += 1;
            place.1 = waiters.arrivals;
            waiters.places.insert(place);
            waiters.bytes += bytes;
        });
        Self { pool, peer, place }
    }

    /// Whether it has read the most, and little is left that anyone but a waiter could release.
    fn is_next(&self) -> bool {
        let waiters = self.pool.waiters.borrow();
        let of_others = self.pool.used.load(SeqCst).saturating_sub(waiters.bytes);
        waiters.places.last() == Some(&self.place) && of_others <= self.pool.slack()
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.peer.waiters.fetch_sub(1, SeqCst);
        self.pool.waiters.send_modify(|waiters| {
            waiters.places.remove(&self.place);
            waiters.bytes -= self.place.0;
        });
        // It may stall, and is too small to hold up the next.
        if self.place.0 <= self.pool.slack() {
            self.pool.changed.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;
    use futures_util::future::join_all;
    use tokio::time::{sleep, timeout};

    use super::*;

    const MIB: usize = 1 << 20;

    fn pool(mib: usize) -> Pool {
        let budget = MemoryBudget::default();
        budget.set_limit(3 * mib * MIB);
        budget.replies
    }

    #[tokio::test(start_paused = true)]
    async fn readers_in_any_order_all_finish_and_are_about_one_message_over_at_most() {
        const CHUNK: usize = 64 << 10;
        let read = async |pool: Pool, mut rng: fastrand::Rng| {
            sleep(Duration::from_millis(rng.u64(..100))).await;
            let mut reservation = pool.reserve(0);
            for read in (0..rng.usize(MIB..=40 * MIB)).step_by(CHUNK) {
                reservation.room_after(read).await;
                assert!(pool.0.counts.used.load(SeqCst) <= (16 + 8 + 40 + 4) * MIB);
                if rng.u8(..4) == 0 {
                    sleep(Duration::from_millis(rng.u64(..3))).await;
                }
            }
            sleep(Duration::from_millis(rng.u64(..200))).await;
        };
        for seed in 0..40 {
            let (pool, mut rng) = (pool(16), fastrand::Rng::with_seed(seed));
            let readers = join_all((0..rng.usize(1..=30)).map(|_| read(pool.clone(), rng.fork())));
            timeout(Duration::from_secs(3600), readers).await.expect("the readers wait for each other");
            assert_eq!((pool.0.counts.used.load(SeqCst), pool.is_full()), (0, false));
        }
    }

    #[tokio::test]
    async fn a_large_message_waits_for_a_release_and_small_ones_pass_it() {
        let pool = pool(16);
        let (held, mut large) = (pool.reserve(20 * MIB), pool.reserve(0));
        let mut wait = Box::pin(large.room_after(2 * MIB));
        assert!((&mut wait).now_or_never().is_none() && pool.is_full());
        assert!(pool.reserve(0).room_after(SMALL).now_or_never().is_some());

        let more = pool.reserve(20 * MIB);
        assert!(pool.reserve(0).room_after(SMALL).now_or_never().is_none());
        assert!(pool.reserve(0).room_after(UNCOUNTED).now_or_never().is_some());
        drop((held, more));
        wait.await;
        assert!(!pool.is_full());
    }

    #[test]
    fn a_peer_that_fills_the_pool_with_small_messages_leaves_the_margin_to_others() {
        let (greedy, mut held) = (pool(16), Vec::new());
        let fits = |pool: &Pool| pool.reserve(0).room_after(SMALL).now_or_never().is_some();
        while fits(&greedy) {
            held.push(greedy.reserve(SMALL));
        }
        assert_eq!(held.len(), 17);
        assert!(fits(&greedy.for_new_peer()));
    }

    #[test]
    fn kept_buffers_do_not_stop_the_largest_waiter_and_only_a_waiter_is_held_up() {
        let (pool, mut kept) = (pool(64), Vec::new());
        while pool.has_much_room() {
            kept.push(pool.reserve(MIB));
        }
        let other = pool.for_new_peer();
        let (mut smaller, mut larger) = (other.reserve(0), pool.reserve(70 * MIB));
        let mut wait = Box::pin(smaller.room_after(65 * MIB));
        assert!((&mut wait).now_or_never().is_none());
        assert_eq!((other.holds_up_peer(), pool.holds_up_peer()), (true, false));
        assert!(larger.room_after(70 * MIB).now_or_never().is_some());
    }
}
