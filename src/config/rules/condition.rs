//! One argument of a rule's `when` or `unless`, and what it is compared with.

use super::arguments::{Arguments, OTHER_TYPE, Value};
use super::text::{Doubt, Readings, TextGlob};

#[derive(Debug, PartialEq)]
pub(crate) struct Condition {
    /// With dots between nested keys.
    pub argument: String,
    /// Any of them will do.
    pub wanted: Vec<Wanted>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Wanted {
    Text(TextGlob),
    Number(f64),
    Flag(bool),
}

/// That a condition counts against a call.
pub(super) struct Finding {
    /// If that alone is why.
    pub doubt: Option<String>,
}

impl Condition {
    /// For `when`: one value that may match is enough.
    pub(super) fn may_hold<'a>(&'a self, arguments: &mut Arguments<'a>) -> Option<Finding> {
        self.find(arguments, |value| self.compare(value, TextGlob::may_match))
    }

    /// For `unless`: each value must surely match.
    pub(super) fn may_fail<'a>(&'a self, arguments: &mut Arguments<'a>) -> Option<Finding> {
        self.find(arguments, |value| self.compare(value, TextGlob::surely_matches).map(|matches| !matches))
    }

    fn find<'a>(
        &'a self,
        arguments: &mut Arguments<'a>,
        is_hit: impl Fn(&Value<'_>) -> Result<bool, Doubt>,
    ) -> Option<Finding> {
        let first = |values: &[Value<'_>]| values.iter().map(is_hit).find(|it| *it != Ok(false)).transpose();
        match arguments.values(&self.argument).and_then(first) {
            Ok(hit) => hit.map(|_| Finding { doubt: None }),
            Err(doubt) => Some(Finding { doubt: Some(format!("`{}` {doubt}", self.argument)) }),
        }
    }

    fn compare(
        &self,
        value: &Value<'_>,
        matches: impl Fn(&TextGlob, &Readings<'_>) -> Result<bool, Doubt>,
    ) -> Result<bool, Doubt> {
        let comparisons = self.wanted.iter().filter_map(|wanted| match (wanted, value) {
            (Wanted::Text(glob), Value::Text(readings)) => Some(matches(glob, readings)),
            (Wanted::Number(wanted), Value::Number(number)) => Some(Ok(wanted == number)),
            (Wanted::Flag(wanted), Value::Flag(flag)) => Some(Ok(wanted == flag)),
            _ => None,
        });
        let either = |one, other| match (one, other) {
            (Ok(true), _) | (_, Ok(true)) => Ok(true),
            _ => Result::and(one, other),
        };
        comparisons.reduce(either).unwrap_or(Err(OTHER_TYPE))
    }
}
