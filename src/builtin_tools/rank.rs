//! Orders tools by how well they match some words, with BM25.

use std::collections::BTreeSet;

use crate::catalog::tools::Tool;

/// BM25's usual constants: how soon repeats stop counting, and how much a long text is held against a tool.
const SATURATION: f64 = 1.2;
const LENGTH_PENALTY: f64 = 0.75;

/// A word of the name counts as this many of the description.
const NAME_WEIGHT: f64 = 4.0;

/// What `repo` is worth as a match for `repository`, or the other way round.
const PREFIX_WEIGHT: f64 = 0.5;
const SHORTEST_PREFIX: usize = 4;

const MAX_QUERY_WORDS: usize = 32;
const MAX_PROSE_WORDS: usize = 2000;

/// The tools that match any word of `query`, best first and otherwise in their own order. A query without
/// words matches all.
pub(crate) fn rank<'a>(tools: Vec<&'a Tool>, query: &str) -> Vec<&'a Tool> {
    let terms: BTreeSet<_> = words(query).take(MAX_QUERY_WORDS).collect();
    if terms.is_empty() {
        return tools;
    }
    let documents: Vec<_> = tools.iter().map(|tool| Document::of(tool)).collect();
    let count = documents.len() as f64;
    let mean_length = documents.iter().map(Document::length).sum::<f64>() / count;

    let is_named = |tool: &Tool| [tool.name(), tool.raw_name()].contains(&query.trim());
    let mut scored: Vec<_> =
        tools.into_iter().map(|tool| (if is_named(tool) { f64::INFINITY } else { 0.0 }, tool)).collect();
    for term in &terms {
        let frequencies: Vec<_> = documents.iter().map(|it| it.frequency(term, mean_length)).collect();
        let holders = frequencies.iter().filter(|frequency| **frequency > 0.0).count() as f64;
        let rarity = ((count - holders + 0.5) / (holders + 0.5)).ln_1p();
        for ((score, _), frequency) in scored.iter_mut().zip(frequencies) {
            *score += rarity * frequency / (frequency + SATURATION);
        }
    }
    scored.retain(|(score, _)| *score > 0.0);
    scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    scored.into_iter().map(|(_, tool)| tool).collect()
}

struct Document {
    /// The words of the tool's name and its server's.
    name: Vec<String>,
    /// Those of its parameters' names and its description.
    prose: Vec<String>,
}

impl Document {
    fn of(tool: &Tool) -> Self {
        let schema = tool.input_schema().to_object().unwrap_or_default();
        let (parameters, description) = (schema.object("properties").unwrap_or_default(), tool.description());
        let prose = parameters.keys().chain([&*description]).flat_map(words).take(MAX_PROSE_WORDS);
        Self { name: words(tool.server()).chain(words(tool.raw_name())).collect(), prose: prose.collect() }
    }

    fn length(&self) -> f64 {
        self.prose.len() as f64 + 1.0
    }

    fn frequency(&self, term: &str, mean_length: f64) -> f64 {
        let within = |words: &[String]| words.iter().map(|word| likeness(term, word)).sum::<f64>();
        let dilution = 1.0 - LENGTH_PENALTY + LENGTH_PENALTY * self.length() / mean_length;
        NAME_WEIGHT * within(&self.name) + within(&self.prose) / dilution
    }
}

fn likeness(term: &str, word: &str) -> f64 {
    let begins = |long: &str, short: &str| short.len() >= SHORTEST_PREFIX && long.starts_with(short);
    if term == word {
        1.0
    } else if begins(word, term) || begins(term, word) || !term.is_ascii() && word.contains(term) {
        // The last is for scripts that put no spaces between words.
        PREFIX_WEIGHT
    } else {
        0.0
    }
}

/// Lower-case, singular words. `createIssue`, `create_issue` and `Create issues` all give the same two.
fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|character: char| !character.is_alphanumeric()).flat_map(humps).map(|word| {
        let word = word.to_lowercase();
        match (word.strip_suffix("ies"), word.strip_suffix('s')) {
            (Some(stem), _) if stem.len() > 2 => format!("{stem}y"),
            (_, Some(stem)) if stem.len() > 1 && !stem.ends_with('s') => stem.to_owned(),
            _ => word,
        }
    })
}

/// Splits `getHTTPStatus` into `get`, `HTTP` and `Status`, and leaves `URLs` whole.
fn humps(mut run: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let starts_word = |(before, (at, letter)): &(char, (usize, char))| {
            let after = &run[at + letter.len_utf8()..];
            letter.is_uppercase()
                && (!before.is_uppercase() || after.starts_with(char::is_lowercase) && after != "s")
        };
        let end = run.chars().zip(run.char_indices().skip(1)).find(starts_word);
        let word;
        (word, run) = run.split_at(end.map_or(run.len(), |(_, (at, _))| at));
        Some(word).filter(|word| !word.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_into_words_in_any_style() {
        let split = |text| words(text).collect::<Vec<_>>().join(" ");
        for text in ["create_issue", "createIssue", "CreateIssue", "create-issue", " Create issues. "] {
            assert_eq!(split(text), "create issue");
        }
        assert_eq!(split("getHTTPAddress listURLs s3Queries"), "get http address list url s3 query");
    }
}
