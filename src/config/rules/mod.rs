//! `hermes_mcp.rules` and `hermes_mcp.agents`: which calls are denied, and which wait for a yes.
//!
//! Whatever is in doubt counts against the call.

mod arguments;
mod condition;
mod names;
mod shortcut;
mod text;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::arguments::Arguments;
pub(crate) use self::condition::{Condition, Wanted};
pub use self::names::{Grant, Target};
use self::shortcut::{RequiredTexts, Shortcut};
pub(crate) use self::text::TextGlob;
use crate::protocol::json::Json;

/// The rules of a config, as they hold for one of its agents or for none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    /// `None` if there are neither rules nor agents.
    all: Option<Arc<AllRules>>,
    agent: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AllRules {
    pub common: Vec<Arc<Rule>>,
    /// A name may stand twice, in the administrator's file and in the user's. Both then hold.
    pub agents: Vec<Agent>,
    /// What `~` stands for.
    pub user_home: Option<PathBuf>,
    /// How long a call to a wrapped server waits for its yes, since that has no `elicitation.timeout` of its own.
    pub wrapped_timeout: Option<Duration>,
    /// [`Rules::new`] finds them.
    pub required_texts: RequiredTexts,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Agent {
    pub name: Arc<str>,
    /// `None` grants all.
    pub tools: Option<Vec<Grant>>,
    pub is_read_only: bool,
    pub rules: Vec<Arc<Rule>>,
}

#[derive(Debug, PartialEq)]
pub struct Rule {
    pub effect: Effect,
    pub targets: Vec<Target>,
    /// It applies if all of these may hold, unless all of `unless` surely do.
    pub(crate) when: Vec<Condition>,
    pub(crate) unless: Vec<Condition>,
    /// As it was written, on one line.
    pub text: String,
    /// Its file, line and key.
    pub place: String,
    /// Why it cannot be read. It then denies its targets, which stay listed so that a call learns why.
    pub fault: Option<String>,
}

/// The stricter is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Ask,
    Deny,
}

/// What stands between a call and its server.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub effect: Effect,
    /// A clause that names the rule.
    pub reason: String,
    /// `None` if the agent's own keys decide.
    pub rule: Option<Arc<Rule>>,
}

/// Those of the [`Rules`] that concern one tool. It is found once, so that a call pays for no other.
#[derive(Clone, Debug, Default)]
pub struct ToolRules(Option<Box<Concerning>>);

#[derive(Clone, Debug)]
struct Concerning {
    of: Rules,
    denial: Option<Verdict>,
    /// The strictest first.
    rules: Vec<Arc<Rule>>,
    shortcut: Shortcut,
}

impl Rules {
    pub(crate) fn new(mut all: AllRules) -> Self {
        all.required_texts =
            RequiredTexts::of(all.common.iter().chain(all.agents.iter().flat_map(|agent| &agent.rules)));
        Self { all: (!all.common.is_empty() || !all.agents.is_empty()).then(|| all.into()), agent: None }
    }

    pub(crate) fn for_agent(&self, agent: Option<Arc<str>>) -> Self {
        Self { all: self.all.clone(), agent }
    }

    pub fn agent(&self) -> Option<&Arc<str>> {
        self.agent.as_ref()
    }

    /// Every agent of the config.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.all.iter().flat_map(|all| &all.agents)
    }

    /// Those for every agent, and then this one's own.
    pub fn in_force(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.all.iter().flat_map(|all| &all.common).chain(self.own().flat_map(|agent| &agent.rules))
    }

    /// Why no tool of this server can be used, whichever it has. It is then not started, and shows nothing.
    pub fn denial_of_server(&self, server: &str) -> Option<Verdict> {
        let is_granted = |grants: &[Grant]| Grant::any_of_server(grants, server);
        self.denial(is_granted, |target| target.covers_all_of(server))
    }

    /// Whether the agent's `tools` leave out none of this server's.
    pub(crate) fn grant_all_of(&self, server: &str) -> bool {
        self.own()
            .filter_map(|agent| agent.tools.as_deref())
            .all(|grants| Grant::all_of_server(grants, server))
    }

    pub fn for_tool(&self, server: &str, tool: &str) -> ToolRules {
        if self.all.is_none() && self.agent.is_none() {
            return ToolRules::default();
        }
        let covers = Target::covering(server, tool);
        let denial = self.denial(|grants| Grant::has_tool(grants, server, tool), &covers);
        let mut rules: Vec<_> =
            self.in_force().filter(|rule| rule.targets.iter().any(&covers)).cloned().collect();
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.effect));
        let matters = denial.is_some() || !rules.is_empty() || self.own().any(|agent| agent.is_read_only);
        let concerning = || Concerning { of: self.clone(), denial, shortcut: Shortcut::of(&rules), rules };
        ToolRules(matters.then(concerning).map(Box::new))
    }

    fn own(&self) -> impl Iterator<Item = &Agent> {
        self.agents().filter(|agent| Some(&agent.name) == self.agent.as_ref())
    }

    /// One that holds whatever the arguments are.
    fn denial(
        &self,
        is_granted: impl Fn(&[Grant]) -> bool,
        covers: impl Fn(&Target) -> bool,
    ) -> Option<Verdict> {
        if let Some(agent) = &self.agent {
            if self.own().next().is_none() {
                return Some(Verdict::of_agent(format!("the agent '{agent}' is no longer in the config")));
            }
            if !self.own().filter_map(|agent| agent.tools.as_deref()).all(is_granted) {
                return Some(Verdict::of_agent(format!(
                    "it is not among the `tools` of the agent '{agent}'"
                )));
            }
        }
        let always_denies =
            |rule: &&Arc<Rule>| rule.effect == Effect::Deny && !rule.has_conditions() && rule.fault.is_none();
        let rule = self.in_force().filter(always_denies).find(|rule| rule.targets.iter().any(&covers))?;
        Some(Verdict::of_rule(rule, None))
    }
}

