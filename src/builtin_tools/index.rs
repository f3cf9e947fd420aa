//! Orders tools by how well they match some words, with BM25.

use std::collections::BTreeMap;
use std::ops::Bound;

use foldhash::HashMap;

use super::words::{each_word, is_fragment, is_stop_word, stem};
use crate::catalog::tools::Tool;

/// BM25's constants: how soon repeats stop counting, and how much a long text is held against a tool.
const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.5;

/// A word of the name counts as this many of the description.
const NAME_WEIGHT: f32 = 3.0;

/// What `repo` is worth as a match for `repository`, or the other way round; and one Chinese character.
const PART_WEIGHT: f32 = 0.3;
const SHORTEST_PREFIX: usize = 4;

/// Little, but enough to tell `scroll_up` from `scroll_down`.
const STOP_WORD_WEIGHT: f32 = 0.1;

/// In bytes. The rest is not read.
const MAX_QUERY: usize = 1 << 10;
const MAX_TEXT: usize = 16 << 10;

/// The words of one list of tools.
pub struct Index {
    /// Each stem's place in `mentions`.
    stems: BTreeMap<Box<str>, usize>,
    mentions: Vec<Vec<Mention>>,
    /// For each tool, what its prose is divided by for being long.
    dilutions: Vec<f32>,
}

/// How often one tool has a stem.
struct Mention {
    tool: u32,
    /// In its own name and its server's.
    in_name: u16,
    /// In its title, its description and its parameters' names.
    in_prose: u16,
}

impl Index {
    pub(crate) fn new(tools: &[Tool]) -> Self {
        let mut index = Self { stems: BTreeMap::new(), mentions: Vec::new(), dilutions: Vec::new() };
        // Stemming is slow, and most words recur.
        let (mut places, mut lengths) = (HashMap::<Box<str>, usize>::default(), Vec::new());
        for (number, tool) in (0..).zip(tools) {
            let schema = tool.input_schema().to_object().unwrap_or_default();
            let parameters = schema.object("properties").unwrap_or_default();
            let (title, description) = (tool.title().unwrap_or_default(), tool.description());
            let prose = [&*title, &*description].into_iter().chain(parameters.keys());
            let names = [tool.server(), tool.raw_name()].map(|name| (name, true));
            let mut length = 1.0;
            for (text, is_name) in names.into_iter().chain(prose.map(|text| (text, false))) {
                each_word(start_of(text, MAX_TEXT), |word| {
                    let known = places.get(word).copied();
                    let place =
                        known.unwrap_or_else(|| *places.entry(word.into()).or_insert(index.place_for(word)));
                    count(&mut index.mentions[place], number, is_name);
                    length += f32::from(!is_name);
                });
            }
            lengths.push(length);
        }
        let mean = lengths.iter().sum::<f32>() / lengths.len() as f32;
        let dilution = |length| 1.0 - LENGTH_PENALTY + LENGTH_PENALTY * length / mean;
        Self { dilutions: lengths.into_iter().map(dilution).collect(), ..index }
    }

    fn place_for(&mut self, word: &str) -> usize {
        *self.stems.entry(stem(word).into()).or_insert_with(|| {
            self.mentions.push(Vec::new());
            self.mentions.len() - 1
        })
    }

