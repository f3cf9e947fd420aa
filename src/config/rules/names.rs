//! `SERVER.TOOL` as a glob. Either name may have dots in it, so one that forbids is read widely, and one that grants
//! narrowly.

use crate::util::glob::Glob;

/// What a rule is about. Case does not count.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub text: String,
    glob: Glob,
}

impl Target {
    pub(crate) fn new(text: &str) -> Self {
        Self { text: text.into(), glob: Glob::new(&text.to_lowercase()) }
    }

    /// Tells the targets that cover one tool. One with no dot may mean a server, or a tool of any.
    pub fn covering<'a>(server: &'a str, tool: &str) -> impl Fn(&Self) -> bool + use<'a> {
        let given = format!("{server}.{tool}");
        let (whole, tool, lowered) = (given.to_lowercase(), tool.to_lowercase(), server.to_lowercase());
        move |target| {
            target.text == given
                || target.glob.matches(&whole)
                || target.names_server(server, &lowered)
                || !target.text.contains('.') && target.glob.matches(&tool)
        }
    }

    pub fn covers_all_of(&self, server: &str) -> bool {
        let lowered = server.to_lowercase();
        self.names_server(server, &lowered) || self.text.ends_with('*') && self.glob.matches(&(lowered + "."))
    }

    fn names_server(&self, server: &str, lowered: &str) -> bool {
        self.text == server || !self.text.contains(['.', '*']) && self.glob.matches(lowered)
    }

    /// Whether it may be about a server whose tools are not known.
    pub fn may_concern(&self, server: &str) -> bool {
        let (text, server) = (self.text.to_lowercase(), server.to_lowercase());
        !text.contains('.') || Grant::new(&text).tools_of(&server).next().is_some()
    }
}

/// An entry of an agent's `tools`. One that starts with `!` is an exception to those before it.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub text: String,
}

impl Grant {
    pub(crate) fn new(text: &str) -> Self {
        Self { text: text.into() }
    }

    pub fn matches(&self, server: &str, tool: &str) -> bool {
        self.tools_of(server).any(|tools| tools == tool || Glob::new(tools).matches(tool))
    }

    pub fn concerns(&self, server: &str) -> bool {
        self.tools_of(server).next().is_some()
    }

    pub(super) fn has_tool(grants: &[Self], server: &str, tool: &str) -> bool {
        grants.iter().rfind(|grant| grant.matches(server, tool)).is_some_and(|grant| !grant.is_exception())
    }

    pub(super) fn any_of_server(grants: &[Self], server: &str) -> bool {
        let decides =
            |grant: &&Self| grant.tools_of(server).any(|tools| !grant.is_exception() || tools == "*");
        grants.iter().rfind(decides).is_some_and(|grant| !grant.is_exception())
    }

    pub(super) fn all_of_server(grants: &[Self], server: &str) -> bool {
        let decides =
            |grant: &&Self| grant.tools_of(server).any(|tools| grant.is_exception() || tools == "*");
        grants.iter().rfind(decides).is_some_and(|grant| !grant.is_exception())
    }

    fn is_exception(&self) -> bool {
        self.text.starts_with('!')
    }

    /// The glob for tools, of each reading that is about this server.
    fn tools_of<'a>(&'a self, server: &'a str) -> impl Iterator<Item = &'a str> {
        let text = self.text.strip_prefix('!').unwrap_or(&self.text);
        let alone = (text == server || !text.contains('.')).then_some((text, "*"));
        let splits = text.match_indices('.').map(|(dot, _)| (&text[..dot], &text[dot + 1..]));
        let readings = alone.into_iter().chain(splits);
        readings
            .filter(move |(servers, _)| *servers == server || Glob::new(servers).matches(server))
            .map(|it| it.1)
    }
}
