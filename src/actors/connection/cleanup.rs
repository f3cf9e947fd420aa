//! Work that goes on outside the actor, so that a restart cannot cut it short.

use std::any::Any;

use tokio::task::JoinHandle;

use crate::transport::Teardown;

pub(crate) struct Cleanup {
    /// Of the previous transport, which the next one waits for.
    teardown: Option<Teardown>,
    cache_write: Option<JoinHandle<()>>,
    /// Dropping it tells the supervisor that the connection is gone.
    gone: Option<Box<dyn Any>>,
}

impl Cleanup {
    pub(crate) fn new(predecessor: Option<Teardown>, gone: &Teardown) -> Self {
        Self { teardown: predecessor, cache_write: None, gone: Some(Box::new(gone.guard())) }
    }

    pub(crate) fn set_teardown(&mut self, teardown: Teardown) {
        self.teardown = Some(teardown);
    }

    pub(crate) fn transport_gone(&self) -> impl Future<Output = ()> + use<> {
        let teardown = self.teardown.clone();
        async move {
            if let Some(teardown) = teardown {
                teardown.complete().await;
            }
        }
    }

    /// Writes happen in order.
    pub(crate) fn write_cache(&mut self, write: impl Future<Output = ()> + 'static) {
        let earlier = self.cache_write.take();
        self.cache_write = Some(actix_rt::spawn(async move {
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            write.await;
        }));
    }

    /// Reports the connection as gone, once its transport is and its writes are done.
    pub(crate) fn finish(&mut self) {
        let (transport_gone, gone) = (self.transport_gone(), self.gone.take());
        self.write_cache(async move {
            transport_gone.await;
            drop(gone);
        });
    }
}
