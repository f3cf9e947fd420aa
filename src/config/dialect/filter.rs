//! Tool filters. In other clients an exclusion beats an inclusion; with us, `include` alone counts.

use crate::catalog::filter::ToolFilter;
use crate::config::document::{Field, Node};

#[derive(Default)]
pub(super) struct Filter {
    pub include: Option<Vec<String>>,
    pub exclude: Vec<String>,
}

impl Filter {
    /// Lays the filter over whatever the entry has under our own `tools` key.
    pub fn apply(self, own: Option<&Node>) -> Node {
        let list =
            |key| own.and_then(|own| own.at(&[key]).or(Some(own).filter(|_| key == "include"))?.strings());
        let exclude = [self.exclude, list("exclude").unwrap_or_default()].concat();
        let (key, names) = match self.include.or_else(|| list("include")).filter(|names| *names != ["*"]) {
            None => ("exclude", exclude),
            Some(names) if !exclude.is_empty() && names.iter().any(|name| name.contains('*')) => {
                return Node::Flawed("includes tools by a pattern and excludes some too; list them by name");
            }
            Some(mut names) => {
                let excluded = ToolFilter::exclude(exclude);
                names.retain(|name| excluded.allows(name));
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
