//! `rules` and `agents`. Unlike other keys, one that cannot be read is not ignored: it denies what it might cover.

use std::sync::Arc;

use crate::config::CallSettings;
use crate::config::document::{Kind, Node};
use crate::config::error::Problem;
use crate::config::keys::{AGENT_KEYS, RULE_KEYS, truth};
use crate::config::load::source::Source;
use crate::config::read::item::Item;
use crate::config::read::values::off_if_zero;
use crate::config::rules::{
    Agent, AllRules, Condition, Effect, Grant, Rule, Rules, Target, TextGlob, Wanted,
};
use crate::render::text::{one_line, shorten};
use crate::util::suggest::suggest;

const EXAMPLE: &str = r#"{deny: "SERVER.TOOL"}"#;

/// Those of all `roots` hold together.
pub(super) fn read(source: &Source, roots: &[Item<'_>]) -> Rules {
    let mut all = AllRules { user_home: source.location.user_home.clone(), ..AllRules::default() };
    let sections = || roots.iter().filter_map(|root| root.field("hermes_mcp"));
    for ours in sections() {
        all.common.extend(ours.field("rules").iter().flat_map(list));
        all.agents.extend(ours.field("agents").iter().flat_map(agents));
    }
    roots.iter().for_each(|root| find_misplaced(root, &mut Vec::new(), &mut all.common));
    all.common.extend(source.faults_about("rules").map(|fault| stand_in(fault.clone(), fault, Vec::new())));
    let timeout = sections().find_map(|ours| ours.at(&["defaults", "elicitation", "timeout"])?.duration());
    all.wrapped_timeout = match source.location.is_wrapped {
        true => timeout.map_or(CallSettings::default().question_timeout, off_if_zero),
        false => None,
    };
    Rules::new(all)
}

/// What is shaped like a rule, under a key of ours or one like `rules`, was meant as one. `keys` lead to `item`.
fn find_misplaced<'a>(item: &Item<'a>, keys: &mut Vec<&'a str>, found: &mut Vec<Arc<Rule>>) {
    let is_meant =
        |key: &&str| key.ends_with(".rules") || *key == "rules" || suggest(key, ["rules"]).is_some();
    match &keys[..] {
        ["hermes_mcp", "rules" | "agents" | "secrets"] => {}
        _ if !has_rule(item.node) => {}
        _ if is_rule(item.node) && (keys.first() == Some(&"hermes_mcp") || keys.iter().any(is_meant)) => {
            let problem = item.problem("is not in the list `rules`, indented under `hermes_mcp`");
            found.push(unreadable(item, &problem, guess_targets(item)));
        }
        _ => {
            item.elements().for_each(|element| find_misplaced(&element, keys, found));
            for (key, child) in item.fields() {
                keys.push(key);
                find_misplaced(&child, keys, found);
                keys.pop();
            }
        }
    }
}

fn is_rule(node: &Node) -> bool {
    node.fields().iter().any(|field| field.key == "deny" || field.key == "ask")
}

fn has_rule(node: &Node) -> bool {
    is_rule(node) || node.fields().iter().map(|field| &field.value).chain(node.items()).any(has_rule)
}

fn agents(section: &Item<'_>) -> Vec<Agent> {
    if !matches!(section.node, Node::Map(_)) && !section.node.is_null() {
        section.warn("must be a mapping from names to agents; none were read from it");
    }
    let read = |(name, item): (&str, Item<'_>)| {
        let fallback =
            |problem| Agent { rules: vec![unreadable(&item, &problem, Vec::new())], ..Agent::default() };
        Agent { name: name.into(), ..agent(&item).unwrap_or_else(fallback) }
    };
    section.fields().map(read).collect()
}

