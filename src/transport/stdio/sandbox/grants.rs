//! Turns what is granted, and what a command needs, into the paths that the kernel is given.

use std::fs;
use std::path::{Path, PathBuf};

use super::folder::Folder;
use crate::api::failure::Failure;
use crate::config::Sandbox;
use crate::sys::sandbox::{Files, is_readable};

#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/proc", "/sys",
    "/nix/store", "/gnu/store", "/snap", "/home/linuxbrew/.linuxbrew", "/var/lib/ca-certificates",
    "/var/cache/fontconfig", "/run/systemd/resolve", "/run/resolvconf",
    // Often links that lead elsewhere.
    "/etc/resolv.conf", "/etc/hosts", "/etc/localtime",
];

/// Root owns these, and so could read them without any capability.
#[rustfmt::skip]
const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/security/opasswd", "/etc/krb5.keytab",
    "/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt", "/etc/wireguard",
    "/etc/NetworkManager/system-connections", "/etc/ssh/ssh_host_rsa_key", "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
];

/// What any process of a sandbox has, with no grant.
pub(super) struct Baseline {
    /// They stay closed when a folder around them is opened.
    closed: Vec<PathBuf>,
    user_home: Option<PathBuf>,
    system: Vec<PathBuf>,
    own: [PathBuf; 2],
    /// What the server may have changed since its last start.
    writable: Vec<PathBuf>,
}

impl Baseline {
    pub(super) fn new(sandbox: &Sandbox, user_home: Option<&Path>, folder: &Folder) -> Self {
        let secrets = SYSTEM_SECRETS.iter().map(Path::new).filter(|path| is_readable(path));
        Self {
            closed: existing(sandbox.closed.iter().map(PathBuf::as_path).chain(secrets)).collect(),
            // A service's home may be `/`.
            user_home: existing(user_home).find(|home| home.parent().is_some()),
            system: existing(SYSTEM).collect(),
            own: [folder.home(), folder.tmp()],
            writable: existing(&sandbox.write).chain([folder.home(), folder.tmp()]).collect(),
        }
    }

    /// Whether opening this folder would open the user's home or ours.
    pub(super) fn is_too_wide(&self, path: &Path) -> bool {
        path.parent().is_none()
            || self.user_home.as_ref().is_some_and(|home| home.starts_with(path))
            || self.closed.iter().any(|closed| closed == path)
    }

    pub(super) fn is_writable(&self, path: &Path) -> bool {
        path.ancestors()
            .find_map(|it| it.canonicalize().ok())
            .is_some_and(|it| is_within(&it, &self.writable))
    }

    /// Whether it leads out of a writable folder by a link. The server may have put that there, to gain more.
    pub(super) fn is_redirected(&self, path: &Path) -> bool {
        let is_servers =
            |part: &Path| part.is_symlink() && part.parent().is_some_and(|it| self.is_writable(it));
        path.ancestors().any(is_servers) && !self.is_writable(path)
    }

    /// The system's folders, the server's own, and what its command needs.
    pub(super) fn files(&self, read: &[PathBuf], list: &[PathBuf]) -> Files {
        let mut files = Files { write: self.own.to_vec(), sockets: self.own.to_vec(), ..Files::default() };
        let closed: Vec<_> = self.closed.iter().chain(&self.user_home).cloned().collect();
        let needed = read.iter().filter_map(|path| {
            path.canonicalize()
                .ok()
                .filter(|real| !self.is_too_wide(real) && (real == path || !self.is_redirected(path)))
        });
        for path in self.system.iter().cloned().chain(needed) {
            if !is_within(&path, &files.read) {
                open_except(path, &closed, &mut files.read, &mut files.list);
            }
        }
        // The names in `/etc` are no secret, but those in a home under `/opt` are.
        files.list.retain(|folder| !self.is_too_wide(folder));
        files.list.extend(existing(list).filter(|path| !self.is_too_wide(path)));
        files
    }

    pub(super) fn add_grants(&self, sandbox: &Sandbox, files: &mut Files) -> Result<(), Failure> {
        for (key, grants) in [("read", &sandbox.read), ("write", &sandbox.write)] {
            for grant in grants {
                let path = self.resolve(grant).map_err(|(fault, fix)| {
                    Failure::permanent(format!("its sandbox is to {key} '{}', {fault}", grant.display()))
                        .with_hint(fix)
                })?;
                // A socket is opened only by its own name, not by that of its folder.
                files.sockets.extend((key == "write" && !path.is_dir()).then(|| path.clone()));
                let opened = if key == "read" { &mut files.read } else { &mut files.write };
                open_except(path, &self.closed, opened, &mut files.list);
            }
        }
        Ok(())
    }

    /// The error has the fault, and the fix.
    fn resolve(&self, grant: &Path) -> Result<PathBuf, (String, &'static str)> {
        let path = grant.canonicalize().map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => {
                ("which does not exist".into(), "create it, or take it out of `sandbox`")
            }
            _ => (format!("which cannot be reached: {error}"), "take it out of `sandbox`"),
        })?;
        if self.closed.contains(&path) && !SYSTEM_SECRETS.iter().any(|secret| path == Path::new(secret)) {
            return Err((
                "which holds our config and logins".into(),
                "grant only the folder in it that it needs",
            ));
        }
        if self.is_redirected(grant) {
            let fault = "which lies behind a link that the server can change";
            return Err((fault.into(), "check where it leads, and grant that path"));
        }
        Ok(path)
    }
}

pub(super) fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    // Comparing bytes first spares most of the splitting into components.
    let starts_with = |folder: &PathBuf| {
        path.as_os_str().as_encoded_bytes().starts_with(folder.as_os_str().as_encoded_bytes())
            && path.starts_with(folder)
    };
    folders.iter().any(starts_with)
}

/// Without their links.
pub(super) fn existing(paths: impl IntoIterator<Item: AsRef<Path>>) -> impl Iterator<Item = PathBuf> {
    paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok())
}

/// Landlock has no exceptions, so a folder that holds something closed is opened entry by entry.
fn open_except(path: PathBuf, closed: &[PathBuf], opened: &mut Vec<PathBuf>, listed: &mut Vec<PathBuf>) {
    let inside: Vec<_> =
        closed.iter().filter(|closed| closed.starts_with(&path) && **closed != path).collect();
    if inside.is_empty() {
        return opened.push(path);
    }
    let on_the_way: Vec<_> =
        inside.iter().filter_map(|it| it.strip_prefix(&path).ok()?.iter().next()).collect();
    for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
        match entry.path() {
            // A link is judged by where it leads.
            _ if entry.file_type().is_ok_and(|kind| kind.is_symlink()) => {}
            path if !on_the_way.contains(&&*entry.file_name()) => opened.push(path),
            path if inside.contains(&&path) => {}
            path => open_except(path, closed, opened, listed),
        }
    }
    listed.push(path);
}