    /// Those of its `tools` that are wanted and match a word of `query`, best first and otherwise in their own order.
    /// A stop word is no match, unless the query has no other words. A query without any matches all.
    pub(crate) fn rank<'a>(
        &self,
        tools: &'a [Tool],
        query: &str,
        is_wanted: impl Fn(&Tool) -> bool,
    ) -> Vec<&'a Tool> {
        let wanted: Vec<_> = (0..tools.len()).filter(|&number| is_wanted(&tools[number])).collect();
        let terms = terms(query);
        let has_keywords = terms.values().any(|&weight| weight > STOP_WORD_WEIGHT);
        let (mut scores, mut is_match) = (vec![0.0; tools.len()], vec![terms.is_empty(); tools.len()]);
        for (term, &weight) in &terms {
            let frequencies = self.frequencies(term);
            let holders = || wanted.iter().copied().filter(|&number| frequencies[number] > 0.0);
            let (all, some) = (wanted.len() as f32, holders().count() as f32);
            let rarity = ((all - some + 0.5) / (some + 0.5)).ln_1p();
            for number in holders() {
                scores[number] += weight * rarity * frequencies[number] / (frequencies[number] + SATURATION);
                is_match[number] |= weight > STOP_WORD_WEIGHT || !has_keywords;
            }
        }
        let query = query.trim();
        let scored = wanted.into_iter().filter_map(|number| match &tools[number] {
            tool if [tool.name(), tool.raw_name()].contains(&query) => Some((f32::INFINITY, tool)),
            tool => is_match[number].then_some((scores[number], tool)),
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
        scored.into_iter().map(|(_, tool)| tool).collect()
    }

    /// How much each tool has of `term`, or of the best stem that is like it.
    fn frequencies(&self, term: &str) -> Vec<f32> {
        let shorter =
            term.char_indices().skip(SHORTEST_PREFIX).filter_map(|(end, _)| self.stems.get(&term[..end]));
        let may_be_prefix = term.chars().count() >= SHORTEST_PREFIX;
        let later = self.stems.range::<str, _>((Bound::Excluded(term), Bound::Unbounded));
        let longer = later.take_while(|(stem, _)| may_be_prefix && stem.starts_with(term));
        let alike = shorter.chain(longer.map(|(_, place)| place)).map(|place| (place, PART_WEIGHT));

        let mut frequencies = vec![0.0_f32; self.dilutions.len()];
        for (&place, likeness) in alike.chain(self.stems.get(term).map(|place| (place, 1.0))) {
            for &Mention { tool, in_name, in_prose } in &self.mentions[place] {
                let (best, dilution) = (&mut frequencies[tool as usize], self.dilutions[tool as usize]);
                *best =
                    best.max(likeness * (NAME_WEIGHT * f32::from(in_name) + f32::from(in_prose) / dilution));
            }
        }
        frequencies
    }
}

fn count(mentions: &mut Vec<Mention>, tool: u32, is_name: bool) {
    let earlier = mentions.pop_if(|last| last.tool == tool);
    let mut mention = earlier.unwrap_or(Mention { tool, in_name: 0, in_prose: 0 });
    let times = if is_name { &mut mention.in_name } else { &mut mention.in_prose };
    *times = times.saturating_add(1);
    mentions.push(mention);
}

/// The stems of a query, with the weight of each.
fn terms(query: &str) -> BTreeMap<String, f32> {
    let mut terms = BTreeMap::<_, f32>::new();
    each_word(start_of(query, MAX_QUERY), |word| {
        let weight = match word {
            _ if is_stop_word(word) => STOP_WORD_WEIGHT,
            _ if is_fragment(word) => PART_WEIGHT,
            _ => 1.0,
        };
        terms.entry(stem(word).into_owned()).and_modify(|it| *it = it.max(weight)).or_insert(weight);
    });
    terms
}

fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::catalog::definition::ToolDefinition;

    fn ranked(query: &str) -> Vec<String> {
        let tools = [
            ("scroll_down", "Moves the page"),
            ("scroll_up", "Moves the page"),
            ("translate", "Gives the text in another language"),
            ("clone", "Copies a GitHub repository"),
            ("forecast", "查询某个城市的天气"),
            ("tickets", "查询火车余票"),
            ("&&", "Does both"),
        ];
        let tools = tools.map(|(name, description)| {
            let listed = json!({"name": name, "description": description, "inputSchema": {"type": "object"}});
            Tool::unprefixed("demo", &ToolDefinition::read(&listed.into()).unwrap().into())
        });
        Index::new(&tools).rank(&tools, query, |_| true).iter().map(|tool| tool.name().into()).collect()
    }

    #[test]
    fn a_word_matches_its_other_forms() {
        assert_eq!(ranked("translating"), ["translate"]);
        for query in ["copied", "repos", "github", "GitHub", "clonerepo"] {
            assert_eq!(ranked(query), ["clone"], "{query}");
        }
    }

    #[test]
    fn stop_words_order_matches_and_make_none() {
        assert_eq!(ranked("can you scroll up the"), ["scroll_up", "scroll_down"]);
        assert_eq!(ranked("the zebra"), [""; 0]);
        assert_eq!(ranked("up"), ["scroll_up"]);
    }

    #[test]
    fn a_sentence_without_spaces_finds_its_tool() {
        assert_eq!(ranked("帮我查询明天北京的天气"), ["forecast", "tickets"]);
        assert_eq!(ranked("买票"), ["tickets"]);
    }

    #[test]
    fn a_whole_name_comes_first_even_if_it_has_no_words() {
        assert_eq!(ranked("&&")[..2], ["&&", "scroll_down"]);
    }

    #[test]
    fn a_long_query_is_cut_between_characters() {
        assert_eq!(ranked(&("票".repeat(MAX_QUERY) + " clone")), ["tickets"]);
    }
}
