//! A request that has been let in.

use std::str::FromStr;
use std::sync::Arc;

use axum::http::HeaderMap;
use url::form_urlencoded;

use super::Dashboard;
use super::links::Links;
use super::records::Range;
use crate::exit::{Exit, Status};

#[derive(Clone)]
pub struct Visit {
    pub dashboard: Arc<Dashboard>,
    pub query: Fields,
    pub links: Links,
    pub range: Range,
    /// Whether it is from our script, which will come back for what is not ready yet.
    pub is_live: bool,
}

impl Visit {
    pub fn new(dashboard: Arc<Dashboard>, path: &str, query: Fields, headers: &HeaderMap) -> Self {
        let range =
            Range::ALL.into_iter().find(|it| Some(it.id) == query.get("range")).unwrap_or(Range::USUAL);
        let links = Links::new(&dashboard.token, path, query.pairs(), range);
        let is_live = headers.get("prefer").is_some_and(|it| it == "respond-async");
        Self { dashboard, query, links, range, is_live }
    }
}

/// Those of a query, or of a form.
#[derive(Clone, Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// An empty field counts as none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.pairs().find(|(given, value)| *given == name && !value.is_empty()).map(|(_, value)| value)
    }

    pub fn require(&self, name: &str) -> Result<&str, Exit> {
        self.get(name).ok_or_else(|| Exit::usage(format!("`{name}` is missing")))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<T, Exit> {
        self.require(name)?.parse().map_err(|_| Exit::usage(format!("`{name}` must be a number")))
    }
}

pub const NOT_FOUND: &str = "not_found";

pub fn not_found(message: impl Into<String>) -> Exit {
    Exit::new(Status::Usage, NOT_FOUND, message)
}
