//! A glob on a string, which a server may take for a path or a URL.
//!
//! No file is looked at: the server may not even be on this machine.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::path::{MAIN_SEPARATOR, Path};
use std::slice;

use aho_corasick::AhoCorasick;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::protocol::json::Json;
use crate::util::glob::{Glob, matches_all};

/// Completes a sentence that starts with the argument's name.
pub(super) type Doubt = &'static str;

/// What a server may make of one string.
pub(super) struct Readings<'a> {
    given: Cow<'a, str>,
    /// As a path or a URL, with `~`, `.` and `..` resolved. `None` if it is ASCII and can only be read as it is.
    resolved: Option<Vec<Cow<'a, str>>>,
    /// All of those, in lower case.
    lowered: OnceCell<Vec<String>>,
    /// Some servers parse a string where they expected a list.
    may_be_json: bool,
}

impl<'a> Readings<'a> {
    pub(super) fn of(given: Cow<'a, str>, user_home: Option<&Path>) -> Self {
        let resolved = (!is_plain(&given)).then(|| resolve_each_way(&given, user_home));
        let may_be_json = resolved.is_some()
            && given.trim_start().starts_with(['[', '{', '"'])
            && Json::parse(&given).is_ok();
        Self { given, resolved, lowered: OnceCell::new(), may_be_json }
    }

    /// Whether [`TextGlob::may_match`] says no, with no doubt, for each glob whose required text is among `texts`.
    pub(super) fn lack_all(&self, texts: &AhoCorasick, has_absolute_glob: bool) -> bool {
        let has_any = match self.resolved {
            None => texts.is_match(&*self.given),
            Some(_) => self.lowered().iter().any(|text| texts.is_match(text)),
        };
        !has_any && self.doubt(has_absolute_glob).is_none()
    }

    fn resolved(&self) -> &[Cow<'a, str>] {
        self.resolved.as_deref().unwrap_or(slice::from_ref(&self.given))
    }

    fn lowered(&self) -> &[String] {
        self.lowered.get_or_init(|| {
            let mut all: Vec<_> =
                self.resolved().iter().chain([&self.given]).map(|it| it.to_lowercase()).collect();
            all.dedup();
            all
        })
    }

    /// Why it may be meant by a glob that no reading matches.
    fn doubt(&self, is_absolute_glob: bool) -> Option<Doubt> {
        let is_elsewhere = || is_absolute_glob && !self.resolved().iter().all(|path| is_absolute(path));
        if self.may_be_json {
            Some("is JSON in a string")
        } else {
            is_elsewhere().then_some("is not an absolute path")
        }
    }
}

/// Whether it is ASCII that no decoding, trimming or resolving would change, and no JSON. It may say no to more.
fn is_plain(text: &str) -> bool {
    let bytes = text.as_bytes();
    let (Some(first), Some(last)) = (bytes.first(), bytes.last()) else { return false };
    let is_odd = |before: u8, byte: u8| {
        let begins_odd_name = (before == b'/') & ((byte == b'/') | (byte == b'.') | (byte <= b' '));
        let ends_odd_name = (before <= b' ') & (byte == b'/');
        !byte.is_ascii() | (byte == b'%') | (byte == b'\\') | (byte == b':') | begins_odd_name | ends_odd_name
    };
    let has_odd_start = is_odd(b'a', *first) || matches!(first, 0..=b' ' | b'.' | b'~' | b'[' | b'{' | b'"');
    // Without an early exit, the loop is vectorised.
    let has_odd_pair =
        bytes.iter().zip(&bytes[1..]).fold(false, |any, (&before, &byte)| any | is_odd(before, byte));
    !(has_odd_start || has_odd_pair || matches!(last, 0..=b' ' | b'/'))
}

/// A server may decode, trim or run on Windows, in any combination.
fn resolve_each_way(given: &str, user_home: Option<&Path>) -> Vec<Cow<'static, str>> {
    let mut texts = vec![given.to_owned()];
    let changes = [percent_decoded, |text: &str| text.trim().into(), as_on_windows];
    let may_change = given.contains(['%', '\\']) || given.contains(" /") || given.trim() != given;
    for change in changes.into_iter().filter(|_| may_change) {
        let changed: Vec<_> =
            texts.iter().map(|text| change(text)).filter(|it| !texts.contains(it)).collect();
        texts.extend(changed);
    }
    texts.retain(|text| MAIN_SEPARATOR == '/' || !text.contains(MAIN_SEPARATOR));
    let mut resolved: Vec<_> =
        texts.iter().map(|text| resolve(&with_home(text, user_home, str::to_owned)).into()).collect();
    resolved.dedup();
    resolved
}

#[derive(Debug, PartialEq)]
pub(crate) struct TextGlob {
    exact: Form,
    lowered: Form,
    /// It is in every match, in lower case, and spares most strings the rest.
    pub(super) required: String,
    reach: Reach,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Reach {
    /// It has no slash, and is about the text as a whole.
    Text,
    Absolute,
    /// It is below the server's own folder, wherever that is.
    Relative,
    /// It starts with `**`, or is a URL.
    Anywhere,
}

#[derive(Debug, PartialEq)]
struct Form {
    whole: Glob,
    /// What stands between the slashes, with `None` for `**`. The first is a `**` of our own.
    names: Vec<Option<Glob>>,
}

impl TextGlob {
    pub(crate) fn new(text: &str, user_home: Option<&Path>) -> Self {
        let text = with_home(&text.replace(MAIN_SEPARATOR, "/"), user_home, Glob::escape);
        let text = if text.ends_with('/') { text + "**" } else { text };
        let reach = match &*text {
            _ if !text.contains('/') => Reach::Text,
            _ if text.starts_with("**/") || text.contains("://") => Reach::Anywhere,
            _ if is_absolute(&text) => Reach::Absolute,
            _ => Reach::Relative,
        };
        let text = if reach == Reach::Text || text.contains("://") { text } else { resolve(&text) };
        let lowered = Form::new(&text.to_lowercase());
        Self { exact: Form::new(&text), required: lowered.whole.required_text(), lowered, reach }
    }

