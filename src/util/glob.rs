//! Globs over characters. Unlike a path glob, one has no separators, braces or escapes, and is never invalid.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Glob(Vec<Token>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Token {
    AnyRun,
    AnyOne,
    Literal(char),
    Class { negated: bool, ranges: Vec<(char, char)> },
}

impl Glob {
    pub fn new(text: &str) -> Self {
        let characters: Vec<char> = text.chars().collect();
        let mut rest = characters.as_slice();
        let mut tokens = Vec::new();
        while let [first, tail @ ..] = rest {
            let token;
            (token, rest) = match first {
                '*' => (Token::AnyRun, tail),
                '?' => (Token::AnyOne, tail),
                '[' => class(tail).unwrap_or((Token::Literal('['), tail)),
                _ => (Token::Literal(*first), tail),
            };
            tokens.push(token);
        }
        Self(tokens)
    }

    /// The text of a glob that matches only this.
    pub fn escape(text: &str) -> String {
        text.chars().map(|it| if "*?[".contains(it) { format!("[{it}]") } else { it.into() }).collect()
    }

    pub fn matches(&self, text: &str) -> bool {
        matches_all(&self.0, text.chars(), |token| *token == Token::AnyRun, Token::accepts)
    }

    /// The longest text without a slash that every match has in it.
    pub(crate) fn required_text(&self) -> String {
        let character = |token: &Token| match token {
            Token::Literal(character) if *character != '/' => Some(*character),
            _ => None,
        };
        let longest = self.0.split(|token| character(token).is_none()).max_by_key(|run| run.len());
        longest.unwrap_or_default().iter().filter_map(character).collect()
    }
}

/// Whether `tokens` match the whole of `items`. A token that `is_run` takes any number, and each other takes one.
pub(crate) fn matches_all<T, I>(
    tokens: &[T],
    mut items: impl Iterator<Item = I> + Clone,
    is_run: impl Fn(&T) -> bool,
    accepts: impl Fn(&T, I) -> bool,
) -> bool {
    let mut tokens = tokens.iter();
    // Only the latest run ever needs to take more, which rules out exponential backtracking.
    let mut latest_run = None;
    loop {
        let token = tokens.next();
        if token.is_some_and(&is_run) {
            latest_run = Some((tokens.clone(), items.clone()));
            continue;
        }
        let is_accepted = match (token, items.next()) {
            (None, None) => return true,
            (token, item) => token.zip(item).is_some_and(|(token, item)| accepts(token, item)),
        };
        if !is_accepted {
            let Some((after_run, untaken)) = &mut latest_run else { return false };
            if untaken.next().is_none() {
                return false;
            }
            (tokens, items) = (after_run.clone(), untaken.clone());
        }
    }
}

impl Token {
    fn accepts(&self, character: char) -> bool {
        match self {
            Self::AnyRun | Self::AnyOne => true,
            Self::Literal(literal) => *literal == character,
            Self::Class { negated, ranges } => {
                ranges.iter().any(|&(low, high)| (low..=high).contains(&character)) != *negated
            }
        }
    }
}

/// Reads what follows a `[`, and returns it with the rest. `None` if the class is never closed.
fn class(characters: &[char]) -> Option<(Token, &[char])> {
    let (negated, mut rest) = match characters {
        ['!', rest @ ..] => (true, rest),
        _ => (false, characters),
    };
    let mut ranges = Vec::new();
    loop {
        let range;
        (range, rest) = match rest {
            [] => return None,
            [']', tail @ ..] if !ranges.is_empty() => return Some((Token::Class { negated, ranges }, tail)),
            [low, '-', high, tail @ ..] if *high != ']' => ((*low, *high), tail),
            [single, tail @ ..] => ((*single, *single), tail),
        };
        ranges.push(range);
    }
}
