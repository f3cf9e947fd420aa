//! Credentials that are not in the config: logins to remote servers, and secrets that commands print.

mod challenge;
#[cfg(feature = "oauth")]
mod oauth;
#[cfg(not(feature = "oauth"))]
mod plain;
mod secrets;

use url::Url;

pub(crate) use self::challenge::Challenge;
#[cfg(feature = "oauth")]
pub(crate) use self::oauth::{AccessToken, Authorizer, login};
#[cfg(feature = "oauth")]
pub use self::oauth::{LoginPrompt, Logout, Store, can_log_in, logout, tokens_changed};
#[cfg(not(feature = "oauth"))]
pub use self::plain::{AccessToken, Authorizer, tokens_changed};
pub(crate) use self::secrets::Secrets;
use crate::api::failure::Failure;
use crate::config::{RemoteLaunch, basic_credentials};
use crate::lifecycle::state::Fault;

/// An `Authorization` header, a user name in the URL, which becomes one, or a URL that must not be stored.
fn has_own_credentials(launch: &RemoteLaunch) -> bool {
    launch.headers.contains_key("authorization")
        || launch.is_url_secret
        || Url::parse(&launch.url).is_ok_and(|url| basic_credentials(&url).is_some())
}

/// A refusal that no login would fix.
fn refused(launch: &RemoteLaunch, challenge: &Challenge) -> Failure {
    let needs_login = |why| Failure::new(Fault::Auth, why);
    match challenge.status {
        401 if launch.headers_helper.is_some() && has_own_credentials(launch) => {
            Failure::permanent("it refused our credentials")
                .with_hint("check what its `headers_helper` prints")
        }
        401 if has_own_credentials(launch) => {
            needs_login("it refused our credentials").with_hint("check its `headers`")
        }
        401 => needs_login("it wants credentials").with_hint("give them in its `headers`"),
        _ => Failure::permanent("it refused access")
            .with_hint("check its `headers`, and what the account is allowed to do"),
    }
}
