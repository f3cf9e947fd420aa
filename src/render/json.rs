//! JSON for a model to read. It is worked on as text, so that large numbers and deep nesting survive.

use std::borrow::Cow;

use super::invisible::strip;
use crate::protocol::json::Json;

/// The same value without padding, needless escapes or invisible characters.
pub(crate) fn clean(json: &Json) -> Json {
    let (mut cleaned, mut rest) = (String::with_capacity(json.len()), json.as_str());
    while !rest.is_empty() {
        let (between, from_quote) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        cleaned.extend(between.split_ascii_whitespace());
        let mut strings = serde_json::Deserializer::from_str(from_quote).into_iter::<String>();
        let Some(Ok(string)) = strings.next() else { break };
        cleaned.push_str(Json::string(&strip(&string)).as_str());
        rest = &from_quote[strings.byte_offset()..];
    }
    Json::parse(&cleaned).unwrap_or_else(|_| Json::string(&strip(json.as_str())))
}

/// The value's text, with invisible characters written as escapes. A URI or a name may go back to its
/// server, so it cannot simply lose them.
pub(crate) fn reveal(json: &Json) -> String {
    if matches!(strip(json.as_str()), Cow::Borrowed(_)) {
        return json.as_str().to_owned();
    }
    let mut revealed = String::with_capacity(json.len());
    for character in json.as_str().chars() {
        if strip(character.encode_utf8(&mut [0; 4])).is_empty() {
            revealed.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            revealed.push(character);
        }
    }
    revealed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cleaning_changes_only_the_spelling_and_what_is_hidden() {
        let given = r#"{ "caf\u00e9": [ 1180591620717411303425, 1.10, "a \"b\"\udb40\udc41\\" ], "": null }"#;
        assert_eq!(
            clean(&Json::parse(given).unwrap()).as_str(),
            r#"{"café":[1180591620717411303425,1.10,"a \"b\"\\"],"":null}"#
        );
    }

    #[test]
    fn revealing_keeps_the_value() {
        assert_eq!(reveal(&Json::string("é\u{e0041}")), r#""é\udb40\udc41""#);
    }
}
