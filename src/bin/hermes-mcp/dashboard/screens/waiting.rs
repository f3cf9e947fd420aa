//! The calls that wait for a yes, which every screen shows.

use hermes_mcp::internal::gateway::control::Action;

use crate::commands::approve::revealed;
use crate::dashboard::jobs::Purpose;
use crate::dashboard::visit::Visit;
use crate::dashboard::{inventory, text};
use crate::support::pending::{self, WaitingCall};
use crate::support::time::span;

pub struct Waiting {
    pub id: String,
    pub agent: String,
    pub server: String,
    pub tool: String,
    /// The arguments in short, with nothing hidden in them.
    pub summary: String,
    /// In full, if the summary has only a part.
    pub arguments: Option<String>,
    pub rule: Option<String>,
    pub waited: String,
    /// The addresses that answer it.
    pub allow: String,
    pub deny: String,
}

pub async fn all(Visit { dashboard, links, .. }: &Visit) -> Vec<Waiting> {
    let replies: Vec<_> = inventory::ask(dashboard, Action::Pending).await.into_iter().flatten().collect();
    let own = replies.iter().filter(|reply| reply.pid == std::process::id()).flat_map(|reply| &reply.waiting);
    let own: Vec<_> = own.map(|call| (call.server.clone(), call.tool.clone())).collect();
    let by_rule = |WaitingCall { id, agent, server, tool, arguments, summary, rule, waited_seconds }| {
        let in_full = || text::pretty(&arguments).lines().map(|line| revealed(line) + "\n").collect();
        Waiting {
            allow: links.action("/allow", &[("call", &id)]),
            deny: links.action("/deny", &[("call", &id)]),
            id,
            agent: agent.unwrap_or_else(|| "An agent".into()),
            server,
            tool: revealed(&tool),
            // A summary says on a line of its own that it was cut.
            arguments: summary.contains('\n').then(in_full),
            summary,
            rule: Some(rule),
            waited: span(waited_seconds),
        }
    };
    let mut all: Vec<_> = pending::among(replies).into_iter().map(by_rule).collect();

    // A tried tool of an untrusted server meets no rule, so only its own caller is asked.
    for job in dashboard.jobs.running() {
        let Purpose::Try { tool } = &job.purpose else { continue };
        if own.iter().any(|listed| (&listed.0, &listed.1) == (&job.server, tool)) {
            continue;
        }
        let state = job.state.borrow();
        let approvals =
            state.questions.iter().enumerate().filter(|(_, it)| it.is_open() && it.prompt.is_approval);
        all.extend(approvals.map(|(number, question)| Waiting {
            id: format!("{}-{number}", job.id),
            agent: "dashboard".into(),
            server: job.server.clone(),
            tool: revealed(tool),
            summary: question.prompt.message.clone(),
            arguments: None,
            rule: None,
            waited: span(job.began.elapsed().as_secs_f64()),
            allow: links.answer(job.id, number, "yes"),
            deny: links.answer(job.id, number, "no"),
        }));
    }
    all
}
