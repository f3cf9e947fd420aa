//! Logins to remote servers.

mod challenge;
#[cfg(feature = "oauth")]
mod oauth;
#[cfg(not(feature = "oauth"))]
mod plain;

use url::Url;

pub(crate) use self::challenge::Challenge;
#[cfg(feature = "oauth")]
pub(crate) use self::oauth::{Authorizer, login};
#[cfg(feature = "oauth")]
pub use self::oauth::{LoginPrompt, Store, logout, tokens_changed};
#[cfg(not(feature = "oauth"))]
pub use self::plain::{Authorizer, tokens_changed};
use crate::api::failure::Failure;
use crate::config::{RemoteLaunch, basic_credentials};
use crate::lifecycle::state::Fault;

/// A user name in the URL becomes such a header too.
fn has_own_header(launch: &RemoteLaunch) -> bool {
    launch.headers.contains_key("authorization")
        || Url::parse(&launch.url).is_ok_and(|url| basic_credentials(&url).is_some())
}

/// A refusal that no login would fix.
fn refused(launch: &RemoteLaunch, challenge: &Challenge) -> Failure {
    let needs_login = |why| Failure::new(Fault::Auth, why);
    match challenge.status {
        401 if has_own_header(launch) => {
            needs_login("it refused our credentials").with_hint("check its `headers`")
        }
        401 => needs_login("it wants credentials").with_hint("give them in its `headers`"),
        _ => Failure::permanent("it refused access")
            .with_hint("check its `headers`, and what the account is allowed to do"),
    }
}
