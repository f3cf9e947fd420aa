//! Servers and tools that a client turns off away from their entries.

use std::io;
use std::path::Path;

use super::{Context, Dialect, layout};
use crate::config::ToolFilter;
use crate::config::document::{Document, Node};
use crate::config::files::file;
use crate::config::keys::truth;

#[derive(Default)]
pub(super) struct Switches {
    off: Vec<String>,
    /// If given, all others are off.
    only: Option<Vec<String>>,
    /// Globs over the names that the client gives to tools.
    denied: Vec<String>,
    /// What stands before and after a server's name in those.
    affixes: (&'static str, &'static str),
    /// Files that may hold more switches, but could not be read.
    pub faults: Vec<String>,
}

impl Switches {
    pub(crate) fn gather(root: &Node, dialect: Dialect, context: Context<'_>) -> Self {
        let mut switches = Self::default();
        match dialect {
            Dialect::ClaudeCode => switches.claude(root, context),
            Dialect::Gemini => switches.gemini(root, context),
            Dialect::Opencode => {
                let tools = root.at(&["tools"]).map(Node::fields).unwrap_or_default();
                let denied = tools.iter().filter(|tool| is_false(&tool.value));
                switches.denied = denied.map(|tool| tool.key.clone()).collect();
                switches.affixes = ("", "_");
            }
            _ => {}
        }
        switches
    }

    pub(crate) fn is_off(&self, server: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| name.eq_ignore_ascii_case(server));
        let (before, after) = self.affixes;
        let whole_server = format!("{before}{server}");
        let is_any_tool = |glob: &String| {
            glob.ends_with('*') && !ToolFilter::exclude([glob]).allows(&format!("{whole_server}{after}"))
        };
        is_in(&self.off)
            || self.only.as_deref().is_some_and(|only| !is_in(only))
            || self
                .denied
                .iter()
                .any(|glob| is_any_tool(glob) || (!before.is_empty() && *glob == whole_server))
    }

    /// Names or globs, without the client's prefix.
    pub(crate) fn denied_tools(&self, server: &str) -> Vec<String> {
        let prefix = [self.affixes.0, server, self.affixes.1].concat();
        self.denied.iter().filter_map(|glob| glob.strip_prefix(&prefix)).map(String::from).collect()
    }

    fn claude(&mut self, root: &Node, context: Context<'_>) {
        self.affixes = ("mcp__", "__");
        let project = layout::project_of(context);
        let state = context.user_home.filter(|_| project.is_some()).map(|home| home.join(".claude.json"));
        let state = state.and_then(|file| self.read(&file));
        let own = layout::claude_project(state.as_ref().unwrap_or(root), context);
        let mut layers: Vec<_> = own.map(|field| field.value.clone()).into_iter().collect();
        for folder in context.user_home.into_iter().chain(project) {
            for name in [".claude/settings.json", ".claude/settings.local.json"] {
                layers.extend(self.read(&folder.join(name)));
            }
        }
        for layer in &layers {
            self.off.extend(strings(layer, &["disabledMcpServers"]));
            if project.is_some() {
                self.off.extend(strings(layer, &["disabledMcpjsonServers"]));
            }
            self.denied.extend(strings(layer, &["permissions", "deny"]));
        }
    }

    fn gemini(&mut self, root: &Node, context: Context<'_>) {
        self.off = [strings(root, &["mcp", "excluded"]), strings(root, &["excludeMCPServers"])].concat();
        self.only = root.at(&["mcp", "allowed"]).or(root.at(&["allowMCPServers"])).and_then(Node::strings);
        let toggles = context.user_home.map(|home| home.join(".gemini/mcp-server-enablement.json"));
        if let Some(toggles) = toggles.and_then(|file| self.read(&file)) {
            let off = toggles.fields().iter().filter(|it| it.value.at(&["enabled"]).is_some_and(is_false));
            self.off.extend(off.map(|server| server.key.clone()));
        }
    }

    fn read(&mut self, path: &Path) -> Option<Node> {
        let fault = match file::read(path).map(|bytes| Document::parse(Some(path), &bytes, &[])) {
            Ok(Ok(document)) => return Some(document.root),
            Ok(Err(problem)) => problem.to_string(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Err(error) => format!("{}: {error}", path.display()),
        };
        self.faults.push(format!("{fault}; whatever this file turns off is not carried over"));
        None
    }
}

fn strings(node: &Node, path: &[&str]) -> Vec<String> {
    node.at(path).and_then(Node::strings).unwrap_or_default()
}

fn is_false(node: &Node) -> bool {
    node.as_str().and_then(truth) == Some(false)
}
