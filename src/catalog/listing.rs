//! A server's tools, read page by page.

use std::collections::HashSet;
use std::sync::Arc;

use super::definition::ToolDefinition;
use crate::protocol::handshake::{HandshakeError, Peer, ServerInfo};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::util::offload::off_thread_if_large;

pub(crate) const MAX_PAGES: usize = 50;

/// Beside [`MAX_PAGES`], which counts them, this bounds the size of a listing's pages.
pub(crate) const MAX_LISTING_BYTES: usize = 64 << 20;

/// Everything that a server offers.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub server_info: ServerInfo,
    pub tools: Vec<Arc<ToolDefinition>>,
    /// What had to be left out, for the log and for `test`.
    pub notes: Vec<String>,
    /// The names of those `tools` that differ from their pins.
    pub held: HashSet<Arc<str>>,
}

/// Reads every page of the server's tools.
pub(crate) async fn list(
    peer: &impl Peer,
    server_info: ServerInfo,
    capabilities: &Json,
) -> Result<Listing, HandshakeError> {
    const METHOD: &str = method::LIST_TOOLS;
    let mut listing = Listing { server_info, tools: Vec::new(), notes: Vec::new(), held: HashSet::new() };
    if !may_have_tools(&listing.server_info) {
        return Ok(listing);
    }
    let (revision, declared) = (listing.server_info.revision, listing.server_info.offers("tools"));
    let (mut params, mut cursors, mut names) = (Object::new(), HashSet::new(), HashSet::new());
    let (mut nameless, mut bytes) = (0, 0);
    for number in 1.. {
        let page = match peer.request(METHOD, revision.params(params.clone(), capabilities)).await {
            Ok(page) => page,
            Err(error) if number == 1 && (!declared || error.is_unknown_method()) => break,
            // An empty cursor may have been this server's way to say "no more".
            Err(_) if params.text("cursor").is_some_and(|cursor| cursor.is_empty()) => break,
            Err(error) => return Err(HandshakeError::Refused { method: METHOD, error }),
        };
        bytes += page.len();
        // Reading a definition costs some twenty times as much as passing its bytes on.
        let page = off_thread_if_large(page.len().saturating_mul(20), move || Page::read(&page));
        let page = page.await.ok_or(HandshakeError::Invalid(METHOD))?;
        for tool in page.tools {
            match tool {
                Ok(tool) if names.insert(tool.name.clone()) => listing.tools.push(Arc::new(tool)),
                Ok(_duplicate) => {}
                Err(Some(note)) => listing.notes.push(note),
                Err(None) => nameless += 1,
            }
        }
        let cursor = page.cursor.filter(|cursor| revision.is_stateless() || cursor.as_str() != r#""""#);
        let Some(cursor) = cursor.filter(|cursor| cursors.insert(cursor.clone())) else { break };
        if number == MAX_PAGES || bytes >= MAX_LISTING_BYTES {
            listing.notes.push(format!("the tool list was cut after {number} pages"));
            break;
        }
        params.set("cursor", cursor);
    }
    if nameless > 0 {
        listing.notes.push(format!("{nameless} of the listed tools had no name and had to be left out"));
    }
    Ok(listing)
}

/// A server that declares nothing at all may simply have left its capabilities out.
fn may_have_tools(server_info: &ServerInfo) -> bool {
    server_info.offers("tools") || server_info.capabilities.is_empty()
}

struct Page {
    tools: Vec<Result<ToolDefinition, Option<String>>>,
    cursor: Option<Json>,
}

impl Page {
    fn read(result: &Json) -> Option<Self> {
        let is_complete = |result: &Object| result.text("resultType").is_none_or(|kind| kind == "complete");
        let result = result.to_object().filter(is_complete)?;
        let tools = result.get("tools").map_or(Some(Vec::new()), Json::to_array)?;
        Some(Self {
            tools: tools.iter().map(ToolDefinition::read).collect(),
            cursor: result.get("nextCursor").filter(|cursor| cursor.is_string()).cloned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures_util::FutureExt;
    use serde_json::{Value, json};

    use super::*;
    use crate::protocol::era::Revision;
    use crate::protocol::handshake::tests::Scripted;

    fn listed(
        revision: Revision,
        capabilities: Value,
        page: impl Fn(Option<&str>) -> Value,
    ) -> (Vec<String>, usize) {
        let peer = Scripted(|_: &str, params: Value| Ok(page(params["cursor"].as_str())), RefCell::default());
        let capabilities = Json::from(capabilities).to_object().unwrap();
        let server_info = ServerInfo { revision, capabilities, implementation: None, instructions: None };
        let listing = list(&peer, server_info, &Json::EMPTY_OBJECT).now_or_never().unwrap().unwrap();
        (listing.tools.iter().map(|tool| tool.name.to_string()).collect(), peer.1.take().len())
    }

    #[test]
    fn an_empty_cursor_is_real_only_in_the_stateless_era() {
        let page = |cursor: Option<&str>| json!({"tools": [{"name": cursor.map_or("a", |_| "b")}], "nextCursor": ""});
        assert_eq!(listed(Revision::HANDSHAKE, json!({"tools": {}}), page), (vec!["a".into()], 1));
        assert_eq!(
            listed(Revision::STATELESS, json!({"tools": {}}), page),
            (vec!["a".into(), "b".into()], 2)
        );
    }

    #[test]
    fn endless_pages_are_cut_and_duplicates_dropped() {
        let page = |cursor: Option<&str>| json!({"tools": [{"name": "a"}], "nextCursor": format!("{}x", cursor.unwrap_or(""))});
        assert_eq!(listed(Revision::HANDSHAKE, json!({"tools": {}}), page), (vec!["a".into()], MAX_PAGES));
    }

    #[test]
    fn a_server_without_the_tools_capability_is_not_asked() {
        assert_eq!(listed(Revision::HANDSHAKE, json!({"prompts": {}}), |_| json!({})), (vec![], 0));
    }

    #[test]
    fn a_page_that_is_not_complete_is_invalid_and_not_empty() {
        let peer = Scripted(|_: &str, _: Value| Ok(json!({"resultType": "task"})), RefCell::default());
        let server_info = ServerInfo::read(Revision::STATELESS, &Object::new(), None);
        let listing = list(&peer, server_info, &Json::EMPTY_OBJECT).now_or_never().unwrap();
        assert_eq!(listing, Err(HandshakeError::Invalid("tools/list")));
    }
}
