//! Resource URIs. They are passed on as they are, and one that two servers use gets an alias.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::hub::subscriptions::Location;

const ALIAS_SCHEME: &str = "hermes-mcp://";
/// A client shows an app only from a URI of this scheme, so its alias keeps it.
pub(crate) const VIEW_SCHEME: &str = "ui://";
const VIEW_ALIAS: &str = "ui://hermes-mcp/";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

impl Location {
    /// Reads what [`alias`] wrote.
    pub(crate) fn of_alias(alias: &str) -> Option<Self> {
        let view = alias.strip_prefix(VIEW_ALIAS).map(|rest| (VIEW_SCHEME, rest));
        let (scheme, rest) = view.or_else(|| Some(("", alias.strip_prefix(ALIAS_SCHEME)?)))?;
        let (server, uri) = rest.split_once('/')?;
        Some(Self {
            server: percent_decode_str(server).decode_utf8().ok()?.into(),
            uri: format!("{scheme}{uri}").into(),
        })
    }
}

/// A URI that names its server. It is only a prefix, so the alias of a template expands to an alias.
pub(crate) fn alias(server: &str, uri: &str) -> String {
    let (prefix, uri) = uri.strip_prefix(VIEW_SCHEME).map_or((ALIAS_SCHEME, uri), |rest| (VIEW_ALIAS, rest));
    format!("{prefix}{}/{uri}", utf8_percent_encode(server, ESCAPED))
}

/// The text between a template's expressions.
pub(crate) fn literals(template: &str) -> Vec<&str> {
    let mut parts = template.split('{');
    let first = parts.next();
    first.into_iter().chain(parts.map(|part| part.split_once('}').map_or(part, |(_, after)| after))).collect()
}

/// If `uri` could be an expansion of `template`: how many of its bytes the template spells out.
pub(crate) fn fit(template: &str, uri: &str) -> Option<usize> {
    let literals = literals(template);
    let (first, others) = literals.split_first()?;
    let rest = uri.strip_prefix(first)?;
    let fits = match others.split_last() {
        None => rest.is_empty(),
        Some((last, middle)) => {
            let skip = |rest, literal: &&str| Some(str::split_once(rest, *literal)?.1);
            middle.iter().try_fold(rest.strip_suffix(last)?, skip).is_some()
        }
    };
    fits.then(|| literals.iter().map(|literal| literal.len()).sum())
}

pub(crate) fn scheme(uri: &str) -> &str {
    uri.split_once(':').map_or("", |(scheme, _)| scheme)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_leads_back_whatever_the_names() {
        for (server, uri) in [
            ("a", "file:///x"),
            ("my/server é", "x:%20"),
            ("c", "ui://hermes-mcp/a/x"),
            ("b", "hermes-mcp://a/file:///x"),
        ] {
            let location = Location { server: server.into(), uri: uri.into() };
            assert_eq!(Location::of_alias(&alias(server, uri)), Some(location));
        }
    }

    #[test]
    fn a_template_fits_its_expansions() {
        for (template, uri, wanted) in [
            ("db://{table}/rows/{id}", "db://users/rows/7", Some(11)),
            ("db://{table}/rows/{id}", "db://users/columns/7", None),
            ("file:///{+path}", "file:///a/b", Some(8)),
            ("q://find{?a,b}", "q://find", Some(8)),
            ("a{x}a", "a", None),
            ("plain:", "plain:more", None),
        ] {
            assert_eq!(fit(template, uri), wanted, "{template} {uri}");
        }
    }

    #[test]
    fn a_part_of_a_resource_is_told_from_a_longer_name() {
        let location = Location { server: "s".into(), uri: "file:///a".into() };
        assert_eq!(location.remainder_of("file:///a/b"), Some("/b"));
        assert_eq!(location.remainder_of("file:///ab"), None);
    }
}