fn agent(item: &Item<'_>) -> Result<Agent, Problem> {
    if !item.node.is_null() {
        require_keys(item, AGENT_KEYS, r#"{tools: ["SERVER.TOOL"]}"#)?;
    }
    let flag = |item: Item<'_>| truth(&item.resolved()?).ok_or_else(|| item.problem("must be true or false"));
    let grants = |item: Item<'_>| {
        let globs = globs(&item)?;
        if globs.first().is_some_and(|first| first.starts_with('!')) {
            item.warn(r#"starts with an exception, to nothing; put "*" before it to grant the rest"#);
        }
        Ok::<_, Problem>(globs.iter().map(|text| Grant::new(text.trim())).collect())
    };
    Ok(Agent {
        name: Arc::default(),
        tools: item.field("tools").map(grants).transpose()?,
        is_read_only: item.field("read_only").map_or(Ok(false), flag)?,
        rules: item.field("rules").as_ref().map(list).unwrap_or_default(),
    })
}

fn list(item: &Item<'_>) -> Vec<Arc<Rule>> {
    let read = |item: Item<'_>| {
        rule(&item).unwrap_or_else(|problem| unreadable(&item, &problem, guess_targets(&item)))
    };
    match item.node {
        Node::List(_) => item.elements().map(read).collect(),
        node if node.is_null() => Vec::new(),
        _ => vec![read(item.clone())],
    }
}

fn rule(item: &Item<'_>) -> Result<Arc<Rule>, Problem> {
    require_keys(item, RULE_KEYS, EXAMPLE)?;
    let (effect, targets) = match (item.field("deny"), item.field("ask")) {
        (Some(targets), None) => (Effect::Deny, targets),
        (None, Some(targets)) => (Effect::Ask, targets),
        _ => return Err(item.problem("must have one of `deny` and `ask`")),
    };
    let conditions = |key| item.field(key).map_or(Ok(Vec::new()), |section| conditions(&section, ""));
    Ok(Arc::new(Rule {
        effect,
        targets: read_targets(&targets)?,
        when: conditions("when")?,
        unless: conditions("unless")?,
        text: shorten(&one_line(&written(item.node)), 500).into(),
        place: place(item),
        fault: None,
    }))
}

