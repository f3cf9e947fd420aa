//! What a host shows the user, and how the answer comes back.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use tokio::sync::mpsc;

/// The parameters with which the authorization server sent the browser back.
pub(crate) type Redirect = HashMap<String, String>;

/// What the user must do to log in: see [`Hub::login`](crate::Hub::login).
#[derive(Clone)]
pub struct LoginPrompt {
    pub(super) url: String,
    pub(super) user_code: Option<String>,
    pub(super) inbox: Option<Inbox>,
}

impl LoginPrompt {
    /// The page to open in a browser.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The code to enter on that page, with `flow: device`.
    pub fn user_code(&self) -> Option<&str> {
        self.user_code.as_deref()
    }

    /// Hands over the address that the browser ended at, or just its query, for a browser that cannot reach
    /// this machine. Returns false if it is not the answer to this login, which then goes on waiting.
    pub fn deliver(&self, redirect: &str) -> bool {
        self.inbox.as_ref().is_some_and(|inbox| inbox.deliver(redirect))
    }
}

impl fmt::Debug for LoginPrompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoginPrompt").finish_non_exhaustive()
    }
}

/// Takes the first redirect that has the login's `state`.
#[derive(Clone)]
pub(crate) struct Inbox {
    state: Arc<str>,
    sender: mpsc::Sender<Redirect>,
}

impl Inbox {
    pub(crate) fn new(state: &str) -> (Self, mpsc::Receiver<Redirect>) {
        let (sender, receiver) = mpsc::channel(1);
        (Self { state: state.into(), sender }, receiver)
    }

    pub(crate) fn recognise(&self, address: &str) -> Option<Redirect> {
        let address = address.trim();
        let query = address.split_once('?').map_or(address, |(_, query)| query);
        let query = query.split_once('#').map_or(query, |(query, _)| query);
        let redirect: Redirect = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let is_answer = redirect.contains_key("code") || redirect.contains_key("error");
        (is_answer && redirect.get("state").is_some_and(|state| **state == *self.state)).then_some(redirect)
    }

    pub(crate) fn deliver(&self, address: &str) -> bool {
        self.recognise(address).is_some_and(|redirect| self.sender.try_send(redirect).is_ok())
    }
}
