//! Restarts an actor under the same address when it stops or panics.
//!
//! actix's own supervisor handles only the first case: after a panic the address is dead for good.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Context, Supervised};

/// The pause after a panic that follows another with no rest between them.
const PANIC_LOOP_PAUSE: Duration = Duration::from_millis(100);

/// Starts `actor` on this thread. It lives until its last address is gone and it has nothing left to do.
///
/// Its fields and its mailbox survive a restart; its timers and futures do not. `restarting` runs
/// unprotected, so recovery belongs in `started`.
pub fn supervise<A: Supervised + Actor<Context = Context<A>>>(actor: A) -> Addr<A> {
    let mut context = Context::new();
    // Unbounded, since a capacity only makes `send` wait, out of order. Admission is bounded by the actors.
    context.set_mailbox_capacity(0);
    let address = context.address();
    actix_rt::spawn(run(context, actor));
    address
}

async fn run<A: Supervised + Actor<Context = Context<A>>>(context: Context<A>, actor: A) {
    let mut life = context.into_future(actor);
    let mut panics_in_a_row = 0_u32;
    loop {
        let has_panicked =
            poll_fn(|task| match catch_unwind(AssertUnwindSafe(|| Pin::new(&mut life).poll(task))) {
                Ok(progress) => {
                    panics_in_a_row = 0;
                    progress.map(|()| false)
                }
                Err(_) => Poll::Ready(true),
            })
            .await;
        if has_panicked {
            tracing::error!("{} panicked and is being restarted", std::any::type_name::<A>());
            panics_in_a_row = panics_in_a_row.saturating_add(1);
        }
        if panics_in_a_row > 2 {
            tokio::time::sleep(PANIC_LOOP_PAUSE).await;
        } else {
            // A restart does not yield by itself.
            tokio::task::yield_now().await;
        }
        if !life.restart() {
            return;
        }
    }
}
