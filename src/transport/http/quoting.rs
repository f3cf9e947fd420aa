//! What a server said and where it is, made fit for a message: short, printable and without secrets.

use reqwest::StatusCode;
use url::Url;

use crate::render::redact::MASK;
use crate::render::text::{one_line, shorten};

const QUOTED_CHARACTERS: usize = 300;

/// The status, and the start of the body; of a web page, its title or its words. `body` is masked already.
pub(crate) fn summarise(status: StatusCode, body: String) -> String {
    let words = if body.trim_start().starts_with('<') { words_of_page(&body) } else { body };
    match one_line(&words) {
        words if words.is_empty() => format!("HTTP {status}"),
        words => format!("HTTP {status}: {}", shorten(&words, QUOTED_CHARACTERS)),
    }
}

fn words_of_page(html: &str) -> String {
    let title = html.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    let is_code = |tag: &str| tag.starts_with("script") || tag.starts_with("style");
    let pieces = html.split('<').filter_map(|piece| piece.split_once('>')).filter(|(tag, _)| !is_code(tag));
    let outside_tags = || pieces.map(|(_, words)| words).collect::<Vec<_>>().join(" ");
    title.map_or_else(outside_tags, |(title, _)| title.to_owned())
}

/// A URL without its credentials, its query, and the keys that some services put in the path.
pub(crate) fn shown(url: &Url) -> String {
    let is_key = |segment: &str| segment.len() >= 20 && segment.contains(|it: char| it.is_ascii_digit());
    let path: Vec<_> =
        url.path().split('/').map(|segment| if is_key(segment) { MASK } else { segment }).collect();
    format!("{}{}", url.origin().ascii_serialization(), path.join("/"))
}
