//! The dashboard's own addresses. Names go in the query, where `/` and `..` mean nothing.

use url::form_urlencoded::{self, Serializer};

use super::records::Range;

/// Where an action may lead back to.
const SCREENS: [&str; 5] = ["/", "/server", "/tool", "/calls", "/call"];

/// Not part of what a page shows.
const PASSING: [&str; 4] = ["token", "notice", "back", "range"];

#[derive(Clone)]
pub struct Links {
    pub token: String,
    /// The screen that is being shown, or that an action came from.
    path: &'static str,
    query: Vec<(String, String)>,
    range: Range,
}

impl Links {
    pub fn new<'a>(
        token: &str,
        path: &str,
        query: impl Iterator<Item = (&'a str, &'a str)>,
        range: Range,
    ) -> Self {
        let mut query: Vec<(String, String)> =
            query.map(|(name, value)| (name.into(), value.into())).collect();
        let back = query.iter().find(|(name, _)| name == "back").map(|(_, back)| back.clone());
        let (path, back_query) = back.as_deref().and_then(|it| it.split_once('?')).unwrap_or((path, ""));
        if back.is_some() {
            query = form_urlencoded::parse(back_query.as_bytes()).into_owned().collect();
        }
        let path = SCREENS.into_iter().find(|screen| *screen == path);
        query
            .retain(|(name, value)| path.is_some() && !value.is_empty() && !PASSING.contains(&name.as_str()));
        Self { token: token.into(), path: path.unwrap_or("/"), query, range }
    }

    pub fn to(&self, path: &str, query: &[(&str, &str)]) -> String {
        let range = (self.range != Range::USUAL).then_some(("range", self.range.id));
        let pairs = query.iter().copied().chain(range).chain([("token", self.token.as_str())]);
        format!("{path}?{}", Serializer::new(String::new()).extend_pairs(pairs).finish())
    }

    /// This screen, with one parameter changed. An empty value takes it away.
    pub fn with(&self, name: &str, value: &str) -> String {
        let others = self.query.iter().map(|(name, value)| (&**name, &**value)).filter(|it| it.0 != name);
        self.to(self.path, &others.chain([(name, value)]).filter(|it| !it.1.is_empty()).collect::<Vec<_>>())
    }

    pub fn here(&self) -> String {
        self.with("", "")
    }

    pub fn in_range(&self, range: Range) -> String {
        Self { range, ..self.clone() }.here()
    }

    /// For a form that leads back to this screen.
    pub fn action(&self, path: &str, query: &[(&str, &str)]) -> String {
        let back =
            format!("{}?{}", self.path, Serializer::new(String::new()).extend_pairs(&self.query).finish());
        self.to(path, &[query, &[("back", &back)]].concat())
    }

    pub fn server(&self, server: &str) -> String {
        self.to("/server", &[("server", server)])
    }

    pub fn tool(&self, server: &str, tool: &str) -> String {
        self.to("/tool", &[("server", server), ("tool", tool)])
    }

    pub fn call(&self, id: &i64) -> String {
        self.to("/call", &[("id", &id.to_string())])
    }

    pub fn answer(&self, job: u64, question: usize, answer: &str) -> String {
        self.action(
            "/answer",
            &[("job", &job.to_string()), ("question", &question.to_string()), ("answer", answer)],
        )
    }

    pub fn on_server(&self, path: &str, server: &str) -> String {
        self.action(path, &[("server", server)])
    }

    pub fn on_tool(&self, path: &str, server: &str, tool: &str) -> String {
        self.action(path, &[("server", server), ("tool", tool)])
    }
}
