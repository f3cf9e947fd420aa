//! Splits names, descriptions and queries into the words that tool search compares.

use std::borrow::Cow;

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use rust_stemmers::{Algorithm, Stemmer};

/// English words that only hold a sentence together, with what an apostrophe leaves of them. The crates of stop
/// words bring every language's list, as pointers that each process pays for when it starts.
const STOP_WORDS: &str = "a about above after again against all also am an and another any anything are as at be \
    because been before being below between both but by can cannot could d did do does doing don down during each \
    either else even ever every few for from further had has have having he her here hers him his how however i if in \
    into is it its itself just ll m many may me might mine more most much must my myself no nor not of off on once one \
    only onto or other our ours out over own per please re s same shall she should since so some something such t than \
    that the their them then there these they this those though through to too under until up upon us ve very via was \
    we were what when where whether which while who whom whose why will with within without would yet you your yours \
    yourself";

/// Gives `visit` each word in lower case and without accents, and gives it again if it recurs.
///
/// `create_issue` is two words. So is `createIssue`, but it is also one, as `GitHub` must be. Where a script has no
/// spaces, each character is a word, and so is each pair.
pub(super) fn each_word(text: &str, mut visit: impl FnMut(&str)) {
    let text = without_accents(text);
    let mut visit_lowered = |word: &str| match word.contains(char::is_uppercase) {
        true => visit(&word.to_lowercase()),
        false => visit(word),
    };
    for run in text.split(|character: char| !character.is_alphanumeric()).flat_map(scripts) {
        if run.starts_with(is_unspaced) {
            let mut previous = None;
            for (start, character) in run.char_indices() {
                let end = start + character.len_utf8();
                visit_lowered(&run[start..end]);
                previous.replace(start).into_iter().for_each(|pair| visit_lowered(&run[pair..end]));
            }
        } else {
            visit_lowered(run);
            humps(run).filter(|hump| hump.len() < run.len()).for_each(&mut visit_lowered);
        }
    }
}

/// What `create`, `creates` and `creating` have in common.
pub(super) fn stem(word: &str) -> Cow<'_, str> {
    Stemmer::create(Algorithm::English).stem(word)
}

pub(super) fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop_word| stop_word == word)
}

/// Whether it is one character of a script without spaces, and so most likely a part of a word.
pub(super) fn is_fragment(word: &str) -> bool {
    word.strip_prefix(is_unspaced) == Some("")
}

/// Korean has spaces, but joins its particles to the word before.
fn is_unspaced(character: char) -> bool {
    matches!(
        character,
        '\u{e00}'..='\u{eff}' // Thai, Lao
        | '\u{1000}'..='\u{109f}' // Myanmar
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{3005}'..='\u{9fff}' // Kana, Han
        | '\u{ac00}'..='\u{d7af}' // Hangul
        | '\u{20000}'..='\u{3ffff}' // Rare Han
    )
}

/// Also makes full-width letters and ligatures plain.
fn without_accents(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let (apart, together) =
        (DecomposingNormalizerBorrowed::new_nfkd(), ComposingNormalizerBorrowed::new_nfc());
    let is_accent = |character: &char| ('\u{300}'..='\u{36f}').contains(character);
    together.normalize_iter(apart.normalize_iter(text.chars()).filter(|it| !is_accent(it))).collect()
}

/// Splits `获取URL内容` into `获取`, `URL` and `内容`.
fn scripts(run: &str) -> impl Iterator<Item = &str> {
    split_before(run, |before, letter, _| is_unspaced(before) != is_unspaced(letter))
}

/// Splits `getHTTPStatus` into `get`, `HTTP` and `Status`, and leaves `URLs` whole.
fn humps(run: &str) -> impl Iterator<Item = &str> {
    split_before(run, |before, letter, after| {
        letter.is_uppercase()
            && (!before.is_uppercase() || after.starts_with(char::is_lowercase) && after != "s")
    })
}

/// `starts_part` is given a letter, with the one before it and the text after it.
fn split_before(mut run: &str, starts_part: impl Fn(char, char, &str) -> bool) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut pairs = run.chars().zip(run.char_indices().skip(1));
        let end =
            pairs.find(|&(before, (at, letter))| starts_part(before, letter, &run[at + letter.len_utf8()..]));
        let part;
        (part, run) = run.split_at(end.map_or(run.len(), |(_, (at, _))| at));
        Some(part).filter(|part| !part.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_splits_into_words_in_any_style_and_script() {
        for (text, expected) in [
            (" Create_issue. ", "create issue"),
            ("createIssue", "createissue create issue"),
            ("getHTTPAddress URLs s3Queries", "gethttpaddress get http address urls s3queries s3 queries"),
            ("Café cafe\u{301} ＰＤＦ", "cafe cafe pdf"),
            ("查天气，用API", "查 天 查天 气 天气 用 api"),
            ("날씨 ﾃﾞｰﾀ", "날 씨 날씨 デ ー デー タ ータ"),
            ("-- ", ""),
        ] {
            let mut words = Vec::new();
            each_word(text, |word| words.push(word.to_owned()));
            assert_eq!(words.join(" "), expected);
        }
    }
}
