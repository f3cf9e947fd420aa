//! The thread that empties a queue, so that neither encoding nor the network is on a call's path.

use std::io;
use std::time::Duration;

use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;
use opentelemetry_sdk::trace::SpanData;
use tokio::time::{Instant, timeout, timeout_at};

use super::collector::{Collector, Refusal};
use super::queue::Queue;
use super::settings::CollectorSettings;

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// The thread ends when the queue is closed and empty.
pub(super) fn spawn(
    queue: Queue,
    settings: CollectorSettings,
    resource: ResourceAttributesWithSchema,
) -> io::Result<()> {
    let export = async move {
        let (limit, mut collector) = (settings.timeout, Collector::new(settings, resource));
        while let Some(batch) = queue.next_batch().await {
            let size = batch.len();
            let loss = match deliver(&mut collector, batch, &queue, Instant::now() + limit).await {
                Ok(0) => None,
                Ok(rejected) => Some((rejected.min(size), "it has rejected some".into())),
                Err(why) => Some((size, why)),
            };
            queue.settle(size, loss);
        }
    };
    // The runtime is made on its own thread, since dropping one within another panics.
    let run = || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(export),
        Err(error) => tracing::warn!("no traces are exported: {error}"),
    };
    std::thread::Builder::new().name("hermes-traces".into()).spawn(run).map(drop)
}

/// Returns how many spans the collector has rejected, or why it has none of them.
async fn deliver(
    collector: &mut Collector,
    batch: Vec<SpanData>,
    queue: &Queue,
    deadline: Instant,
) -> Result<usize, String> {
    let (body, mut backoff, mut is_last) =
        (collector.encode(batch).map_err(|error| error.to_string())?, FIRST_BACKOFF, false);
    loop {
        let answer = timeout_at(deadline, collector.post(body.clone())).await;
        let (why, retry_after) = match answer.map_err(|_| "it has not answered in time")? {
            Ok(rejected) => return Ok(rejected),
            Err(Refusal::Final(why)) => return Err(why),
            Err(Refusal::Transient { why, retry_after }) => (why, retry_after),
        };
        let pause = backoff.mul_f32(0.5 + fastrand::f32()).max(retry_after.unwrap_or_default());
        if is_last || Instant::now() + pause >= deadline {
            return Err(why);
        }
        is_last = timeout(pause, queue.urgent()).await.is_ok();
        if is_last && retry_after.is_some() {
            return Err(why);
        }
        backoff = LONGEST_BACKOFF.min(backoff * 2);
    }
}
