//! "Did you mean".

/// The candidate nearest to `word`, if it is near enough to be what was meant. Letter case and the choice
/// between `-`, `_` and nothing do not count.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = fold(word);
    let length = word.chars().count();
    let tolerance = (length / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter_map(|candidate| {
            let folded = fold(candidate);
            // Comparing lengths first spares a very long word the quadratic distance.
            let may_be_near = folded.chars().count().abs_diff(length) <= tolerance;
            may_be_near.then(|| (strsim::osa_distance(&word, &folded), candidate))
        })
        .filter(|&(distance, _)| distance <= tolerance && distance < length)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// A key or a word, without regard to letter case and separators.
pub(crate) fn fold(word: &str) -> String {
    word.to_lowercase().replace(['-', '_', ' '], "")
}