    pub(super) fn is_absolute(&self) -> bool {
        self.reach == Reach::Absolute
    }

    /// In every reading. With a slash in the glob, only `**` takes one.
    pub(super) fn surely_matches(&self, readings: &Readings<'_>) -> Result<bool, Doubt> {
        let (given, resolved) = (&readings.given, readings.resolved());
        let (whole, names) = (&self.exact.whole, &self.exact.names[1..]);
        // A wildcard at the start stands for names below the server's folder, and for no way out of it.
        let climbs = names.iter().take_while(|name| **name == Some(Glob::new(".."))).count();
        let stays_inside = |path: &str| {
            let starts_elsewhere =
                is_absolute(path) || path.starts_with(['~', '$', '%']) || path.contains(":/");
            path.split('/').take_while(|name| *name == "..").count() == climbs
                && !(self.reach == Reach::Relative && starts_elsewhere)
        };
        Ok(match self.reach {
            Reach::Text => resolved.iter().chain([given]).all(|text| whole.matches(text)),
            _ => resolved.iter().all(|path| matches_names(names, path) && stays_inside(path)),
        })
    }

    /// In any reading and any case, and for a relative glob below any folder.
    pub(super) fn may_match(&self, readings: &Readings<'_>) -> Result<bool, Doubt> {
        let Form { whole, names } = &self.lowered;
        let names = &names[usize::from(self.is_absolute())..];
        let matches = |text: &String| {
            text.contains(&self.required) && (whole.matches(text) || matches_names(names, text))
        };
        match readings.lowered().iter().any(matches) {
            true => Ok(true),
            false => readings.doubt(self.is_absolute()).map_or(Ok(false), Err),
        }
    }
}

impl Form {
    fn new(text: &str) -> Self {
        let names =
            ["**"].into_iter().chain(text.split('/')).map(|name| (name != "**").then(|| Glob::new(name)));
        Self { whole: Glob::new(text), names: names.collect() }
    }
}

fn percent_decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

/// Spaces at the end of a name do not count there.
fn as_on_windows(text: &str) -> String {
    text.split(['/', '\\']).map(|name| name.trim_end_matches(' ')).collect::<Vec<_>>().join("/")
}

fn matches_names(globs: &[Option<Glob>], path: &str) -> bool {
    matches_all(globs, path.split('/'), Option::is_none, |glob, name| {
        glob.as_ref().is_some_and(|it| it.matches(name))
    })
}

fn is_absolute(path: &str) -> bool {
    root_of(path).is_some()
}

/// `/`, or a drive.
fn root_of(path: &str) -> Option<&str> {
    match path.as_bytes() {
        [b'/', ..] => Some("/"),
        [drive, b':', b'/', ..] if drive.is_ascii_alphabetic() => path.get(..3),
        _ => None,
    }
}

fn with_home(text: &str, user_home: Option<&Path>, spell: impl Fn(&str) -> String) -> String {
    match (text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')), user_home) {
        (Some(rest), Some(home)) => spell(&home.to_string_lossy().replace(MAIN_SEPARATOR, "/")) + rest,
        _ => text.into(),
    }
}

/// Without what makes no difference to where it leads.
fn resolve_url(text: &str) -> Option<String> {
    // `https:a.test` is a URL to a browser's parser, and `C:/a` is none to us.
    let url = text.contains(':').then(|| Url::parse(text).ok())?;
    let mut url = url.filter(|url| url.is_special() || url.has_authority() && url.scheme().len() > 1)?;
    let host = url.domain().map(|domain| domain.trim_end_matches('.').to_owned());
    let _ = (url.set_username(""), url.set_password(None), host.map(|host| url.set_host(Some(&host))));
    Some(url.into())
}

fn resolve(text: &str) -> String {
    if let Some(url) = resolve_url(text) {
        return url;
    }
    let root = root_of(text).unwrap_or_default();
    let mut names = Vec::new();
    for name in text[root.len()..].split('/') {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => _ = names.pop(),
            ".." if !root.is_empty() => {}
            name => names.push(name),
        }
    }
    match root.to_owned() + &names.join("/") {
        nothing if nothing.is_empty() && !text.is_empty() => ".".into(),
        path => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_text_has_no_other_reading() {
        let (pieces, mut random) =
            (["a", "B", "/", ".", "~", " ", "\t", "%2e", ":", "\\"], fastrand::Rng::with_seed(1));
        let texts = (0..20_000)
            .map(|_| (0..random.usize(..7)).filter_map(|_| random.choice(pieces)).collect::<String>());
        let plain: Vec<_> = texts.filter(|text| is_plain(text)).collect();
        assert!(plain.len() > 300);
        for text in plain {
            assert_eq!(resolve_each_way(&text, Some(Path::new("/home"))), [&*text]);
        }
    }
}
