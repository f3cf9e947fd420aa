//! Typed stand-ins for the recipients in a handle.

use std::cell::RefCell;
use std::future::ready;
use std::rc::Rc;

use actix::prelude::*;
use hermes_mcp::internal::actors::{Connection, DiscoveryLock, Keepalive, Registry, Supervisor};

struct Stub<M: Message>(Box<dyn FnMut(M) -> ResponseFuture<M::Result>>);

impl<M: Message + 'static> Actor for Stub<M> {
    type Context = Context<Self>;
}

impl<M: Message + 'static> Handler<M> for Stub<M> {
    type Result = ResponseFuture<M::Result>;

    fn handle(&mut self, message: M, _: &mut Context<Self>) -> Self::Result {
        (self.0)(message)
    }
}

/// Answers each message when the future that `answer` makes of it ends.
pub fn answering<M, F>(mut answer: impl FnMut(M) -> F + 'static) -> Recipient<M>
where
    M: Message<Result: Send> + Send + 'static,
    F: Future<Output = M::Result> + 'static,
{
    Stub(Box::new(move |message| Box::pin(answer(message)))).start().recipient()
}

/// Answers each message at once.
pub fn stub<M>(mut answer: impl FnMut(M) -> M::Result + 'static) -> Recipient<M>
where
    M: Message<Result: Send> + Send + 'static,
{
    answering(move |message| ready(answer(message)))
}

/// What mocks have heard, in order.
pub struct Inbox<T>(Rc<RefCell<Vec<T>>>);

impl<T: 'static> Inbox<T> {
    pub fn new() -> Self {
        Self(Rc::default())
    }

    pub fn push(&self, item: T) {
        self.0.borrow_mut().push(item);
    }

    pub fn take(&self) -> Vec<T> {
        self.0.take()
    }

    /// A recipient that leaves a note of each message here.
    pub fn noting<M>(&self, note: impl Fn(M) -> T + 'static) -> Recipient<M>
    where
        M: Message<Result = ()> + Send + 'static,
    {
        let inbox = self.clone();
        stub(move |message| inbox.push(note(message)))
    }
}

impl<T> Clone for Inbox<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Panics without printing anything.
pub fn blow_up() -> ! {
    std::panic::resume_unwind(Box::new("a planned panic"))
}

/// Its handler panics, in each of the actors.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Panic;

macro_rules! panics {
    ($($actor:ty),+) => {$(
        impl Handler<Panic> for $actor {
            type Result = ();

            fn handle(&mut self, _: Panic, _: &mut Context<Self>) {
                blow_up()
            }
        }
    )+};
}

panics!(Connection, DiscoveryLock, Keepalive, Registry, Supervisor);
