//! JSON that stays text, so that key order, unknown fields and large numbers arrive as they were sent.

use std::borrow::Cow;
use std::fmt;

use bytestring::ByteString;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{check, repair, split};
use crate::util::buffer::capacity_for;

/// The deepest nesting that is passed on. Common parsers run out of stack not far beyond it.
pub(crate) const MAX_NESTING: usize = 512;

/// One valid JSON value, kept as its text. Clones share the bytes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(ByteString);

impl Json {
    pub(crate) const EMPTY_OBJECT: Self = Self::literal("{}");

    /// Checks that `text` is JSON, and keeps it as written, on one line.
    pub fn parse(text: &str) -> Result<Self, serde_json::Error> {
        if check::members(text, MAX_NESTING, |_, _| {}).is_some() {
            return Ok(Self(text.into()));
        }
        let valid = serde_json::from_str::<&RawValue>(text)?.get();
        Ok(Self(repair::escapes(valid).replace(['\n', '\r'], " ").into()))
    }

    /// The value's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Reads the value into a type of your own, or into a [`serde_json::Value`].
    pub fn deserialize<'a, T: Deserialize<'a>>(&'a self) -> Result<T, serde_json::Error> {
        serde_json::from_str(&self.0)
    }

    pub(crate) const fn literal(text: &'static str) -> Self {
        Self(ByteString::from_static(text))
    }

    /// `value` is a part of `text`, and has been checked.
    pub(super) fn part_of(text: &ByteString, value: &str) -> Self {
        Self(text.slice_ref(value))
    }

    pub(crate) fn string(text: &str) -> Self {
        let mut quoted = String::with_capacity(text.len() + 2);
        quoted.put_string(text);
        Self(quoted.into())
    }

    pub(crate) fn number(number: u64) -> Self {
        Self(itoa::Buffer::new().format(number).into())
    }

    pub(crate) fn array(items: impl IntoIterator<Item = Json>) -> Self {
        let mut text = String::from("[");
        for item in items {
            if text.len() > 1 {
                text.push(',');
            }
            text.push_str(&item.0);
        }
        text.push(']');
        Self(text.into())
    }

