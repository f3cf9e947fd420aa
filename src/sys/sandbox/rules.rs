//! What a confined process may do.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) struct Rules {
    pub files: Files,
    pub network: Network,
}

/// Each path is free of links, and stands for all that is beneath it.
#[derive(Default)]
pub(crate) struct Files {
    /// Folders whose names may be read, though not their files.
    pub list: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Where the Unix sockets are that it may connect to.
    pub sockets: Vec<PathBuf>,
}

#[derive(Clone)]
pub(crate) enum Network {
    All,
    None,
    /// TCP alone, outwards alone, and to where the list says.
    Listed(Arc<dyn HostList>),
}

/// Asked on the broker's threads.
pub(crate) trait HostList: Send + Sync {
    /// It may block.
    fn route(&self, destination: SocketAddr) -> Route;

    /// Announces a connection from this local port to a [`Route::Own`].
    fn expect(&self, port: u16);
}

pub(crate) enum Route {
    Refused,
    Direct,
    /// To this port of ours on 127.0.0.1 instead.
    Own(u16),
}
