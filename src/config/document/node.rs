//! The tree.

use indexmap::IndexMap;
use indexmap::map::Entry;
use serde_json::Value;

#[derive(Clone)]
pub(crate) enum Node {
    /// With its text as written, less any quotes and escapes.
    Scalar(Kind, String),
    List(Vec<Node>),
    /// With merges applied, and no key twice.
    Map(Vec<Field>),
    /// Stands for something that has no safe reading, so that it fails only the part that holds it.
    Flawed(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Bool,
    Number,
    Text,
}

#[derive(Clone)]
pub(crate) struct Field {
    pub key: String,
    /// Where the key is in the text, in bytes. Unknown for a key with escapes.
    pub offset: Option<usize>,
    pub value: Node,
}

impl Field {
    pub(crate) fn new(key: &str, value: Node) -> Self {
        Self { key: key.into(), offset: None, value }
    }

    /// The same key in the same place, with another value.
    pub(crate) fn holding(&self, value: Node) -> Self {
        Self { key: self.key.clone(), offset: self.offset, value }
    }
}

impl Node {
    pub(crate) const NULL: Self = Self::Scalar(Kind::Null, String::new());

    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Scalar(Kind::Text, text.into())
    }

    pub(crate) fn flag(flag: bool) -> Self {
        Self::Scalar(Kind::Bool, flag.to_string())
    }

    /// At any depth.
    pub(crate) fn first_flaw(&self) -> Option<&'static str> {
        match self {
            Self::Flawed(flaw) => Some(flaw),
            _ => {
                self.fields().iter().map(|field| &field.value).chain(self.items()).find_map(Self::first_flaw)
            }
        }
    }

    /// Makes a mapping of fields as written: applies `<<`, and marks repeated keys as flawed.
    pub(crate) fn mapping(written: Vec<Field>) -> Self {
        let mut fields = IndexMap::with_capacity(written.len());
        let mut bases = Vec::new();
        for field in written {
            match (field.key.as_str(), field.value) {
                ("<<", Self::List(several)) => bases.extend(several),
                ("<<", one) => bases.push(one),
                (_, value) => match fields.entry(field.key.clone()) {
                    Entry::Vacant(slot) => _ = slot.insert(Field { value, ..field }),
                    Entry::Occupied(mut slot) => {
                        slot.insert(Field { value: Self::Flawed("is given more than once"), ..field });
                    }
                },
            }
        }
        for base in bases {
            let Self::Map(inherited) = base else {
                return Self::Flawed("has a `<<` whose value is not a mapping or a list of mappings");
            };
            for field in inherited {
                fields.entry(field.key.clone()).or_insert(field);
            }
        }
        Self::Map(fields.into_values().collect())
    }

    /// For use in another document than its own.
    pub(crate) fn without_offsets(&self) -> Self {
        match self {
            Self::List(items) => Self::List(items.iter().map(Self::without_offsets).collect()),
            Self::Map(fields) => {
                Self::Map(fields.iter().map(|it| Field::new(&it.key, it.value.without_offsets())).collect())
            }
            other => other.clone(),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Scalar(Kind::Null, _))
    }

    pub(crate) fn is_map_or_null(&self) -> bool {
        matches!(self, Self::Map(_)) || self.is_null()
    }

    /// The text of any scalar but null.
    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Scalar(kind, text) if *kind != Kind::Null => Some(text),
            _ => None,
        }
    }

    /// A list of scalars, or one string.
    pub(crate) fn strings(&self) -> Option<Vec<String>> {
        match self {
            Self::List(items) => items.iter().map(|item| item.as_str().map(String::from)).collect(),
            Self::Scalar(Kind::Text, text) => Some(vec![text.clone()]),
            _ => None,
        }
    }

    /// Nothing, unless this is a list.
    pub(crate) fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// Nothing, unless this is a mapping.
    pub(crate) fn fields(&self) -> &[Field] {
        if let Self::Map(fields) = self { fields } else { &[] }
    }

    pub(crate) fn field(&self, key: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.key == key)
    }

    pub(crate) fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| Some(&node.field(key)?.value))
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Scalar(Kind::Null, value.to_string()),
            Value::Bool(_) => Self::Scalar(Kind::Bool, value.to_string()),
            Value::Number(_) => Self::Scalar(Kind::Number, value.to_string()),
            Value::String(text) => Self::Scalar(Kind::Text, text),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(fields) => Self::Map(
                fields
                    .into_iter()
                    .map(|(key, value)| Field { key, offset: None, value: value.into() })
                    .collect(),
            ),
        }
    }
}
