//! What one server adds to a scope's view. It is kept until the server's entry or listing changes.

use std::sync::Arc;

use crate::builtin_tools::utility::Utility;
use crate::catalog::definition::ToolDefinition;
use crate::catalog::listing::Listing;
use crate::catalog::names::{Names, Naming, Origin};
use crate::catalog::scan;
use crate::config::Settings;
use crate::messages::registry::{Route, ScopedServer};
use crate::render::text::one_line;

/// A server, and the listing that is to be shown for it.
#[derive(Clone)]
pub(crate) struct Source {
    pub scoped: Arc<ScopedServer>,
    pub listing: Option<Arc<Listing>>,
}

pub(crate) struct Section {
    pub source: Source,
    /// By public name: the server's own tools in its order, and then ours.
    pub routes: Vec<(Arc<str>, Arc<Route>)>,
    /// What was left out, renamed or found suspect.
    pub notes: Vec<String>,
}

impl Source {
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.scoped, &other.scoped)
            && self.listing.as_ref().map(Arc::as_ptr) == other.listing.as_ref().map(Arc::as_ptr)
    }

    pub(crate) fn server(&self) -> &Arc<str> {
        &self.scoped.server.name
    }

    pub(crate) fn tool_origins(&self) -> impl Iterator<Item = Origin> {
        self.allowed().map(|tool| self.origin(tool))
    }

    pub(crate) fn utility_origins(&self, naming: Naming) -> impl Iterator<Item = Origin> {
        self.utilities(naming).map(|utility| (self.server().clone(), utility.name().into()))
    }

    fn allowed(&self) -> impl Iterator<Item = &Arc<ToolDefinition>> {
        let listed = self.listing.iter().flat_map(|listing| &listing.tools);
        listed.filter(|tool| self.scoped.server.filter.allows(&tool.name))
    }

    /// A server that is offered under its own names is to look like itself, and gets none.
    fn utilities(&self, naming: Naming) -> impl Iterator<Item = Utility> {
        let listing = self.listing.iter().filter(move |_| naming != Naming::Own);
        listing.flat_map(|listing| Utility::offered(&self.scoped.server, &listing.server_info))
    }

    fn origin(&self, tool: &ToolDefinition) -> Origin {
        (self.server().clone(), tool.name.clone())
    }

    fn holds(&self, tool: &ToolDefinition) -> bool {
        self.listing.as_ref().is_some_and(|listing| listing.held.contains(&tool.name))
    }
}

impl Section {
    /// `names` must have been given the source's origins.
    pub(crate) fn new(source: Source, names: &Names, settings: &Settings) -> Self {
        let (max_name_length, server) = (settings.max_name_length, &source.scoped.server);
        let rules_of = |tool: &str| settings.rules.for_tool(&server.name, tool);
        let name_of = |tool: &ToolDefinition| names.get(&source.origin(tool)).cloned();
        let own: Vec<_> = source.allowed().filter_map(|tool| Some((name_of(tool)?, tool.clone()))).collect();
        let notes = notes(&source, &own, names, max_name_length);

        let is_native = |name: &str| own.iter().any(|(taken, _)| **taken == *name);
        // Ours are no tool calls at the server, where a rule would be applied, so any that names one takes it away.
        let is_free = |utility: &Utility| {
            let rules = rules_of(utility.name());
            !rules.name_it() && !rules.hide(true)
        };
        let ours = source.utilities(names.naming()).filter(is_free).filter_map(|utility| {
            let definition = utility.definition(source.server());
            let wanted = names.naming().plain(source.server(), utility.name(), max_name_length);
            let name = name_of(&definition).filter(|name| !is_native(name) && !is_native(&wanted))?;
            Some((name, definition, Some(utility)))
        });
        let ours: Vec<_> = ours.collect();
        let reader = ours.iter().find(|(.., utility)| *utility == Some(Utility::ReadResource));
        let reader = reader.map(|(name, ..)| name.clone());

        let all = own.into_iter().map(|(name, definition)| (name, definition, None)).chain(ours);
        let routes = all.map(|(name, definition, utility)| {
            let (scoped, is_held) = (source.scoped.clone(), utility.is_none() && source.holds(&definition));
            let rules = rules_of(&definition.name);
            let is_denied =
                rules.hide(utility.is_some() || definition.hints.is_trusted_read(server.call_settings.trust));
            (
                name,
                Arc::new(Route {
                    scoped,
                    definition,
                    is_held,
                    rules,
                    is_denied,
                    utility,
                    reader: reader.clone(),
                }),
            )
        });
        Self { routes: routes.collect(), notes, source }
    }
}

fn notes(
    source: &Source,
    tools: &[(Arc<str>, Arc<ToolDefinition>)],
    names: &Names,
    max_name_length: usize,
) -> Vec<String> {
    let (server, Some(listing)) = (&source.scoped.server, &source.listing) else { return Vec::new() };
    let held = source.allowed().filter(|tool| source.holds(tool)).map(|tool| {
        let (tool, server) = (&tool.name, &server.name);
        format!("tool `{tool}` is new or has changed, and is held until `hermes-mcp approve {server}`")
    });
    let raw_names: Vec<&str> = listing.tools.iter().map(|tool| &*tool.name).collect();
    let unmatched = server.filter.unmatched(&raw_names);
    let unmatched = unmatched.iter().map(|entry| format!("the filter entry `{entry}` matches no tool"));
    let renamed = tools.iter().filter_map(|(name, tool)| {
        let wanted = names.naming().plain(&server.name, &tool.name, usize::MAX);
        let why = if wanted.len() > max_name_length { "is too long" } else { "belongs to another tool" };
        (**name != wanted)
            .then(|| format!("tool `{}` is offered as `{name}`, since `{wanted}` {why}", tool.name))
    });
    let suspects = source.allowed().filter_map(|tool| Some((&*tool.name, tool.findings.as_deref()?)));
    let findings = scan::notes(suspects, listing.server_info.instructions.as_deref(), &server.redactor);
    let all = listing.notes.iter().cloned().chain(held).chain(unmatched).chain(renamed).chain(findings);
    all.map(|note| one_line(&server.redactor.mask_known(&note))).collect()
}
