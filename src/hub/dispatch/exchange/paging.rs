//! What follows a server's answer when that is not yet the caller's: further pages, or a tool's form.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{Exchange, Outcome};
use crate::api::caller::Caller;
use crate::api::error::{Error, ErrorKind};
use crate::builtin_tools::utility::Utility;
use crate::catalog::listing::{MAX_LISTING_BYTES, MAX_PAGES};
use crate::hub::system::System;
use crate::messages::registry::ScopedServer;
use crate::protocol::json::{Json, Object};

/// Reading more than this would be felt by whatever shares the caller's thread.
const INLINE_READING: usize = 64 << 10;

pub(crate) struct FollowUp {
    system: Arc<System>,
    caller: Caller,
    method: &'static str,
    pages: Option<Pages>,
    utility: Option<Utility>,
}

/// A listing so far.
#[derive(Default)]
struct Pages {
    key: &'static str,
    items: Vec<Json>,
    bytes: usize,
    cursors: HashSet<Json>,
    /// The latest cursor was the empty string, which some servers send to mean "no more".
    may_be_past_end: bool,
}

enum Next {
    Page(Box<FollowUp>, Json),
    Done(Json),
}

impl FollowUp {
    /// Gathers every page of the list under `key` into one result, which has a `nextCursor` if it was cut.
    pub(crate) fn listing(
        system: &Arc<System>,
        method: &'static str,
        key: &'static str,
        caller: Caller,
    ) -> Self {
        let pages = Some(Pages { key, ..Pages::default() });
        Self { system: system.clone(), caller, method, pages, utility: None }
    }

    pub(crate) fn utility(system: &Arc<System>, utility: Utility, caller: Caller) -> Self {
        let pages = utility.paged_key().map(|key| Pages { key, ..Pages::default() });
        Self { system: system.clone(), caller, method: utility.method(), pages, utility: Some(utility) }
    }

    /// The request names no tool, so neither approval nor the breaker stops it.
    pub(crate) fn begin(self, scoped: &Arc<ScopedServer>, params: Object) -> Exchange {
        Exchange::begin(&self.system, scoped, self.method.into(), None, params, self.caller.clone())
            .followed_by(self)
    }

    pub(crate) fn follow(
        self,
        scoped: Arc<ScopedServer>,
        answer: Result<Json, Error>,
    ) -> BoxFuture<'static, Result<Outcome, Error>> {
        Box::pin(async move {
            let size = answer.as_ref().map_or(0, Json::len) + self.pages.as_ref().map_or(0, |it| it.bytes);
            let (system, server) = (self.system.clone(), scoped.server.name.clone());
            let read = move || self.read(answer, &server);
            let next = if size <= INLINE_READING { Some(read()) } else { system.off_thread(read).await };
            match next.ok_or_else(|| Error::stopped(&scoped.server.name))?? {
                Next::Done(result) => Ok(Outcome::Complete(result)),
                Next::Page(this, cursor) => {
                    this.begin(&scoped, Object::new().with("cursor", cursor)).outcome().await
                }
            }
        })
    }

    fn read(mut self, answer: Result<Json, Error>, server: &str) -> Result<Next, Error> {
        let result = match &mut self.pages {
            None => answer?,
            Some(pages) => match pages.add(answer)? {
                Some(cursor) if pages.has_room() => return Ok(Next::Page(Box::new(self), cursor)),
                rest => {
                    let mut listing = Object::new().with(pages.key, Json::array(pages.items.drain(..)));
                    if let Some(cursor) = rest {
                        tracing::warn!(
                            "server '{server}': the list of {} is too long, and was cut",
                            pages.key
                        );
                        listing.set("nextCursor", cursor);
                    }
                    listing.into()
                }
            },
        };
        Ok(Next::Done(match self.utility {
            Some(utility) => utility.present(&result),
            None => result,
        }))
    }
}

impl Pages {
    /// Takes a page, and gives the cursor of the next if there is one.
    fn add(&mut self, answer: Result<Json, Error>) -> Result<Option<Json>, Error> {
        let has_none = |error: &Error| error.rpc().is_some_and(|error| error.is_unknown_method());
        let page = match answer {
            Ok(page) => page,
            Err(error) if self.cursors.is_empty() && has_none(&error) => return Ok(None),
            Err(error) if self.may_be_past_end && error.kind() == ErrorKind::ServerError => return Ok(None),
            Err(error) => return Err(error),
        };
        self.bytes += page.len();
        let page = page.to_object().unwrap_or_default();
        let items = page.get(self.key).and_then(Json::to_array).unwrap_or_default();
        // Such a server takes the empty cursor for none, and starts again.
        if self.may_be_past_end && items.first() == self.items.first() {
            return Ok(None);
        }
        self.items.extend(items);
        let cursor = page.get("nextCursor").filter(|cursor| cursor.is_string());
        self.may_be_past_end = cursor.is_some_and(|cursor| cursor.as_str() == r#""""#);
        Ok(cursor.filter(|cursor| self.cursors.insert(Json::string(&cursor.to_plain_text()))).cloned())
    }

    fn has_room(&self) -> bool {
        self.cursors.len() < MAX_PAGES && self.bytes < MAX_LISTING_BYTES
    }
}
