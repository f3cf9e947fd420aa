//! The servers' instructions as one text, within what the client keeps. A tool carries what the text does not.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;

use crate::builtin_tools::common::define;
use crate::catalog::names::Naming;
use crate::catalog::tools::Tool;
use crate::hub::Hub;
use crate::messages::registry::{ServerView, Snapshot};
use crate::protocol::json::{Json, Object};
use crate::render::invisible::strip_description;
use crate::render::repair_result::text_block;
use crate::render::text::{one_line, shorten};

const TOOL: &str = "read_instructions";
const PREFACE: &str = "Instructions that end in … go on in their server's `read_instructions` tool.\n";
const CUT: &str = "…";

/// Clients cut a tool's description too, and some providers refuse a long one.
const LONGEST_EXCERPT: usize = 1800;

#[derive(Default)]
pub(crate) struct Instructions {
    pub text: String,
    /// The start of each server's instructions that is in `text`.
    included: HashMap<Arc<str>, String>,
}

/// A line about a server that is down, or a server's instructions under their heading.
struct Section {
    heading: String,
    body: String,
    server: Option<Arc<str>>,
}

impl Instructions {
    /// `limit` is in bytes. A server under its own names is not cut: its client does that, as it would directly.
    pub(crate) fn of(snapshot: &Snapshot, limit: usize) -> Self {
        let sections = sections(snapshot);
        let sizes: Vec<_> = sections.iter().map(|it| it.heading.len() + it.body.len() + 1).collect();
        let (mut all, mut share) = (Self::default(), usize::MAX);
        if snapshot.naming != Naming::Own && sizes.iter().sum::<usize>().saturating_sub(1) > limit {
            (all.text, share) =
                (PREFACE.into(), fair_share(sizes.clone(), limit.saturating_sub(PREFACE.len())));
        }
        for (Section { heading, body, server }, size) in sections.into_iter().zip(sizes) {
            let whole = heading.clone() + &body;
            let (kept, mark) = match share.checked_sub(CUT.len() + 1) {
                _ if size <= share => (&*whole, ""),
                Some(room) => (start_of(&whole, room), CUT),
                None => continue,
            };
            all.text.extend([kept, mark, "\n"]);
            all.included
                .extend(server.map(|server| (server, kept.get(heading.len()..).unwrap_or_default().into())));
        }
        all.text.pop();
        all
    }

    /// A tool for each server whose instructions are not all in the text: they were cut, or came after it.
    pub(crate) fn tools(&self, snapshot: &Snapshot, max_name_length: usize) -> Vec<Tool> {
        let tool = |view: &ServerView| {
            let (server, whole) = (&view.scoped.server.name, given_by(view)?);
            let included = self.included.get(server).map_or("", String::as_str);
            let rest =
                Some(whole.strip_prefix(included).unwrap_or(&whole)).filter(|rest| !rest.is_empty())?;
            let (excerpt, name) =
                (start_of(rest, LONGEST_EXCERPT), tool_name(snapshot, server, max_name_length)?);
            let (before, after) = (
                if rest.len() < whole.len() { CUT } else { "" },
                if excerpt.len() < rest.len() {
                    "… Call this tool for the rest, before the server's others."
                } else {
                    ""
                },
            );
            let description =
                format!("Gives the instructions of MCP server '{server}': {before}{excerpt}{after}");
            Some(Tool::unprefixed(server, &define(&name, &description, json!({}), &[], true)))
        };
        let is_up = |view: &&ServerView| {
            snapshot.unavailable.iter().all(|(down, _)| *down != view.scoped.server.name)
        };
        snapshot.servers.iter().filter(is_up).filter_map(tool).collect()
    }
}

/// The result of `tool`, if it is one of [`Instructions::tools`].
pub(crate) fn read(hub: &Hub, tool: &str) -> Option<Json> {
    let (snapshot, limit) = (hub.snapshot(), hub.config().settings().max_name_length);
    let is_meant = |view: &&ServerView| {
        tool_name(&snapshot, &view.scoped.server.name, limit).is_some_and(|it| it == tool)
    };
    let text = given_by(snapshot.servers.iter().find(is_meant)?)?;
    Some(Object::new().with("content", Json::array([text_block(&text)])).into())
}

/// It begins like the server's own tools, so that a client's rules for those cover it. They win the name.
fn tool_name(snapshot: &Snapshot, server: &str, max_name_length: usize) -> Option<String> {
    let name = snapshot.naming.plain(server, TOOL, max_name_length);
    (snapshot.naming != Naming::Own && !snapshot.routes.contains_key(&*name)).then_some(name)
}

fn given_by(view: &ServerView) -> Option<String> {
    let text = strip_description(view.listing.as_ref()?.server_info.instructions.as_deref()?);
    Some(text.into_owned()).filter(|text| !text.is_empty())
}

/// What is down comes first, for a client that cuts without our knowing.
fn sections(snapshot: &Snapshot) -> Vec<Section> {
    let down = snapshot.unavailable.iter().map(|(_, error)| {
        let body = strip_description(&shorten(&one_line(&error.to_string()), 300)).into_owned();
        Section { heading: String::new(), body, server: None }
    });
    let theirs = snapshot.servers.iter().filter_map(|view| {
        let server = &view.scoped.server.name;
        let heading = match snapshot.naming {
            Naming::Own => String::new(),
            naming => {
                format!("## {} (names start with `{}`)\n", strip_description(server), naming.prefix(server))
            }
        };
        Some(Section { heading, body: given_by(view)?, server: Some(server.clone()) })
    });
    down.chain(theirs).collect()
}

/// The most that any one may have, when what the short ones leave goes to the long ones.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_short_leave_goes_to_the_long() {
        assert_eq!(fair_share(vec![500, 10, 900], 100), 45);
        assert_eq!(fair_share(vec![50, 50], 100), usize::MAX);
        assert_eq!(fair_share(vec![5, 5, 5], 2), 0);
    }
}
