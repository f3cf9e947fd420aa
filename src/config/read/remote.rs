//! The keys of a remote server.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use super::item::Item;
use super::section::Section;
use super::values::off_if_zero;
use crate::config::document::{Kind, Node};
use crate::config::error::Problem;
use crate::config::keys::{IDENTITY_KEYS, OAUTH_KEYS, truth};
use crate::config::{ClientCert, Flow, OAuth, RemoteLaunch, RemoteTransport, Verification};

pub(crate) fn launch(
    name: &str,
    url: &Item<'_>,
    transport: RemoteTransport,
    keys: &Section<'_>,
) -> Result<RemoteLaunch, Problem> {
    let url = checked_url(name, url)?;
    let headers = headers(keys)?;
    Ok(RemoteLaunch {
        url,
        transport,
        skip_preflight: keys.read("skip_preflight", Item::flag).unwrap_or(false),
        strict_redirect_headers: keys.read("strict_redirect_headers", Item::flag).unwrap_or(false),
        verification: keys.get("ssl_verify").map_or(Ok(Verification::DefaultRoots), verification)?,
        client_cert: client_cert(keys)?,
        identity_header: identity_header(keys).filter(|(name, _)| !headers.contains_key(name)),
        wants_oauth: keys.read("auth", Item::word).is_some_and(|auth| auth == "oauth"),
        oauth: oauth(&keys.section("oauth"))?,
        headers,
    })
}

fn checked_url(name: &str, item: &Item<'_>) -> Result<String, Problem> {
    let invalid =
        |why: &str| Problem::new(None, format!("Invalid MCP URL for '{name}': {}", item.problem(why)));
    if !matches!(item.node, Node::Scalar(..)) {
        return Err(invalid("must be a string"));
    }
    let url = item.resolved()?.trim().to_owned();
    // Checked by hand first, since a URL parser repairs `http:host` and `http:///host`.
    match url.to_ascii_lowercase().split_once("://") {
        Some(("http" | "https", rest)) if rest.starts_with('/') => Err(invalid("has no host")),
        Some(("http" | "https", _)) => match Url::parse(&url) {
            Ok(_) => Ok(url),
            Err(error) => Err(invalid(&error.to_string())),
        },
        _ => Err(invalid("must start with http:// or https://")),
    }
}

fn headers(keys: &Section<'_>) -> Result<BTreeMap<String, String>, Problem> {
    let (mut headers, mut origins) = (BTreeMap::new(), HashMap::new());
    for (name, item) in keys.required_mapping("headers")?.fields() {
        let name = name.to_ascii_lowercase();
        if !is_header_name(&name) {
            return Err(item.problem("is not a valid name for a header"));
        }
        match origins.insert(name.clone(), item.origin) {
            Some(origin) if origin == item.origin => return Err(item.problem("is given more than once")),
            Some(_overriding) => {}
            None if item.node.is_null() => item.warn("has no value, so it is not sent"),
            None => _ = headers.insert(name, header_value(item)?),
        }
    }
    Ok(headers)
}

