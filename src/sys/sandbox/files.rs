//! The Landlock ruleset.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{self, CWD, FileType, Mode, OFlags, ResolveFlags};

use super::rules::Files;

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// It fails if the kernel would leave any of it out.
pub(super) fn ruleset(files: &Files, abi: ABI) -> io::Result<RulesetCreated> {
    let all = AccessFs::from_all(abi);
    let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all);
    if abi >= ABI::V6 {
        ruleset = ruleset.and_then(|ruleset| ruleset.scope(Scope::from_all(ABI::V6)));
    }
    let mut ruleset = ruleset.and_then(Ruleset::create).map_err(io::Error::other)?;

    let grants: [(&[PathBuf], BitFlags<AccessFs>); 5] = [
        (&files.list, AccessFs::ReadDir.into()),
        (&files.read, AccessFs::from_read(abi)),
        (&files.write, all & !(AccessFs::ResolveUnix | AccessFs::MakeChar | AccessFs::MakeBlock)),
        (&files.sockets, all & AccessFs::ResolveUnix),
        (&DEVICES.map(PathBuf::from), all & (AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev)),
    ];
    for (paths, access) in grants {
        // A path that has gone, or has become a link since it was judged, stays closed.
        let open = |path| {
            fs::openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
                .ok()
        };
        for file in paths.iter().filter_map(open) {
            let is_folder = FileType::from_raw_mode(fs::fstat(&file)?.st_mode).is_dir();
            let access = if is_folder { access } else { access & AccessFs::from_file(abi) };
            if !access.is_empty() {
                ruleset = ruleset.add_rule(PathBeneath::new(file, access)).map_err(io::Error::other)?;
            }
        }
    }
    Ok(ruleset)
}

pub(crate) fn is_readable(path: &Path) -> bool {
    fs::access(path, fs::Access::READ_OK).is_ok()
}

pub(crate) fn is_executable(path: &Path) -> bool {
    fs::access(path, fs::Access::EXEC_OK).is_ok() && path.is_file()
}
