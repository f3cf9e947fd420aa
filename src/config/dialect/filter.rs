//! Tool filters. In other clients an exclusion beats an inclusion; with us, `include` alone counts.

use crate::config::ToolFilter;
use crate::config::document::{Field, Node};

#[derive(Default)]
pub(super) struct Filter {
    pub include: Option<Vec<String>>,
    pub exclude: Vec<String>,
}

impl Filter {
    /// Reads a `tools` key.
    pub fn of(tools: &Node) -> Self {
        Self {
            include: tools.at(&["include"]).unwrap_or(tools).strings(),
            exclude: tools.at(&["exclude"]).and_then(Node::strings).unwrap_or_default(),
        }
    }

    /// Lays the filter over whatever the entry has under our own `tools` key.
    pub fn apply(self, own: Option<&Node>) -> Node {
        let other = own.map(Self::of).unwrap_or_default();
        let exclude = [self.exclude, other.exclude].concat();
        let mut includes =
            [self.include, other.include].into_iter().flatten().filter(|names| *names != ["*"]);
        let (key, names) = match (includes.next(), includes.next()) {
            (None, _) => ("exclude", exclude),
            (Some(names), _) if !exclude.is_empty() && names.iter().any(|name| name.contains('*')) => {
                return Node::Flawed("includes tools by a pattern and excludes some too; list them by name");
            }
            (Some(mut names), also) => {
                let (excluded, also) = (ToolFilter::exclude(exclude), also.map(ToolFilter::include));
                names.retain(|name| {
                    excluded.allows(name) && also.as_ref().is_none_or(|also| also.allows(name))
                });
                ("include", names)
            }
        };
        let others = own.map(Node::fields).unwrap_or_default().iter();
        let others = others.filter(|field| !matches!(field.key.as_str(), "include" | "exclude")).cloned();
        let names = Node::List(names.into_iter().map(Node::text).collect());
        Node::Map(others.chain([Field::new(key, names)]).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.include.is_none() && self.exclude.is_empty()
    }
}