impl ToolRules {
    pub const NONE: &Self = &Self(None);

    /// Whether the tool is kept out of lists. `is_read` says whether it can be trusted to only read.
    pub fn hide(&self, is_read: bool) -> bool {
        self.denial().is_some() || !is_read && self.denial_of_writes().is_some()
    }

    /// What holds whatever the arguments are.
    pub fn denial(&self) -> Option<&Verdict> {
        self.0.as_ref()?.denial.as_ref()
    }

    /// Whether any rule names the tool.
    pub fn name_it(&self) -> bool {
        self.0.as_ref().is_some_and(|it| !it.rules.is_empty())
    }

    /// What holds if the tool turns out to write.
    pub fn denial_of_writes(&self) -> Option<Verdict> {
        let agent = &self.0.as_ref()?.of.own().find(|agent| agent.is_read_only)?.name;
        let reason = format!("the agent '{agent}' is `read_only`, and the tool is not trusted to only read");
        Some(Verdict::of_agent(reason))
    }

    /// The strictest rule that applies. The arguments are read only if a condition needs them.
    pub fn judge(&self, arguments: &Json) -> Option<Verdict> {
        let Concerning { of, denial, rules, shortcut } = &**self.0.as_ref()?;
        denial.clone().or_else(|| {
            let all = of.all.as_ref()?;
            let arguments = &mut Arguments::new(arguments, all.user_home.as_deref());
            let rules = shortcut.rules_for(arguments, &all.required_texts).unwrap_or(rules);
            rules.iter().find_map(|rule| rule.judge(arguments))
        })
    }

    pub(crate) fn agent(&self) -> Option<&Arc<str>> {
        self.0.as_ref()?.of.agent()
    }

    pub(crate) fn wrapped_timeout(&self) -> Option<Duration> {
        self.0.as_ref()?.of.all.as_ref()?.wrapped_timeout
    }
}

impl Rule {
    pub fn has_conditions(&self) -> bool {
        !(self.when.is_empty() && self.unless.is_empty())
    }

    /// The argument that each condition is about, with dots between nested keys.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.when.iter().chain(&self.unless).map(|condition| &*condition.argument)
    }

    fn judge<'a>(self: &'a Arc<Self>, arguments: &mut Arguments<'a>) -> Option<Verdict> {
        let mut doubt = None;
        for condition in &self.when {
            doubt = condition.may_hold(arguments)?.doubt.or(doubt);
        }
        if !self.unless.is_empty() {
            doubt = self.unless.iter().find_map(|condition| condition.may_fail(arguments))?.doubt.or(doubt);
        }
        Some(Verdict::of_rule(self, doubt))
    }
}

impl Verdict {
    fn of_agent(reason: String) -> Self {
        Self { effect: Effect::Deny, reason, rule: None }
    }

    fn of_rule(rule: &Arc<Rule>, doubt: Option<String>) -> Self {
        let reason = match (&rule.fault, doubt) {
            (Some(fault), _) => format!("a rule that might cover it cannot be read: {fault}"),
            (None, Some(doubt)) => format!("it meets the rule {}, since {doubt}", rule.text),
            (None, None) => format!("it meets the rule {}", rule.text),
        };
        Self { effect: rule.effect, reason, rule: Some(rule.clone()) }
    }
}
