//! What a login asks for, and what it settles for when the provider refuses that.

use std::sync::Mutex;

use indexmap::IndexSet;

use crate::auth::oauth::discovery::Discovery;
use crate::auth::oauth::providers::KnownProvider;
use crate::auth::oauth::records::{lists, scope_union};
use crate::config::OAuth;
use crate::util::sync::lock;

const OFFLINE_ACCESS: &str = "offline_access";
const OPENID: &str = "openid";

pub(super) struct Wishes {
    /// The best first.
    scopes: Vec<Option<String>>,
    /// Which of them is being tried, and whether consent may still be forced.
    place: Mutex<(usize, bool)>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Wish {
    pub scope: Option<String>,
    /// OpenID providers ignore `offline_access` without a prompt for consent.
    pub forces_consent: bool,
}

impl Wishes {
    /// `asked` is the scope in the server's challenge.
    pub(super) fn new(
        oauth: &OAuth,
        Discovery { metadata, scope: listed, .. }: &Discovery,
        asked: Option<String>,
    ) -> Self {
        let (provider, supported) = (KnownProvider::of(metadata), &metadata.scopes_supported);
        let is_entra = provider == Some(KnownProvider::Entra);
        let if_supported = |scope: &str| lists(supported, scope).then(|| scope.to_owned());
        // Some providers give no refresh token without it.
        let offline = if is_entra { Some(OFFLINE_ACCESS.into()) } else { if_supported(OFFLINE_ACCESS) };
        let scopes: IndexSet<_> = match (oauth.authorize_params.get("scope"), &oauth.scope) {
            (Some(given), _) => [scope_union([&Some(given.clone())])].into(),
            (None, Some(_)) if is_entra => [scope_union([&oauth.scope, &offline])].into(),
            (None, Some(_)) => [oauth.scope.clone()].into(),
            (None, None) => {
                let (needed, openid) = (asked.or_else(|| listed.clone()), if_supported(OPENID));
                // Cognito lists the scopes of its pool, and gives a client that asks for none all of its own.
                let all = supported
                    .as_ref()
                    .filter(|_| provider != Some(KnownProvider::Cognito))
                    .map(|it| it.join(" "));
                let best = needed.clone().or(all);
                let lesser =
                    [[&needed, &openid, &offline], [&needed, &openid, &None], [&needed, &None, &None]];
                [scope_union([&best, &offline])]
                    .into_iter()
                    .chain(needed.clone().map(Some))
                    .chain(lesser.map(scope_union))
                    .collect()
            }
        };
        // At Entra it would lock out each user of a tenant where only administrators consent.
        let may_force_consent = !is_entra && !oauth.authorize_params.contains_key("prompt");
        Self { scopes: scopes.into_iter().collect(), place: Mutex::new((0, may_force_consent)) }
    }

    pub(super) fn current(&self) -> Wish {
        let (index, may_force_consent) = *lock(&self.place);
        let scope = self.scopes[index].clone();
        let is_offline = scope.iter().flat_map(|scope| scope.split(' ')).any(|it| it == OFFLINE_ACCESS);
        Wish { scope, forces_consent: may_force_consent && is_offline }
    }

    /// Moves on to a wish that this refusal may not apply to, and says whether there is one. A user's own "no" stands.
    pub(super) fn yield_to(&self, refusal: &str) -> bool {
        let (refusal, forces_consent) = (refusal.to_lowercase(), self.current().forces_consent);
        let (index, may_force_consent) = &mut *lock(&self.place);
        let is_about_prompt = refusal == "invalid_request"
            || ["prompt", "admin", "consent_required", "interaction_required"]
                .iter()
                .any(|it| refusal.contains(it));
        if forces_consent && is_about_prompt {
            *may_force_consent = false;
        } else if refusal.contains("scope")
            && !refusal.starts_with("access_denied")
            && *index + 1 < self.scopes.len()
        {
            *index += 1;
        } else {
            return false;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::auth::oauth::records::Metadata;

    fn wishes(token_endpoint: &str, configured: Option<&str>, asked: Option<&str>) -> Wishes {
        let scopes_supported = Some(["openid", "phone", OFFLINE_ACCESS].map(String::from).into());
        let metadata =
            Metadata { token_endpoint: token_endpoint.into(), scopes_supported, ..Metadata::default() };
        let found = Discovery { metadata, ..Discovery::default() };
        Wishes::new(
            &OAuth { scope: configured.map(Into::into), ..OAuth::default() },
            &found,
            asked.map(Into::into),
        )
    }

    fn scopes(wishes: &Wishes) -> Vec<String> {
        let lesser = std::iter::from_fn(|| wishes.yield_to("invalid_scope").then(|| wishes.current()));
        [wishes.current()].into_iter().chain(lesser).map(|wish| wish.scope.unwrap_or_default()).collect()
    }

    #[test]
    fn what_the_server_or_the_user_names_is_never_given_up() {
        let all = |configured, asked| scopes(&wishes("https://a.test", configured, asked));
        assert_eq!(all(None, None), ["openid phone offline_access", "openid offline_access", "openid", ""]);
        assert_eq!(all(None, Some("a")), ["a offline_access", "a", "a openid offline_access", "a openid"]);
        assert_eq!(all(Some("b"), Some("a")), ["b"]);
    }

    #[test]
    fn entra_is_asked_for_a_refresh_token_without_consent_and_cognito_for_nothing_of_its_pool() {
        let wish = wishes("https://login.microsoftonline.com/t", Some("api://a/read"), None).current();
        assert_eq!(wish, Wish { scope: Some("api://a/read offline_access".into()), forces_consent: false });
        assert!(!scopes(&wishes("https://a.amazoncognito.com", None, None))[0].contains("phone"));
    }

    #[test]
    fn a_user_who_declines_is_not_asked_again() {
        let wishes = wishes("https://a.test", None, None);
        assert!(!wishes.yield_to("access_denied (the user did not consent to the scope)"));
        assert!(
            wishes.yield_to("access_denied (an administrator must approve)")
                && !wishes.current().forces_consent
        );
    }
}
