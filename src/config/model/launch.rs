//! How a server is reached. A change to any of this needs a new connection.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use percent_encoding::percent_decode_str;
use url::Url;

use super::custom::CustomTransport;
use super::digest::Digest;
use super::oauth::{Assertion, OAuth};
use super::sandbox::Sandbox;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Launch {
    Stdio(StdioLaunch),
    /// Shared, since each of a thousand users has their own, and several parts keep it.
    Remote(Arc<RemoteLaunch>),
    Custom(CustomTransport),
}

/// How to start a local server.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct StdioLaunch {
    /// Trimmed, with a leading `~` expanded.
    pub command: String,
    pub args: Vec<String>,
    /// The entry's `env`, laid over the values of its `env_passthrough` names.
    pub env: BTreeMap<String, OsString>,
    pub cwd: Option<PathBuf>,
    pub sandbox: Option<Sandbox>,
}

/// How to dial a remote server.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct RemoteLaunch {
    /// Trimmed, and known to be an `http` or `https` URL with a host.
    pub url: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub headers_helper: Option<HeadersHelper>,
    /// Whether a secret's command supplies a part of the URL that a login would store.
    pub is_url_secret: bool,
    pub transport: RemoteTransport,
    pub skip_preflight: bool,
    pub strict_redirect_headers: bool,
    pub verification: Verification,
    pub client_cert: Option<ClientCert>,
    /// Lower-case name and value. `None` also when `headers` has that name.
    pub identity_header: Option<(String, String)>,
    /// `auth: oauth`.
    pub wants_oauth: bool,
    pub oauth: OAuth,
    /// The id of the hub's user whose own connection this is.
    pub user: Option<Arc<str>>,
    /// Those of the `headers` that are the user's. They win over a helper's too.
    pub user_headers: BTreeMap<String, String>,
}

/// A shell command that prints headers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HeadersHelper {
    pub script: String,
    pub directory: PathBuf,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RemoteTransport {
    #[default]
    StreamableHttp,
    Sse,
}

/// `ssl_verify`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Verification {
    #[default]
    DefaultRoots,
    Bundle(PathBuf),
    Off,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ClientCert {
    pub cert: PathBuf,
    /// `None`: the key is in the certificate's file.
    pub key: Option<PathBuf>,
    pub passphrase: Option<String>,
}

impl Launch {
    pub fn sandbox(&self) -> Option<&Sandbox> {
        if let Self::Stdio(launch) = self { launch.sandbox.as_ref() } else { None }
    }

    /// A hex SHA-256 of all that can change which server answers, or whom it takes us for. Unlike `Hash`, it
    /// is the same in every run and build, so it can name a cache file.
    pub fn fingerprint(&self) -> String {
        let mut digest = Digest::default();
        match self {
            Self::Stdio(StdioLaunch { command, args, env, cwd, sandbox }) => {
                digest.list(["stdio", command]).list(args).list(env.keys()).list(env.values()).list(cwd);
                sandbox.iter().for_each(|sandbox| sandbox.feed(&mut digest));
            }
            Self::Remote(remote) => remote.feed(&mut digest),
            Self::Custom(_) => _ = digest.list(["custom"]),
        }
        digest.hex()
    }
}

impl RemoteLaunch {
    fn feed(&self, digest: &mut Digest) {
        let transport = match self.transport {
            RemoteTransport::StreamableHttp => "http",
            RemoteTransport::Sse => "sse",
        };
        digest.list([transport, &self.url]).list(self.headers.keys()).list(self.headers.values());
        digest.list(self.identity_header.iter().flat_map(|(name, value)| [name, value]));
        match &self.verification {
            Verification::DefaultRoots => digest.list(["default"]),
            Verification::Bundle(path) => digest.list([OsStr::new("bundle"), path.as_os_str()]),
            Verification::Off => digest.list(["off"]),
        };
        digest.list(self.client_cert.iter().flat_map(|client| [&client.cert].into_iter().chain(&client.key)));
        let OAuth { client_id, client_secret, client_metadata_url, scope, .. } = &self.oauth;
        digest.list(self.wants_oauth.then_some("oauth"));
        digest.list(client_id).list(client_secret).list(client_metadata_url).list(scope);
        match &self.oauth.assertion {
            Some(Assertion::Text(text)) => _ = digest.list(["assertion", text]),
            Some(Assertion::File(file)) => _ = digest.list([OsStr::new("assertion_file"), file.as_os_str()]),
            None => {}
        }
        if let Some(provider) = &self.oauth.identity_provider {
            digest.list(["idp", &provider.issuer, &provider.client_id]);
        }
        if let Some(HeadersHelper { script, directory }) = &self.headers_helper {
            digest.list([OsStr::new(script), directory.as_os_str()]);
        }
    }

    /// The values in which a secret's reference may stand.
    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let OAuth { client_id, client_secret, authorize_params, identity_provider, .. } = &mut self.oauth;
        let passphrase = self.client_cert.iter_mut().flat_map(|client| &mut client.passphrase);
        let headers =
            self.headers.values_mut().chain(self.identity_header.iter_mut().map(|(_, value)| value));
        let login = client_id.iter_mut().chain(client_secret).chain(authorize_params.values_mut());
        let sign_in = identity_provider.iter_mut().flat_map(|provider| &mut provider.client_secret);
        [&mut self.url].into_iter().chain(headers).chain(passphrase).chain(login).chain(sign_in)
    }
}

/// The user name and password in a URL, as HTTP's Basic scheme sends them.
pub(crate) fn basic_credentials(url: &Url) -> Option<String> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    (pair != ":").then(|| BASE64.encode(percent_decode_str(&pair).collect::<Vec<_>>()))
}

// Any value may hold a secret, so these show names only.

impl fmt::Debug for StdioLaunch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StdioLaunch").field("env", &self.env.keys()).finish_non_exhaustive()
    }
}

impl fmt::Debug for RemoteLaunch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteLaunch")
            .field("transport", &self.transport)
            .field("headers", &self.headers.keys())
            .finish_non_exhaustive()
    }
}
