//! `connect` and `listen`, where Landlock cannot tell one host or one Unix socket from another.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::io::Errno;
use rustix::net::sockopt::socket_domain;
use rustix::net::{self, AddressFamily, SocketAddrUnix};

use super::caller::Caller;
use crate::sys::sandbox::rules::{HostList, Network, Route, Rules};

pub(super) fn connect(caller: &Caller<'_>, rules: &Rules) -> Result<(), Errno> {
    let mut address = [0; size_of::<libc::sockaddr_storage>()];
    let address = usize::try_from(caller.int(2)).ok().and_then(|length| address.get_mut(..length));
    let address = address.ok_or(Errno::INVAL)?;
    caller.read_exact(1, address)?;
    let (family, rest) = address.split_first_chunk().ok_or(Errno::INVAL)?;
    let socket = caller.socket(0)?;
    let destination = match AddressFamily::from_raw(u16::from_ne_bytes(*family)) {
        AddressFamily::UNSPEC => return net::connect_unspec(socket),
        AddressFamily::UNIX => return connect_to_path(caller, &socket, rest, rules),
        AddressFamily::INET => version_4(rest),
        AddressFamily::INET6 => version_6(rest),
        _ => return Err(Errno::ACCESS),
    };
    let destination = destination.ok_or(Errno::INVAL)?;
    match &rules.network {
        Network::All => net::connect(socket, &destination),
        Network::None => Err(Errno::ACCESS),
        Network::Listed(list) => connect_if_listed(&socket, destination, &**list),
    }
}

/// With a list of hosts, nobody else may connect to the server either.
pub(super) fn listen(caller: &Caller<'_>, _: &Rules) -> Result<(), Errno> {
    let socket = caller.socket(0)?;
    match socket_domain(&socket)? {
        AddressFamily::UNIX => net::listen(socket, caller.int(1)),
        _ => Err(Errno::ACCESS),
    }
}

fn connect_to_path(caller: &Caller<'_>, socket: &OwnedFd, path: &[u8], rules: &Rules) -> Result<(), Errno> {
    // An abstract name starts with a zero, and does not say whose it is.
    let path = path.split(|&byte| byte == 0).next().filter(|path| !path.is_empty()).ok_or(Errno::ACCESS)?;
    let file = caller.find(libc::AT_FDCWD, Path::new(OsStr::from_bytes(path)), true)?;
    let file = file.within(&rules.files.sockets)?;
    net::connect(socket, &SocketAddrUnix::new(file.link())?)
}

fn connect_if_listed(socket: &OwnedFd, destination: SocketAddr, list: &dyn HostList) -> Result<(), Errno> {
    match list.route(SocketAddr::new(destination.ip().to_canonical(), destination.port())) {
        Route::Refused => Err(Errno::ACCESS),
        Route::Direct => net::connect(socket, &destination),
        Route::Own(port) => {
            let loopback: IpAddr = match destination {
                SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => Ipv4Addr::LOCALHOST.to_ipv6_mapped().into(),
            };
            // It fails if the socket has its port already.
            let _ = net::bind(socket, &SocketAddr::new(loopback, 0));
            list.expect(SocketAddr::try_from(net::getsockname(socket)?)?.port());
            net::connect(socket, &SocketAddr::new(loopback, port))
        }
    }
}

/// `sockaddr_in`, after its family.
fn version_4(bytes: &[u8]) -> Option<SocketAddr> {
    let (port, rest) = bytes.split_first_chunk()?;
    Some((*rest.first_chunk::<4>()?, u16::from_be_bytes(*port)).into())
}

/// `sockaddr_in6`, after its family.
fn version_6(bytes: &[u8]) -> Option<SocketAddr> {
    let (port, rest) = bytes.split_first_chunk()?;
    let (_flow, rest) = rest.split_first_chunk::<4>()?;
    let (address, scope) = rest.split_first_chunk::<16>()?;
    let scope = scope.first_chunk().map_or(0, |scope| u32::from_ne_bytes(*scope));
    Some(SocketAddrV6::new(Ipv6Addr::from(*address), u16::from_be_bytes(*port), 0, scope).into())
}
