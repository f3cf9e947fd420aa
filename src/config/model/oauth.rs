//! How a remote server is logged in to.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// The `oauth` section.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// Whether a login stores `client_secret`. Not if a secret's command supplied it.
    pub is_secret_stored: bool,
    pub client_name: Option<String>,
    pub client_metadata_url: Option<String>,
    pub cimd: Option<bool>,
    pub scope: Option<String>,
    /// `None` leaves it to what is known of the authorization server.
    pub resource: Option<Resource>,
    /// For the login page. An empty value takes one of our own parameters away.
    pub authorize_params: BTreeMap<String, String>,
    pub flow: Flow,
    /// `None` uses DPoP where the server requires it.
    pub dpop: Option<bool>,
    pub assertion: Option<Assertion>,
    /// Set for the enterprise flow, and for no other.
    pub identity_provider: Option<IdentityProvider>,
    /// The only authorization server that the client may be used with.
    pub issuer: Option<String>,
    /// A PEM file, whose key proves the client in place of a secret.
    pub private_key: Option<PathBuf>,
    pub redirect_host: Option<String>,
    /// Zero lets the login choose.
    pub redirect_port: u16,
    pub redirect_uri: Option<String>,
    pub token_endpoint_auth_method: Option<String>,
    pub user_agent: Option<String>,
    /// The time allowed for a login.
    pub timeout: Option<Duration>,
}

/// What to send as RFC 8707's `resource`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Resource {
    /// The one that the server names.
    Published,
    Omitted,
    Given(String),
}

/// How a login is made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Flow {
    #[default]
    Browser,
    Device,
    ClientCredentials,
    WorkloadIdentity,
    Enterprise,
}

/// Where the JWT comes from that says who a workload or a user is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Assertion {
    /// References to secrets stay in it, since their commands run anew for each use.
    Text(String),
    File(PathBuf),
}

/// Where the users of an enterprise sign in, and our client there.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct IdentityProvider {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub private_key: Option<PathBuf>,
}

#[cfg(feature = "oauth")]
impl Flow {
    /// Whether tokens are fetched as they are needed, and not by a login to the server.
    pub(crate) fn is_unattended(self) -> bool {
        !matches!(self, Self::Browser | Self::Device)
    }
}

#[cfg(feature = "oauth")]
impl Assertion {
    /// The key of the config that gave it.
    pub(crate) fn key(&self) -> &'static str {
        match self {
            Self::Text(_) => "oauth.assertion",
            Self::File(_) => "oauth.assertion_file",
        }
    }
}
