//! The typed messages, in a file for each actor that receives them.
//!
//! Each file also has that actor's handle: its `Recipient`s, which any actor that handles the same
//! messages can fill, a mock included.

/// Defines a struct of recipients, and `of` to make one from the address of any actor that handles them all.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $message:ty),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone)]
        #[allow(unreachable_pub, reason = "tests mock most of them, but not all")]
        pub struct $name {
            $(pub $field: actix::Recipient<$message>,)+
        }

        #[allow(unreachable_pub, reason = "as above")]
        impl $name {
            pub fn of<A>(address: &actix::Addr<A>) -> Self
            where
                A: actix::Actor<Context = actix::Context<A>> $(+ actix::Handler<$message>)+,
            {
                Self { $($field: address.clone().recipient(),)+ }
            }
        }
    };
}

pub(crate) mod connection;
pub(crate) mod discovery_lock;
pub(crate) mod keepalive;
pub(crate) mod registry;
pub(crate) mod supervisor;
