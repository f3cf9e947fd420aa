//! Signals to a process group. The sandbox has one group, though its programs believe that they have made others.

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, getpgid, pidfd_open, pidfd_send_signal};
use seccompy::SeccompNotif;

/// Carries out a `kill` whose target is no single process. The group of a child is that child and its descendants.
/// The caller's own is its descendants alone, or a time limit on one command would end the whole server.
pub(super) fn signal(call: SeccompNotif, group: Pid) -> Result<(), Errno> {
    let (named, number) = ((call.data.args[0] as i32).wrapping_neg(), call.data.args[1] as i32);
    let signal = (number != 0).then(|| Signal::from_named_raw(number).ok_or(Errno::INVAL)).transpose()?;
    let all = procfs::process::all_processes().map_err(|_| Errno::SRCH)?;
    let members: Vec<_> = all.flat_map(|it| it?.stat()).filter(|it| it.pgrp == group.as_raw_pid()).collect();

    let is_own = matches!(named, 0 | 1) || named == group.as_raw_pid();
    let root = match is_own {
        true => {
            procfs::process::Process::new(call.pid as i32)
                .and_then(|it| it.status())
                .map_err(|_| Errno::SRCH)?
                .tgid
        }
        false => members.iter().find(|it| it.pid == named).ok_or(Errno::SRCH)?.pid,
    };
    let (mut tree, mut visited) = (vec![root], 0);
    while let Some(&parent) = tree.get(visited).filter(|_| visited <= members.len()) {
        tree.extend(members.iter().filter(|it| it.ppid == parent).map(|it| it.pid));
        visited += 1;
    }
    for pid in tree.into_iter().skip(usize::from(is_own)).filter_map(Pid::from_raw) {
        // Checked once it is held, since its id may have gone to another process meanwhile.
        let held = pidfd_open(pid, PidfdFlags::empty()).ok().filter(|_| getpgid(Some(pid)) == Ok(group));
        let _ = held.zip(signal).map(|(process, signal)| pidfd_send_signal(process, signal));
    }
    Ok(())
}
