//! The first pass: what kind of thing stands where, and whether aliases blow it up.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, VariantAccess as _, Visitor};

use super::Kind;

pub(crate) const TOO_LARGE: &str = "with its aliases expanded, the config is larger than the limit of 16 MiB";
const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// Roughly what a node takes in memory, apart from its text.
const BYTES_PER_NODE: usize = 32;

pub(crate) enum Shape {
    Scalar(Kind),
    /// A top-level key that is none of our business.
    ForeignKey,
    /// The value of such a key, or a document with nothing in it.
    Skipped,
    Tagged,
    List(Vec<Shape>),
    Map(Vec<(Shape, Shape)>),
}

#[derive(Clone, Copy)]
pub(crate) struct ShapeScan<'a> {
    /// At the top level, the keys worth reading. `None` below it, and for all of them.
    sections: Option<&'a [&'a str]>,
    expanded_bytes: &'a Cell<usize>,
}

impl<'a> ShapeScan<'a> {
    pub(crate) fn new(sections: Option<&'a [&'a str]>, expanded_bytes: &'a Cell<usize>) -> Self {
        Self { sections, expanded_bytes }
    }

    fn count<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.expanded_bytes.update(|total| total.saturating_add(bytes));
        if self.expanded_bytes.get() > MAX_EXPANDED_BYTES { Err(E::custom(TOO_LARGE)) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for ShapeScan<'_> {
    type Value = Shape;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Shape, D::Error> {
        self.count(BYTES_PER_NODE)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($($type:ty)?) => $kind:ident,)*) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<Shape, E> {
            Ok(Shape::Scalar(Kind::$kind))
        }
    )*};
}

impl<'de> Visitor<'de> for ShapeScan<'_> {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars! {
        visit_unit() => Null,
        visit_bool(bool) => Bool,
        visit_i64(i64) => Number,
        visit_u64(u64) => Number,
        visit_i128(i128) => Number,
        visit_u128(u128) => Number,
        visit_f64(f64) => Number,
    }

    fn visit_none<E>(self) -> Result<Shape, E> {
        Ok(Shape::Skipped)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Shape, E> {
        self.count(text.len())?;
        let is_foreign = self.sections.is_some_and(|sections| text != "<<" && !sections.contains(&text));
        Ok(if is_foreign { Shape::ForeignKey } else { Shape::Scalar(Kind::Text) })
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, tagged: A) -> Result<Shape, A::Error> {
        let (IgnoredAny, content) = tagged.variant()?;
        let IgnoredAny = content.newtype_variant()?;
        Ok(Shape::Tagged)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Shape, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(Self { sections: None, ..self })? {
            items.push(item);
        }
        Ok(Shape::List(items))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        let mut fields = Vec::new();
        while let Some(key) = map.next_key_seed(self)? {
            fields.push(match key {
                Shape::ForeignKey => (key, map.next_value().map(|IgnoredAny| Shape::Skipped)?),
                key => (key, map.next_value_seed(Self { sections: None, ..self })?),
            });
        }
        Ok(Shape::Map(fields))
    }
}
