//! The JWT that an entry gives as its identity: a workload's, or a user's ID token.

use std::fs::File;
use std::io::{self, Read as _};
use std::path::Path;

use crate::api::failure::Failure;
use crate::auth::Secrets;
use crate::auth::oauth::account::Account;
use crate::auth::oauth::jwt::Claims;
use crate::config::Assertion;
use crate::util::offload::off_thread;

const MAX_SIZE: u64 = 64 << 10;

/// It is fetched anew each time, since such a token is short-lived and may work only once.
pub(super) async fn current(account: &Account, assertion: &Assertion) -> Result<(String, Claims), Failure> {
    let text = match assertion {
        Assertion::Text(template) => Secrets::fill_anew(template, &account.endpoint).await?,
        Assertion::File(file) => {
            let path = file.clone();
            off_thread(move || read(&path)).await.map_err(|error| {
                Failure::transient(format!("cannot read `{}`, {}: {error}", assertion.key(), file.display()))
            })?
        }
    };
    let jwt = text.trim_start_matches('\u{feff}').trim();
    let claims = Claims::of(jwt).ok_or_else(|| {
        // A file may be half written.
        Failure::transient(format!("`{}` holds no JWT", assertion.key()))
            .with_hint("give the token alone, as UTF-8: three parts in Base64, with dots between them")
    })?;
    Ok((jwt.into(), claims))
}

fn read(file: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(file)?.take(MAX_SIZE + 1).read_to_end(&mut bytes)? as u64 > MAX_SIZE {
        return Err(io::Error::other(format!("it is larger than {} KiB", MAX_SIZE >> 10)));
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// What to do about an assertion that was refused.
pub(super) fn hint(assertion: &Assertion, claims: &Claims, who: &str) -> String {
    match claims.expires_within(0.0) {
        true => format!("the token in `{}` has expired: supply a new one", assertion.key()),
        false => {
            format!("check that {who} accepts the issuer, subject and audience of `{}`", assertion.key())
        }
    }
}
