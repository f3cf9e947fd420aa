//! All servers at a glance.

use askama::Template;
use hermes_mcp::internal::config::EntryState;
use hermes_mcp::internal::observe::history::activity::{Activity, ServerActivity, Usage};
use hermes_mcp::{BreakerState, ServerState};
use jiff::Timestamp;

use super::{Frame, Sources};
use crate::dashboard::charts::Charts;
use crate::dashboard::inventory::{Inventory, Server};
use crate::dashboard::records::Range;
use crate::dashboard::text::{self, Badge};
use crate::exit::Exit;
use crate::support::time::span;

#[derive(Template)]
#[template(path = "servers.html")]
struct Page<'a> {
    frame: Frame,
    cards: Vec<Card<'a>>,
    gateways: usize,
    total: &'a Usage,
    is_recording: bool,
    has_config: bool,
}

impl Page<'_> {
    fn ready(&self) -> usize {
        self.cards.iter().filter(|card| card.badge.tone == "good").count()
    }

    fn down(&self) -> usize {
        self.cards.iter().filter(|card| card.badge.is_down()).count()
    }

    fn tokens(&self) -> usize {
        self.cards.iter().map(|card| card.tokens).sum()
    }

    fn tools(&self) -> usize {
        self.cards.iter().map(|card| card.tools).sum()
    }
}

pub fn render(Sources { visit, waiting, mut inventory, .. }: Sources) -> Result<String, Exit> {
    let (activity, unreadable) = visit.dashboard.records.activity(visit.range);
    for (name, _) in activity.servers.iter().filter(|(name, it)| !name.is_empty() && it.total.calls > 0) {
        inventory.server(name);
    }
    let problems = inventory.problems.drain(..).chain(unreadable).collect();
    let page = Page {
        frame: Frame::new(&visit, waiting, problems),
        cards: inventory.servers.values().map(|server| Card::new(server, &inventory, &activity)).collect(),
        gateways: inventory.gateways.len(),
        total: &activity.total,
        has_config: inventory.config.is_some(),
        is_recording: inventory.config.as_ref().is_none_or(|config| config.settings().history.is_some()),
    };
    Ok(page.to_string())
}

/// How one server is doing.
pub struct Card<'a> {
    pub server: &'a Server,
    pub badge: Badge,
    /// What the state means just now, and where the server comes from.
    pub facts: Vec<String>,
    pub trouble: Option<Trouble>,
    pub usage: Usage,
    pub charts: Charts,
    /// Of those that are turned on.
    pub tools: usize,
    pub tokens: usize,
}

pub struct Trouble {
    pub error: String,
    pub hint: Option<String>,
    pub time: Option<Timestamp>,
    /// Whether the server is still down.
    pub is_present: bool,
}

impl<'a> Card<'a> {
    pub fn new(server: &'a Server, inventory: &Inventory, activity: &Activity) -> Self {
        let nothing = ServerActivity::default();
        let own = activity.servers.get(&server.name).unwrap_or(&nothing);
        let mut timeline =
            activity.timeline(&server.name, Timestamp::now(), |it| inventory.gateways.contains(&it));
        if let Some(present) = timeline.last_mut() {
            present.state = present.state.or(server.status().map(|status| status.state));
        }
        let is_offered = |tool: &str| (server.can_start() || server.can_restart()) && server.is_on(tool);
        let offered: Vec<_> =
            own.listed.iter().filter(|(tool, _)| is_offered(tool)).map(|(_, it)| it).collect();
        Self {
            server,
            badge: server.badge(),
            facts: facts(server),
            trouble: trouble(server, own, activity.window.start_of(0)),
            usage: own.total.clone(),
            charts: Charts::new(activity.window, &own.usage, &timeline),
            tools: if own.listed.is_empty() {
                server.status().map_or(0, |it| it.tools_offered)
            } else {
                offered.len()
            },
            tokens: offered.into_iter().sum(),
        }
    }

    pub fn needs_login(&self) -> bool {
        let asks_for_it =
            |it: &Trouble| it.hint.as_ref().is_some_and(|hint| hint.contains("hermes-mcp login"));
        self.trouble.as_ref().is_some_and(|trouble| trouble.is_present && asks_for_it(trouble))
    }

    /// Such as tools that are held, or left out.
    pub fn notes(&self) -> &[String] {
        self.server.status().map_or(&[], |status| &status.notes)
    }
}

fn facts(server: &Server) -> Vec<String> {
    let status = server.status();
    let state = status.and_then(|status| match (status.uptime_seconds, status.next_attempt_seconds) {
        _ if status.breaker != BreakerState::Closed => Some("its breaker is refusing calls".into()),
        (Some(seconds), _) => Some(format!("up {}", span(seconds))),
        (_, Some(seconds)) => Some(format!("next attempt in {}", span(seconds.ceil()))),
        _ => (status.state == ServerState::Dormant).then(|| "a call starts it".into()),
    });
    let clients = Vec::from_iter(server.clients.iter().map(String::as_str)).join(", ");
    let is_unknown = server.entry.is_none() && clients.is_empty() && status.is_none();
    let facts = [
        state,
        (!clients.is_empty()).then(|| format!("wrapped for {clients}")),
        server.other_file.as_ref().map(|file| format!("from {}", file.display())),
        (server.instances.len() > 1).then(|| format!("in {} gateways", server.instances.len())),
        is_unknown.then(|| "known only from the history".into()),
    ];
    facts.into_iter().flatten().collect()
}

/// A running gateway knows more than the history, which keeps only an error's first line.
fn trouble(server: &Server, activity: &ServerActivity, since: Timestamp) -> Option<Trouble> {
    if let Some(EntryState::Blocked(reason)) = server.entry.as_ref().map(|entry| &entry.state) {
        let hint = Some("correct its entry; `hermes-mcp doctor` checks it".into());
        return Some(Trouble { error: reason.clone(), hint, time: None, is_present: true });
    }
    let recorded = activity.last_failure.as_ref();
    let live = server.instances.iter().find_map(|it| Some((it, it.status.last_error.clone()?)));
    let Some((instance, error)) = live else {
        let failure = recorded.filter(|failure| failure.time >= since)?.clone();
        return Some(Trouble {
            error: failure.error,
            hint: failure.hint,
            time: Some(failure.time),
            is_present: false,
        });
    };
    let same = recorded.filter(|failure| failure.error.lines().next() == error.lines().next());
    let (hint, is_present) =
        (instance.status.hint.clone().or_else(|| same?.hint.clone()), instance.badge().is_down());
    let in_general = || "put the cause right and restart it; `hermes-mcp doctor` checks its entry".into();
    Some(Trouble {
        hint: hint.or_else(|| is_present.then(in_general)),
        time: same.map(|failure| failure.time),
        is_present,
        error,
    })
}