fn read_targets(item: &Item<'_>) -> Result<Vec<Target>, Problem> {
    let target = |text: &String| match text.trim() {
        "" => Err(item.problem("must name `SERVER.TOOL`")),
        text if text.starts_with('!') => {
            Err(item.problem("takes no exceptions with `!`; an agent's `tools` do"))
        }
        text if text.contains(',') => {
            Err(item.problem(r#"has a comma; write a list, such as ["a.b", "a.c"]"#))
        }
        text => Ok(Target::new(text)),
    };
    globs(item)?.iter().map(target).collect()
}

fn conditions(section: &Item<'_>, above: &str) -> Result<Vec<Condition>, Problem> {
    if section.node.fields().is_empty() {
        return Err(
            section.problem(r#"must be a mapping from arguments to globs, such as {path: "~/notes/**"}"#)
        );
    }
    let mut all = Vec::new();
    for (key, item) in section.fields() {
        let argument = format!("{above}{key}");
        let wanted = match item.node {
            Node::Map(_) => {
                all.extend(conditions(&item, &(argument + "."))?);
                continue;
            }
            Node::List(items) if !items.is_empty() => {
                item.elements().map(|item| wanted(&item)).collect::<Result<_, _>>()?
            }
            _ => vec![wanted(&item)?],
        };
        all.push(Condition { argument, wanted });
    }
    Ok(all)
}

fn wanted(item: &Item<'_>) -> Result<Wanted, Problem> {
    let user_home = item.reader.source.location.user_home.as_deref();
    let wanted = match item.node {
        Node::Scalar(Kind::Text, text) if text.starts_with("~/") && user_home.is_none() => {
            return Err(item.problem("starts with `~`, and the user's home is not known"));
        }
        Node::Scalar(Kind::Text, _) => Some(Wanted::Text(TextGlob::new(&glob(item)?, user_home))),
        Node::Scalar(Kind::Number, text) => text.parse().ok().map(Wanted::Number),
        Node::Scalar(Kind::Bool, text) => truth(text).map(Wanted::Flag),
        _ => None,
    };
    wanted.ok_or_else(|| item.problem("must be a glob, a number, true or false, or a list of those"))
}

/// A list, or one.
fn globs(item: &Item<'_>) -> Result<Vec<String>, Problem> {
    match item.node {
        Node::List(_) => item.elements().map(|item| glob(&item)).collect(),
        _ => Ok(vec![glob(item)?]),
    }
}

/// What only looks like a glob would match nothing, and the rule would be gone in silence.
fn glob(item: &Item<'_>) -> Result<String, Problem> {
    if !matches!(item.node, Node::Scalar(Kind::Text, _)) {
        return Err(item.problem("must be a glob in quotes, or a list of those"));
    }
    let text = item.resolved()?;
    let has_choice =
        text.split('{').skip(1).filter_map(|rest| rest.split_once('}')).any(|it| it.0.contains(','));
    match text {
        _ if has_choice => Err(item.problem("has `{a,b}`, which these globs do not know; write a list")),
        _ if text.starts_with(['“', '‘', '„']) => {
            Err(item.problem("has curly quotes; write straight ones"))
        }
        text => Ok(text),
    }
}

fn require_keys(item: &Item<'_>, known: &[&str], example: &str) -> Result<(), Problem> {
    if !matches!(item.node, Node::Map(_)) {
        return Err(item.problem(format!("must be a mapping, such as {example}")));
    }
    let Some((key, unknown)) = item.fields().find(|(key, _)| !known.contains(key)) else { return Ok(()) };
    Err(unknown.problem(match suggest(key, known.iter().copied()) {
        Some(near) => format!("unknown key; did you mean `{near}`?"),
        None => format!("unknown key; the keys are `{}`", known.join("`, `")),
    }))
}

/// What a rule that cannot be read is about, or nothing if it could be about anything.
fn guess_targets(rule: &Item<'_>) -> Vec<Target> {
    let named = rule
        .fields()
        .filter(|(key, _)| suggest(key, ["deny", "ask"]).is_some() || ["deny", "ask"].contains(key));
    named.map(|(_, item)| read_targets(&item)).collect::<Result<Vec<_>, _>>().unwrap_or_default().concat()
}

fn unreadable(item: &Item<'_>, problem: &Problem, targets: Vec<Target>) -> Arc<Rule> {
    let message = format!("{} (so the calls that it might cover are refused)", problem.message);
    item.report(&Problem { message, ..problem.clone() });
    stand_in(place(item), problem.to_string(), targets)
}

fn stand_in(place: String, fault: String, mut targets: Vec<Target>) -> Arc<Rule> {
    if targets.is_empty() {
        targets.push(Target::new("*"));
    }
    let (when, unless, text) = Default::default();
    Arc::new(Rule { effect: Effect::Deny, targets, when, unless, text, place, fault: Some(one_line(&fault)) })
}

fn place(item: &Item<'_>) -> String {
    // An element of a list has no line of its own, but its first key has.
    let first = item.fields().next().map(|(_, first)| first.problem("").line);
    let own = item.problem("");
    Problem { line: first.unwrap_or(own.line), ..own }.to_string().trim_end_matches([':', ' ']).into()
}

/// With its references unresolved, since they may stand for secrets.
fn written(node: &Node) -> String {
    match node {
        Node::Scalar(Kind::Text, text) => format!("{text:?}"),
        Node::Scalar(_, text) => text.clone(),
        Node::List(items) => format!("[{}]", items.iter().map(written).collect::<Vec<_>>().join(", ")),
        Node::Map(fields) => {
            let fields = fields.iter().map(|field| format!("{}: {}", field.key, written(&field.value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        Node::Flawed(flaw) => (*flaw).into(),
    }
}
