//! Where in a document the servers are, and whether they belong to a project.

use std::path::Path;

use super::{Context, Dialect, find, fold};
use crate::config::document::{Field, Node};

const PROJECT_FOLDERS: &[&str] = &[".codex", ".cursor", ".gemini", ".roo", ".vscode", ".zed"];

/// A mapping from names to servers.
pub(super) struct Section<'a> {
    pub path: Vec<&'a str>,
    pub field: &'a Field,
    pub project: Option<&'a Path>,
}

impl<'a> Section<'a> {
    pub(crate) fn servers(&self) -> &'a [Field] {
        self.field.value.fields()
    }
}

/// A project's section comes after the user's, which it overrides.
pub(super) fn sections<'a>(root: &'a Node, dialect: Dialect, context: Context<'a>) -> Vec<Section<'a>> {
    let project = project_of(context);
    let top = |field: &'a Field| Section { path: vec![&field.key], field, project };
    let is_usual = |field: &&Field| matches!(fold(&field.key).as_str(), "mcpservers" | "contextservers");
    let mut sections: Vec<_> = root.fields().iter().filter(is_usual).map(top).collect();
    if sections.is_empty() {
        sections.extend(find(root, "servers").map(top));
    }
    if sections.is_empty()
        && let Some(mcp) = find(root, "mcp")
    {
        match find(&mcp.value, "servers") {
            Some(field) => sections.push(Section { path: vec![&mcp.key, &field.key], field, project }),
            None if dialect == Dialect::Opencode => sections.push(top(mcp)),
            None => {}
        }
    }
    if dialect == Dialect::ClaudeCode
        && let Some(own) = claude_project(root, context)
        && let Some(field) = own.value.field("mcpServers")
    {
        let path = vec!["projects", &own.key, &field.key];
        sections.push(Section { path, field, project: Some(Path::new(&own.key)) });
    }
    sections
}

/// What `~/.claude.json` holds for the project at hand.
pub(super) fn claude_project<'a>(root: &'a Node, context: Context<'_>) -> Option<&'a Field> {
    let workspace = project_of(context).or(context.workspace)?;
    root.field("projects")?.value.fields().iter().find(|project| Path::new(&project.key) == workspace)
}

/// The other projects for which `~/.claude.json` has servers.
pub(super) fn other_projects(root: &Node, context: Context<'_>) -> Vec<String> {
    let projects = root.field("projects").map(|field| field.value.fields()).unwrap_or_default();
    let has_servers =
        |project: &&Field| project.value.field("mcpServers").is_some_and(|it| !it.value.fields().is_empty());
    let is_other = |project: &&Field| Some(Path::new(&project.key)) != context.workspace;
    projects.iter().filter(has_servers).filter(is_other).map(|project| project.key.clone()).collect()
}

/// The project that the file is part of, if it lies where a client looks for a project's servers.
pub(super) fn project_of(context: Context<'_>) -> Option<&Path> {
    let (folder, name) = (context.file?.parent()?, context.file?.file_name()?.to_str()?);
    let project = match name {
        ".mcp.json" => folder,
        "opencode.json" | "opencode.jsonc" if !folder.ends_with("opencode") => folder,
        _ if PROJECT_FOLDERS.iter().any(|name| folder.ends_with(name)) => folder.parent()?,
        _ => return None,
    };
    (Some(project) != context.user_home).then_some(project)
}
