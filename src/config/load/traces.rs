//! The variables that say whether traces are exported, and how.

use super::variables::Variables;
use crate::config::Environment;

/// Those whose names start with `OTEL_`, and the proxies. The headers hold a key, so it has no `Debug`.
#[derive(PartialEq, Eq)]
pub(crate) struct TraceVariables(pub Environment);

impl TraceVariables {
    /// `None` unless they name an endpoint.
    pub(crate) fn among(variables: &Variables) -> Option<Self> {
        let endpoints = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"];
        endpoints.into_iter().filter_map(|name| variables.get(name, None)).find(|it| !it.is_empty())?;
        let ours = variables.all().into_iter().filter_map(|(name, value)| {
            let text = name.to_str().filter(|name| name.starts_with("OTEL_") && !value.is_empty())?;
            let is_path = text.ends_with("_CERTIFICATE") || text.ends_with("_CLIENT_KEY");
            // The daemon does not work in its client's directory.
            let directory = variables.directory.as_ref().filter(|_| is_path);
            Some((name, directory.map_or_else(|| value.clone(), |it| it.join(&value).into())))
        });
        let proxies = variables.environment.iter().filter(|(name, _)| {
            name.to_str().is_some_and(|name| name.ends_with("_PROXY") || name.ends_with("_proxy"))
        });
        Some(Self(ours.chain(proxies.map(|(name, value)| (name.clone(), value.clone()))).collect()))
    }
}
