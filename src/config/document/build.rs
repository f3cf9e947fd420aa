//! The second pass: takes the text of each scalar that the first one found.

use std::fmt;

use serde::Deserialize as _;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, Visitor};

use super::shape::Shape;
use super::{Field, Kind, Node};

#[derive(Clone, Copy)]
pub(crate) struct Build<'a> {
    pub shape: &'a Shape,
    /// The whole document.
    pub text: &'a str,
}

impl<'de> DeserializeSeed<'de> for Build<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        match *self.shape {
            Shape::Scalar(kind) => String::deserialize(deserializer).map(|text| Node::Scalar(kind, text)),
            Shape::ForeignKey => String::deserialize(deserializer).map(|text| Node::Scalar(Kind::Text, text)),
            Shape::Skipped => IgnoredAny::deserialize(deserializer).map(|_| Node::NULL),
            Shape::Tagged => IgnoredAny::deserialize(deserializer)
                .map(|_| Node::Flawed("has a YAML tag; put a value that starts with `!` in quotes")),
            Shape::List(_) => deserializer.deserialize_seq(self),
            Shape::Map(_) => deserializer.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for Build<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("what the first pass found")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let Shape::List(shapes) = self.shape else { return Err(de::Error::custom("unexpected list")) };
        let mut items = Vec::with_capacity(shapes.len());
        for shape in shapes {
            items.extend(list.next_element_seed(Self { shape, ..self })?);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let Shape::Map(shapes) = self.shape else { return Err(de::Error::custom("unexpected mapping")) };
        let mut fields = Vec::with_capacity(shapes.len());
        for (key, shape) in shapes {
            if !matches!(key, Shape::Scalar(_) | Shape::ForeignKey) {
                map.next_entry::<IgnoredAny, IgnoredAny>()?;
                let value = Node::Flawed("is not a plain key; put a value that starts with `{` in quotes");
                fields.push(Field { key: "?".into(), offset: None, value });
            } else if let Some((key, offset)) = map.next_key_seed(Key { document: self.text })? {
                fields.push(Field { key, offset, value: map.next_value_seed(Self { shape, ..self })? });
            }
        }
        Ok(Node::mapping(fields))
    }
}

/// Reads a key and its offset. Serde reports no positions, but a key that is borrowed from the document
/// gives its own away by its address.
struct Key<'a> {
    document: &'a str,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = (String, Option<usize>);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = (String, Option<usize>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        let offset = key.as_ptr().addr().checked_sub(self.document.as_ptr().addr());
        Ok((key.to_owned(), offset.filter(|&offset| offset < self.document.len())))
    }
}
