//! What a form loses over all of a server's tools, in a line or two.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::tools::Tool;
use crate::config::Provider;
use crate::render::invisible::strip_description;
use crate::render::text::one_line;
use crate::util::offload::off_thread;

const MAX_NAMED: usize = 20;

/// Each server's [`summary`], by its name.
pub async fn notes(tools: &Arc<[Tool]>, provider: Provider) -> HashMap<String, Vec<String>> {
    if provider == Provider::Mcp {
        return HashMap::new();
    }
    let tools = tools.clone();
    off_thread(move || {
        let by_server = tools.chunk_by(|one, next| one.server() == next.server());
        by_server.filter_map(|own| Some((own.first()?.server().into(), summary(own, provider)))).collect()
    })
    .await
}

/// This derives the form of each tool, so it is no work for the actors' thread.
pub fn summary(tools: &[Tool], provider: Provider) -> Vec<String> {
    let (mut dropped, mut renamed) = (BTreeSet::new(), BTreeSet::new());
    for losses in tools.iter().map(|tool| tool.losses(provider)) {
        dropped.extend(losses.dropped.iter().map(|keyword| format!("`{keyword}`")));
        renamed.extend(losses.renamed.iter().map(|(name, alias)| format!("`{name}` to `{alias}`")));
    }
    let line = |(verb, items): (&str, BTreeSet<String>)| {
        let more = items.len().saturating_sub(MAX_NAMED);
        let more = (more > 0).then(|| format!("{more} more"));
        let items: Vec<_> = items.into_iter().take(MAX_NAMED).chain(more).collect();
        (!items.is_empty()).then(|| {
            format!(
                "{} schemas {verb} {}",
                provider.form_name(),
                one_line(&strip_description(&items.join(", ")))
            )
        })
    };
    [("drop", dropped), ("rename", renamed)].into_iter().filter_map(line).collect()
}
