//! `run --shared`: one daemon has the servers, and each agent's process only relays to it.
//!
//! A client finds the daemon (`address`), introduces itself (`wire`), and from then on passes messages along
//! (`relay`), watching that the daemon lives (`liveness`) and noting what a successor would need to know (`journal`). The daemon (`server`) gives each client
//! a scope of its own (`client_scopes`), and answers commands for them all (`control_requests`).

mod address;
mod client_scopes;
mod control_requests;
mod journal;
mod liveness;
mod relay;
mod server;
mod wire;

pub use self::address::{Address, DaemonSocket};
pub use self::liveness::Attachment;
pub use self::relay::relay;
pub use self::server::{Resolve, serve};
pub use self::wire::Hello;
