//! Spares a call most of its tool's rules. One search of an argument shows that no `when` about it can hold.

use std::sync::Arc;

use aho_corasick::AhoCorasick;

use super::Rule;
use super::arguments::{Arguments, Value};
use super::condition::{Condition, Wanted};
use super::text::TextGlob;

/// The texts that the globs of a config's `when` conditions require.
#[derive(Clone, Debug, Default)]
pub(crate) struct RequiredTexts(Option<AhoCorasick>);

/// For the rules of one tool.
#[derive(Clone, Debug, Default)]
pub(super) struct Shortcut {
    /// The arguments to search, each with whether a glob about it is an absolute path.
    arguments: Vec<(String, bool)>,
    /// The rules that may apply even so, in their order.
    remaining: Vec<Arc<Rule>>,
}

impl RequiredTexts {
    pub(super) fn of<'a>(rules: impl Iterator<Item = &'a Arc<Rule>>) -> Self {
        let globs = rules.filter_map(|rule| searchable(rule)).flat_map(globs);
        let texts: Vec<_> = globs.map(|glob| &glob.required).collect();
        let build = || AhoCorasick::builder().ascii_case_insensitive(true).build(&texts).ok();
        Self((!texts.is_empty()).then(build).flatten())
    }
}

/// They follow from the rules, which are compared.
impl PartialEq for RequiredTexts {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Shortcut {
    pub(super) fn of(rules: &[Arc<Rule>]) -> Self {
        let mut shortcut = Self::default();
        for rule in rules {
            let Some(condition) = searchable(rule) else {
                shortcut.remaining.push(rule.clone());
                continue;
            };
            let is_absolute = globs(condition).any(TextGlob::is_absolute);
            match shortcut.arguments.iter_mut().find(|(argument, _)| *argument == condition.argument) {
                Some((_, has_absolute)) => *has_absolute |= is_absolute,
                None => shortcut.arguments.push((condition.argument.clone(), is_absolute)),
            }
        }
        shortcut
    }

    /// The only rules that can apply to a call with these arguments. `None` if any might.
    pub(super) fn rules_for(&self, arguments: &Arguments<'_>, texts: &RequiredTexts) -> Option<&[Arc<Rule>]> {
        let texts = texts.0.as_ref()?;
        let is_clear = |(argument, has_absolute): &(String, bool)| {
            let mut all_lack_them = true;
            let outcome = arguments.search(argument, &mut |value| {
                all_lack_them &= matches!(value, Value::Text(text) if text.lack_all(texts, *has_absolute));
            });
            all_lack_them && outcome.is_ok()
        };
        self.arguments.iter().all(is_clear).then_some(&self.remaining)
    }
}

/// One of its `when` conditions that cannot hold for a text without one of the required texts.
fn searchable(rule: &Rule) -> Option<&Condition> {
    let requires_text = |wanted: &Wanted| matches!(wanted, Wanted::Text(glob) if !glob.required.is_empty());
    rule.when.iter().find(|it| !it.wanted.is_empty() && it.wanted.iter().all(requires_text))
}

fn globs(condition: &Condition) -> impl Iterator<Item = &TextGlob> {
    condition
        .wanted
        .iter()
        .filter_map(|wanted| if let Wanted::Text(glob) = wanted { Some(glob) } else { None })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::{Value, json};

    use super::super::{AllRules, Effect, Rules};
    use super::*;
    use crate::protocol::json::Json;

    const GLOBS: [&str; 8] = ["*key*", "/etc/**", "~/a/*", "**/É*", "*", "https://k.test/**", "a/b", "home"];
    const PIECES: [&str; 18] = [
        "/",
        "/",
        "~",
        "..",
        "a",
        "b",
        "KEY",
        "%6bey",
        "\u{212a}ey",
        "etc",
        "é",
        " ",
        "\\",
        "[",
        "]",
        "x",
        "https:",
        "K.test",
    ];

    fn rule(random: &mut fastrand::Rng, home: &Path) -> Arc<Rule> {
        let wanted = |random: &mut fastrand::Rng| match random.u8(..12) {
            0 => Wanted::Number(1.0),
            _ => Wanted::Text(TextGlob::new(random.choice(GLOBS).unwrap(), Some(home))),
        };
        let when = (0..random.usize(1..3)).map(|_| Condition {
            argument: random.choice(["p", "q"]).unwrap().into(),
            wanted: (0..random.usize(1..3)).map(|_| wanted(random)).collect(),
        });
        let (when, targets, unless, text, place, fault) =
            (when.collect(), vec![], vec![], "".into(), "".into(), None);
        Arc::new(Rule { effect: Effect::Deny, targets, when, unless, text, place, fault })
    }

    fn value(random: &mut fastrand::Rng) -> Value {
        match random.u8(..12) {
            0 => json!([value(random), value(random)]),
            1 => random.choice([json!(1), json!(null), json!([])]).unwrap(),
            _ => (0..random.usize(..5)).filter_map(|_| random.choice(PIECES)).collect::<String>().into(),
        }
    }

    #[test]
    fn it_leaves_out_no_rule_that_applies() {
        let (home, mut random, mut spared) = (Path::new("/home/u"), fastrand::Rng::with_seed(1), 0);
        for _ in 0..300 {
            let common: Vec<_> = (0..random.usize(1..4)).map(|_| rule(&mut random, home)).collect();
            let (shortcut, rules) =
                (Shortcut::of(&common), Rules::new(AllRules { common, ..AllRules::default() }));
            let all = rules.all.unwrap();
            for _ in 0..100 {
                let given = Json::from(json!({"p": value(&mut random), "q": value(&mut random)}));
                let arguments = &mut Arguments::new(&given, Some(home));
                let Some(remaining) = shortcut.rules_for(arguments, &all.required_texts) else { continue };
                for rule in all.common.iter().filter(|rule| !remaining.contains(rule)) {
                    assert_eq!(rule.judge(arguments), None, "{given}");
                    spared += 1;
                }
            }
        }
        assert!(spared > 5000, "{spared}");
    }
}
