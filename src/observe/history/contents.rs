//! Arguments and results, as `history: full` keeps them: cut on the call's path, and masked off it.

use crate::observe::Contents;
use crate::protocol::json::{Json, Object};
use crate::render::arguments::names_a_secret;
use crate::render::redact::{MASK, Redactor};
use crate::render::text::CUT;

/// How much is kept of the arguments, and of the result, in bytes.
const LONGEST: usize = 32 << 10;

/// Deeper values are masked as text, since each level reads all that is below it.
const MAX_DEPTH: usize = 32;

pub(super) struct CutContents {
    arguments: Part,
    result: Option<Part>,
    redactors: Vec<Redactor>,
}

struct Part {
    text: String,
    is_cut: bool,
}

impl CutContents {
    pub(super) fn of(Contents { arguments, result, redactors }: &Contents) -> Self {
        let redactors = redactors.iter().filter(|redactor| redactor.knows_secrets()).cloned().collect();
        Self { arguments: Part::of(arguments), result: result.as_ref().map(Part::of), redactors }
    }

    pub(super) fn size(&self) -> usize {
        let texts = self.result.iter().chain([&self.arguments]).map(|part| part.text.len());
        size_of::<Self>() + size_of_val(&*self.redactors) + texts.sum::<usize>()
    }

    /// Makes each part JSON. One that was cut becomes a string with its start.
    pub(super) fn mask_all(&mut self, error: &mut Option<Box<str>>) {
        self.arguments.text = self.mask(&self.arguments).to_string();
        self.result = self.result.as_ref().map(|part| Part { text: self.mask(part).to_string(), ..*part });
        // Its own server's secrets are masked already, but not another's.
        *error = error.as_deref().map(|error| self.mask_cut(error.trim_end_matches(CUT)).into());
    }

    pub(super) fn texts(&self) -> (&str, Option<&str>) {
        (&self.arguments.text, self.result.as_ref().map(|part| &*part.text))
    }

    fn mask_cut(&self, text: &str) -> String {
        self.redactors.iter().fold(text.to_owned(), |text, it| it.mask_part(&text, false).into())
    }

    fn mask(&self, Part { text, is_cut }: &Part) -> Json {
        if let (false, Ok(whole)) = (is_cut, Json::parse(text)) {
            return self.mask_value(&whole, 0);
        }
        let known = self.mask_cut(text);
        // A limit that is short of the end has the last word left out, which may be half a credential.
        Json::string(&Redactor::default().redact_start(&known, known.chars().count().saturating_sub(1)))
    }

    fn mask_value(&self, value: &Json, depth: usize) -> Json {
        let member = |(name, value): (&str, &Json)| {
            let is_secret = names_a_secret(name) && !value.is_null() && value.to_bool().is_none();
            let value = if is_secret { Json::string(MASK) } else { self.mask_value(value, depth + 1) };
            (self.mask_text(name).into(), value)
        };
        match (value.to_object(), value.to_array()) {
            (Some(members), _) if depth < MAX_DEPTH => members.iter().map(member).collect::<Object>().into(),
            (_, Some(items)) if depth < MAX_DEPTH => {
                Json::array(items.iter().map(|item| self.mask_value(item, depth + 1)))
            }
            _ => {
                let text = value.to_plain_text();
                // Many a result is JSON in a string.
                let inner = (depth < MAX_DEPTH && text.starts_with(['{', '[']))
                    .then(|| Json::parse(&text).ok())
                    .flatten();
                let masked = match inner.map(|inner| self.mask_value(&inner, depth + 1)) {
                    Some(masked) if masked.as_str().contains(MASK) => masked.to_string(),
                    _ => self.mask_text(&text),
                };
                if masked == *text { value.clone() } else { Json::string(&masked) }
            }
        }
    }

    fn mask_text(&self, text: &str) -> String {
        let known = self.redactors.iter().fold(text.to_owned(), |text, it| it.mask_known(&text).into());
        Redactor::default().redact(&known).into()
    }
}

impl Part {
    fn of(json: &Json) -> Self {
        let text = json.as_str();
        Self { text: text[..text.floor_char_boundary(LONGEST)].into(), is_cut: text.len() > LONGEST }
    }
}
