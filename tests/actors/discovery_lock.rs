//! A real `DiscoveryLock` and a mock file lock.

use std::any::Any;
use std::path::Path;
use std::rc::Rc;

use actix::Addr;
use hermes_mcp::internal::actors::{DiscoveryLock, supervise};
use hermes_mcp::internal::messages::{Acquire, Release};
use tokio::time::{Instant, sleep};

use crate::support::{Panic, blow_up, pass, run, secs, settle};

const ACQUIRE: Acquire = Acquire { wait: std::time::Duration::from_secs(10) };

struct Rig {
    actor: Addr<DiscoveryLock>,
    file: Rc<()>,
}

impl Rig {
    /// Locking takes this long, and then `succeeds` or does not.
    fn new(seconds: u64, succeeds: fn() -> bool) -> Self {
        let file = Rc::new(());
        let weak = Rc::downgrade(&file);
        let actor = DiscoveryLock::new(
            Path::new("/home"),
            Rc::new(move |path| {
                assert_eq!(path, Path::new("/home/.mcp-discovery.lock"));
                let file = weak.clone();
                Box::pin(async move {
                    sleep(secs(seconds)).await;
                    file.upgrade().filter(|_| succeeds()).map(|file| file as Rc<dyn Any>)
                })
            }),
        );
        Self { actor: supervise(actor), file }
    }

    async fn locks_held(&self) -> usize {
        settle().await;
        Rc::strong_count(&self.file) - 1
    }
}

#[test]
fn passes_share_the_lock_until_the_last_releases_it() {
    run(async {
        let rig = Rig::new(1, || true);
        let (first, second) = tokio::join!(rig.actor.send(ACQUIRE), rig.actor.send(ACQUIRE));
        for ticket in [first, second, rig.actor.send(ACQUIRE).await] {
            assert_eq!(rig.locks_held().await, 1);
            rig.actor.do_send(Release(ticket.unwrap().unwrap()));
        }
        assert_eq!(rig.locks_held().await, 0);
    });
}

#[test]
fn a_waiter_gives_up_and_a_lock_that_comes_late_is_let_go() {
    run(async {
        let (rig, began) = (Rig::new(30, || true), Instant::now());
        assert_eq!((rig.actor.send(ACQUIRE).await.unwrap(), began.elapsed().as_secs()), (None, 10));
        pass(20).await;
        assert_eq!(rig.locks_held().await, 0);
    });
}

#[test]
fn a_lock_that_fails_or_panics_is_not_waited_for() {
    run(async {
        for rig in [Rig::new(0, || false), Rig::new(0, || blow_up())] {
            let began = Instant::now();
            for _ in 0..2 {
                let ticket = tokio::time::timeout(secs(60), rig.actor.send(ACQUIRE)).await;
                assert_eq!((ticket.unwrap().unwrap(), began.elapsed().as_secs()), (None, 0));
            }
        }
    });
}

#[test]
fn a_panic_loses_neither_a_waiter_nor_the_lapse_of_a_permit() {
    run(async {
        let rig = Rig::new(3, || true);
        let ticket = rig.actor.send(ACQUIRE);
        rig.actor.do_send(Panic);
        assert!(ticket.await.unwrap().is_some());
        rig.actor.do_send(Panic);
        pass(9).await;
        assert_eq!(rig.locks_held().await, 1);
        pass(1).await;
        assert_eq!(rig.locks_held().await, 0);
    });
}
