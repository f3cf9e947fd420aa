//! What became of each call, against what the servers wrote down.

use std::collections::BTreeMap;

use crate::{Result, Verdict};

#[derive(Clone, PartialEq)]
pub enum Fate {
    Unanswered,
    Good,
    /// A result that belongs to another call, or is not whole.
    Crossed,
    /// With this code.
    Failed(String),
    /// Its client was killed.
    Abandoned,
}

impl Fate {
    fn may_have_run(&self) -> bool {
        match self {
            Self::Failed(code) => ["outcome_unknown", "timeout", "server_error"].contains(&code.as_str()),
            _ => true,
        }
    }
}

/// A call's key is its place in `fates` and `is_write`. `writes` has the key of each write that ran.
pub fn check(fates: &[Fate], is_write: &[bool], writes: &str, verdict: &mut Verdict) -> Result<()> {
    let mut runs = vec![0_u32; fates.len()];
    for key in writes.split_whitespace() {
        *runs.get_mut(key.parse::<usize>()?).ok_or("a write that nobody made")? += 1;
    }
    let count = |is: &dyn Fn(usize) -> bool| (0..fates.len()).filter(|&key| is(key)).count();
    let with_fate = |fate| count(&|key| fates[key] == fate);

    let mut errors = BTreeMap::<_, usize>::new();
    for fate in fates {
        match fate {
            Fate::Failed(code) => *errors.entry(code.as_str()).or_default() += 1,
            Fate::Abandoned => *errors.entry("client killed").or_default() += 1,
            _ => {}
        }
    }
    let (unanswered, crossed, good) =
        (with_fate(Fate::Unanswered), with_fate(Fate::Crossed), with_fate(Fate::Good));
    verdict.check(
        unanswered + crossed == 0 && good > fates.len() / 2,
        format!("{unanswered} calls unanswered, {crossed} answered wrongly; {good} good, errors {errors:?}"),
    );

    let twice = count(&|key| runs[key] > 1);
    verdict.check(twice == 0, format!("{twice} of {} writes ran twice", count(&|key| is_write[key])));
    let lost = count(&|key| is_write[key] && fates[key] == Fate::Good && runs[key] == 0);
    verdict.check(lost == 0, format!("{lost} acknowledged writes never ran"));
    let denied = count(&|key| runs[key] > 0 && !fates[key].may_have_run());
    let in_doubt = count(&|key| runs[key] > 0 && fates[key] != Fate::Good) - denied;
    verdict.check(
        denied == 0,
        format!("{denied} refused writes ran; {in_doubt} ran and were reported as in doubt"),
    );
    Ok(())
}