    pub(crate) fn to_bytes(&self) -> bytes::Bytes {
        self.0.as_bytes().clone()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    pub(crate) fn is_string(&self) -> bool {
        self.0.starts_with('"')
    }

    pub(crate) fn is_object(&self) -> bool {
        self.0.starts_with('{')
    }

    pub(crate) fn is_number(&self) -> bool {
        self.0.starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    pub(crate) fn to_bool(&self) -> Option<bool> {
        self.0.parse().ok()
    }

    pub(crate) fn to_text(&self) -> Option<ByteString> {
        Some(match split::unquoted(&self.0)? {
            Cow::Borrowed(inside) => self.0.slice_ref(inside),
            Cow::Owned(text) => text.into(),
        })
    }

    /// A string's content, or any other value's JSON.
    pub(crate) fn to_plain_text(&self) -> ByteString {
        self.to_text().unwrap_or_else(|| self.0.clone())
    }

    pub(crate) fn to_object(&self) -> Option<Object> {
        let mut object = self.is_object().then(|| Object(Vec::with_capacity(4)))?;
        for (key, value) in split::members(&self.0) {
            object.0.push((name_of(&self.0, key), Self::part_of(&self.0, value)));
        }
        Some(object)
    }

    pub(crate) fn to_array(&self) -> Option<Vec<Json>> {
        let items = self.0.starts_with('[').then(|| split::parts(&self.0))?;
        Some(items.map(|item| Self(self.0.slice_ref(item))).collect())
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        // Unlike `Display`, this starts with room for a small value. It cannot fail for a `Value`.
        serde_json::to_string(&value).map_or(Self::literal("null"), |text| Self(text.into()))
    }
}

impl From<Map<String, Value>> for Json {
    fn from(members: Map<String, Value>) -> Self {
        Value::Object(members).into()
    }
}

#[doc(hidden)]
impl From<Object> for Json {
    fn from(object: Object) -> Self {
        let mut text = String::with_capacity(capacity_for(object.size_hint()));
        object.write(&mut text);
        Self(text.into())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.deserialize::<&RawValue>().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Box::<RawValue>::deserialize(deserializer)?.get()).map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where JSON is written.
pub trait Sink {
    fn put(&mut self, text: &str);

    /// Writes a value, which a sink may share instead of copying.
    fn put_json(&mut self, json: &Json) {
        self.put(json.as_str());
    }

    fn put_string(&mut self, text: &str) {
        if text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
            self.put("\"");
            self.put(text);
            self.put("\"");
        } else {
            self.put_json(&Value::from(text).into());
        }
    }
}

impl Sink for String {
    fn put(&mut self, text: &str) {
        self.push_str(text);
    }
}

/// A JSON object split one level deep: its values stay raw.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object(Vec<(ByteString, Json)>);

impl Object {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Reads members until the text ends or breaks, and says whether it was one whole object. The member
    /// whose value broke is kept as null.
    pub(super) fn read_prefix(text: &ByteString) -> (Self, bool) {
        let mut object = Self(Vec::with_capacity(4));
        let mut parser = serde_json::Deserializer::from_str(text);
        let read = parser.deserialize_map(Members { text, object: &mut object }).and_then(|()| parser.end());
        (object, read.is_ok())
    }

    /// A null counts as absent. Of two members with one name the last counts, as in other parsers.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0
            .iter()
            .rev()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
            .filter(|value| !value.is_null())
    }

    pub fn text(&self, key: &str) -> Option<ByteString> {
        self.get(key)?.to_text()
    }

    pub fn object(&self, key: &str) -> Option<Object> {
        self.get(key)?.to_object()
    }

    /// Whether the key is there, even as a null.
    pub fn has_key(&self, key: &str) -> bool {
        self.keys().any(|name| name == key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| &**name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.0.iter().map(|(name, value)| (&**name, value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Replaces a member in place, or adds it last.
    pub fn set(&mut self, key: &'static str, value: impl Into<Json>) {
        self.insert(ByteString::from_static(key), value.into());
    }

    /// [`Object::set`], for a key that is not a constant.
    pub(crate) fn insert(&mut self, key: ByteString, value: Json) {
        match self.0.iter_mut().rev().find(|(name, _)| *name == key) {
            Some((_, old)) => *old = value,
            None => self.0.push((key, value)),
        }
    }

    pub fn with(mut self, key: &'static str, value: impl Into<Json>) -> Self {
        self.set(key, value);
        self
    }

    /// [`Object::with`] on a clone, in one allocation.
    pub fn copy_with(&self, key: &'static str, value: impl Into<Json>) -> Self {
        let mut members = Vec::with_capacity(self.0.len() + 1);
        members.extend_from_slice(&self.0);
        Self(members).with(key, value)
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let value = self.get(key).cloned();
        self.0.retain(|(name, _)| name != key);
        value
    }

    /// Keeps the members that `keep` accepts, and says whether any went.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &Json) -> bool) -> bool {
        let before = self.0.len();
        self.0.retain(|(name, value)| keep(name, value));
        self.0.len() < before
    }

    /// For one that is kept for long.
    pub(crate) fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    /// The length of the object's text, unless keys need escaping.
    pub fn size_hint(&self) -> usize {
        self.0.iter().map(|(name, value)| name.len() + value.len() + 4).sum::<usize>().max(1) + 1
    }

    pub fn write(&self, sink: &mut impl Sink) {
        sink.put("{");
        for (index, (name, value)) in self.0.iter().enumerate() {
            if index > 0 {
                sink.put(",");
            }
            sink.put_string(name);
            sink.put(":");
            sink.put_json(value);
        }
        sink.put("}");
    }
}

impl<'a> FromIterator<(Cow<'a, str>, Json)> for Object {
    fn from_iter<I: IntoIterator<Item = (Cow<'a, str>, Json)>>(members: I) -> Self {
        Self(members.into_iter().map(|(name, value)| (name.into_owned().into(), value)).collect())
    }
}

/// The name that a key stands for. `quoted` is a part of `text`.
fn name_of(text: &ByteString, quoted: &str) -> ByteString {
    /// These are in every call, and sharing a part of `text` would cost two atomic operations each.
    const COMMON: [&str; 3] = ["name", "arguments", "_meta"];
    let plain = quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default();
    match COMMON.into_iter().find(|name| *name == plain) {
        Some(name) => ByteString::from_static(name),
        None if plain.bytes().all(|byte| byte != b'\\') => text.slice_ref(plain),
        None => Json(text.slice_ref(quoted)).to_plain_text(),
    }
}

struct Members<'a> {
    text: &'a ByteString,
    object: &'a mut Object,
}

impl<'de> Visitor<'de> for Members<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<&RawValue>()? {
            let value = map.next_value::<&RawValue>();
            let kept =
                value.as_ref().map_or(Json::literal("null"), |value| Json::part_of(self.text, value.get()));
            self.object.0.push((name_of(self.text, key.get()), kept));
            value?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_survive_a_split_and_a_join() {
        let text = r#"{"b":1180591620717411303425,"a\"":[1.10, {"x": null}],"c":"\u00e9"}"#;
        let object = Json::parse(text).unwrap().to_object().unwrap();
        assert_eq!(object.text("c").unwrap(), "é");
        assert_eq!(Json::from(object).as_str(), text);
    }

    #[test]
    fn a_value_inside_a_hosts_type_keeps_its_text() {
        let text = r#"[{"b":1180591620717411303425,"a":1.10}]"#;
        assert_eq!(serde_json::to_string(&serde_json::from_str::<Vec<Json>>(text).unwrap()).unwrap(), text);
    }

    #[test]
    fn a_pretty_value_becomes_one_line() {
        assert_eq!(Json::parse(" {\r\n\"a\":\n\"x\\n\"}\n").unwrap().as_str(), r#"{  "a": "x\n"}"#);
        assert!(Json::parse("{\"a\": \"x\ny\"}").is_err());
    }

    #[test]
    fn null_is_absent_and_the_last_duplicate_counts() {
        let mut object = Json::parse(r#"{"a":1,"a":2,"b":null}"#).unwrap().to_object().unwrap();
        assert_eq!(object.get("b"), None);
        assert_eq!(object.remove("a").unwrap().as_str(), "2");
        assert!(!object.has_key("a"));
    }
}