fn is_header_name(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

fn header_value(item: &Item<'_>) -> Result<String, Problem> {
    let value = item.resolved()?;
    if value.contains(|character: char| character.is_ascii_control() && character != '\t') {
        return Err(item.problem("must not hold a line break or another control character"));
    }
    Ok(value)
}

fn identity_header(keys: &Section<'_>) -> Option<(String, String)> {
    let item = keys.get("identity_header")?;
    let block = keys.section("identity_header");
    block.check_keys(IDENTITY_KEYS);
    let Some(name) = block.read("name", Item::word).filter(|name| is_header_name(name)) else {
        return item.reject("a mapping whose `name` is that of a header");
    };
    let value = match block.read("value_from", Item::word).as_deref() {
        Some("profile") => item.reader.source.location.home.profile.clone(),
        Some("static") | None => match block.get("value").map(header_value) {
            Some(Ok(value)) if !value.trim().is_empty() => value,
            Some(Err(problem)) => {
                item.report(&problem);
                return None;
            }
            _ => return item.reject("given a `value`, or `value_from: profile`"),
        },
        Some(_) => return item.reject("given `static` or `profile` as its `value_from`"),
    };
    Some((name, value))
}

fn verification(item: &Item<'_>) -> Result<Verification, Problem> {
    match item.scalar().as_deref().and_then(truth) {
        Some(true) => Ok(Verification::DefaultRoots),
        Some(false) => {
            item.warn("is off, so anyone on the network path can pose as this server");
            Ok(Verification::Off)
        }
        None => existing_file(item).map(Verification::Bundle),
    }
}

fn client_cert(keys: &Section<'_>) -> Result<Option<ClientCert>, Problem> {
    let separate_key = keys.get("client_key");
    let Some(item) = keys.get("client_cert") else {
        return separate_key.map_or(Ok(None), |key| Err(key.problem("needs a `client_cert` too")));
    };
    let elements: Vec<_> = item.elements().collect();
    let (cert, key, passphrase) = match (item.node, elements.as_slice(), separate_key) {
        (Node::List(_), _, Some(key)) => {
            return Err(key.problem("cannot be used when `client_cert` is a list"));
        }
        (_, [cert, key], _) => (cert, Some(key), None),
        (_, [cert, key, passphrase], _) => (cert, Some(key), Some(passphrase)),
        (Node::List(_), ..) => return Err(item.problem("must be `[cert, key]` or `[cert, key, passphrase]`")),
        _ => (item, separate_key, None),
    };
    Ok(Some(ClientCert {
        cert: existing_file(cert)?,
        key: key.map(existing_file).transpose()?,
        passphrase: passphrase.map(string).transpose()?,
    }))
}

fn existing_file(item: &Item<'_>) -> Result<PathBuf, Problem> {
    let path = item.absolute_path(&string(item)?);
    if path.is_file() { Ok(path) } else { Err(item.problem("must be the path of a file that exists")) }
}

fn string(item: &Item<'_>) -> Result<String, Problem> {
    match item.node {
        Node::Scalar(Kind::Text, _) => Ok(item.scalar().unwrap_or_default()),
        _ => Err(item.problem("must be a string")),
    }
}

fn oauth(keys: &Section<'_>) -> Result<OAuth, Problem> {
    keys.check_keys(OAUTH_KEYS);
    let text = |key| keys.read(key, Item::text).filter(|text| !text.is_empty());
    let port = |item: &Item<'_>| u16::try_from(item.integer()?).ok().or_else(|| item.reject("a port number"));
    let scopes = |item: &Item<'_>| item.texts().map(|scopes| scopes.join(" "));
    let flow = |item: &Item<'_>| match item.word()?.as_str() {
        "browser" | "authorization_code" => Some(Flow::Browser),
        "device" => Some(Flow::Device),
        "client_credentials" => Some(Flow::ClientCredentials),
        _ => item.reject("`browser`, `device` or `client_credentials`"),
    };
    let oauth = OAuth {
        client_id: text("client_id"),
        client_secret: text("client_secret"),
        client_name: text("client_name"),
        client_metadata_url: text("client_metadata_url"),
        cimd: keys.read("cimd", Item::flag),
        scope: keys.read("scope", scopes),
        flow: keys.read("flow", flow).unwrap_or_default(),
        issuer: text("issuer"),
        private_key: keys.get("private_key").map(existing_file).transpose()?,
        redirect_host: text("redirect_host"),
        redirect_port: keys.read("redirect_port", port).unwrap_or(0),
        redirect_uri: text("redirect_uri"),
        token_endpoint_auth_method: text("token_endpoint_auth_method"),
        user_agent: text("user_agent"),
        timeout: off_if_zero(keys.read("timeout", Item::duration).unwrap_or(Duration::from_secs(300))),
    };
    let has_proof = oauth.client_secret.is_some() || oauth.private_key.is_some();
    match keys.get("flow") {
        Some(item) if oauth.flow == Flow::ClientCredentials && !(has_proof && oauth.client_id.is_some()) => {
            Err(item.problem("needs a `client_id`, and a `client_secret` or a `private_key`"))
        }
        _ => Ok(oauth),
    }
}
