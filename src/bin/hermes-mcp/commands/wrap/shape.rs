//! The ways in which an entry holds its command line.

use serde_json::Value;

use crate::clients::change::{Field, field};

#[derive(Clone, Copy)]
pub enum Shape {
    /// `command` and `args`.
    Plain,
    /// opencode's: all in `command`.
    List,
    /// Zed's older one: `path` and `args` under `command`.
    Nested,
}

/// An entry's command line as it is written, with the client's own references in it.
#[derive(Clone)]
pub struct CommandLine {
    pub shape: Shape,
    pub words: Vec<Value>,
}

impl CommandLine {
    pub fn of(entry: &Value) -> Option<Self> {
        let (shape, command, args) = match entry.get("command")? {
            Value::Array(words) => return Some(Self { shape: Shape::List, words: words.clone() }),
            nested @ Value::Object(_) => (Shape::Nested, nested.get("path")?, &nested["args"]),
            command => (Shape::Plain, command, &entry["args"]),
        };
        let args = if args.is_null() { &Vec::new() } else { args.as_array()? };
        Some(Self { shape, words: [std::slice::from_ref(command), args].concat() })
    }

    pub fn texts(&self) -> Vec<&str> {
        self.words.iter().map(|word| word.as_str().unwrap_or_default()).collect()
    }

    /// For the clients that take a whole command line in `command`.
    pub fn split_command(mut self) -> Self {
        let words = self.texts().first().and_then(|command| shlex::split(command)).unwrap_or_default();
        self.words.splice(..self.words.len().min(1), words.into_iter().map(Into::into));
        self
    }

    pub fn fields(&self) -> Vec<Field> {
        let (command, args) = (self.words.first().cloned(), self.words.get(1..).filter(|it| !it.is_empty()));
        match self.shape {
            Shape::Plain => vec![field(&["command"], command), field(&["args"], args)],
            Shape::List => vec![field(&["command"], self.words.clone())],
            Shape::Nested => vec![field(&["command", "path"], command), field(&["command", "args"], args)],
        }
    }
}
