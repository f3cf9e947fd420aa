//! OAuth 2.1, with Hermes Agent's token files.
//!
//! A transport has an [`Authorizer`], which supplies and renews tokens and never involves the user. Only a
//! host's call to [`login()`] does that. The two meet in the files of the [`Store`], across processes too.

mod access_token;
mod account;
mod authorizer;
mod client;
mod discovery;
mod grant;
mod jwt;
mod login;
mod logout;
mod providers;
mod records;
pub(crate) mod refusal;
mod renewal;
mod store;
mod watch;

pub(crate) use self::access_token::AccessToken;
pub(crate) use self::authorizer::Authorizer;
pub(crate) use self::login::login;
pub use self::login::{LoginPrompt, can_log_in};
pub use self::logout::{Logout, logout};
pub use self::store::Store;
pub use self::watch::tokens_changed;
