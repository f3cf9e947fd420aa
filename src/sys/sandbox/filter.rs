//! The system calls that lead round Landlock, and what becomes of each.

use landlock::ABI;
use libc::*;
use rustix::process::Pid;
use seccompy::FilterAction::{self, Allow, UserNotif};
use seccompy::bpf::BpfInstruction;

use super::abilities::Abilities;
use super::bpf::{self, Rule, Test, argument, fail};
use super::rules::Network;

const SYS_FCHMODAT2: c_long = 452;
const IOPRIO_WHO_PROCESS: c_int = 1;
const F_SETOWN_EX: c_int = 15;
const SOCKET_TYPE: c_int = 0xf;

/// `TIOCSTI` and `TIOCLINUX`, which type into a terminal.
const TYPING: [c_int; 2] = [0x5412, 0x541c];
/// `FIOSETOWN` and `SIOCSPGRP`, which have a socket send signals.
const SIGNALLING: [c_int; 2] = [0x8901, 0x8902];
/// `FS_IOC_SETFLAGS`, `FS_IOC_FSSETXATTR` and `FS_IOC_ENABLE_VERITY`, which change a file that is open for reading.
const CHANGING: [c_int; 3] = [0x4008_6602, 0x401c_5820, 0x4080_6685];

/// Calls that reach other processes, what the user's processes share, or much of the kernel.
#[rustfmt::skip]
const REFUSED: &[c_long] = &[
    SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_process_madvise, SYS_pidfd_getfd, SYS_kcmp,
    SYS_perf_event_open, SYS_bpf, SYS_userfaultfd, SYS_fanotify_init, SYS_open_by_handle_at, SYS_syslog, SYS_setns,
    SYS_keyctl, SYS_add_key, SYS_request_key, SYS_mq_open, SYS_mq_unlink,
    SYS_shmget, SYS_shmat, SYS_shmctl, SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl,
    SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl,
];

/// A filter cannot see what these do. Programs use older calls where they are absent.
const OPAQUE: &[c_long] = &[SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register, SYS_clone3];

/// The forms that ARM64 never had.
#[cfg(target_arch = "x86_64")]
mod old {
    use libc::*;
    pub(super) const OPEN: &[c_long] = &[SYS_open];
    pub(super) const ATTRIBUTES: &[c_long] = &[SYS_chmod, SYS_chown, SYS_lchown];
    pub(super) const TIMES: &[c_long] = &[SYS_utime, SYS_utimes, SYS_futimesat];
    pub(super) const MOVES: &[c_long] = &[SYS_rename, SYS_link];
}

#[cfg(target_arch = "aarch64")]
mod old {
    use libc::c_long;
    pub(super) const OPEN: &[c_long] = &[];
    pub(super) const ATTRIBUTES: &[c_long] = &[];
    pub(super) const TIMES: &[c_long] = &[];
    pub(super) const MOVES: &[c_long] = &[];
}

/// `group` is the process group that the child is started in, and that none of its descendants can leave.
pub(super) fn program(abilities: Abilities, network: &Network, group: Pid) -> Vec<BpfInstruction> {
    let mut filter = Filter { rules: Vec::new(), abilities };
    filter.sockets(network);
    filter.files();
    filter.processes(group.as_raw_nonzero().get());
    filter.add(REFUSED, &[], fail(EPERM));
    filter.add(OPAQUE, &[], fail(ENOSYS));
    bpf::compile(&filter.rules)
}

struct Filter {
    rules: Vec<Rule>,
    abilities: Abilities,
}

impl Filter {
    fn add(&mut self, calls: &[c_long], tests: &[Test], action: FilterAction) {
        self.rules.extend(calls.iter().map(|&call| Rule { call, tests: tests.into(), action }));
    }

    fn refuse_ioctls(&mut self, requests: &[c_int]) {
        requests.iter().for_each(|&request| self.add(&[SYS_ioctl], &[argument(1).is(request)], fail(EPERM)));
    }

    fn broker_or_refusal(&self) -> FilterAction {
        if self.abilities.broker.is_ok() { UserNotif } else { fail(EPERM) }
    }

    fn sockets(&mut self, network: &Network) {
        let (family, kind, protocol) = (argument(0), argument(1).masked(SOCKET_TYPE), argument(2));
        let (unix, both) = (family.is(AF_UNIX), [SYS_socket, SYS_socketpair]);
        let is_listed = matches!(network, Network::Listed(_));
        if self.abilities.abi >= ABI::V9 {
            self.add(&both, &[unix], Allow);
        } else {
            // A datagram can be sent to any socket's path without a `connect`, even from one of a pair.
            let has_broker = self.abilities.socket_broker.is_ok();
            let calls = if has_broker { &both[..] } else { &[SYS_socketpair] };
            self.add(calls, &[unix, kind.is(SOCK_STREAM)], Allow);
            self.add(calls, &[unix, kind.is(SOCK_SEQPACKET)], Allow);
        }
        if is_listed || self.abilities.abi < ABI::V9 && self.abilities.socket_broker.is_ok() {
            self.add(&[SYS_connect], &[], UserNotif);
        }
        // It lists the machine's own addresses, and carries nothing out.
        self.add(&[SYS_socket], &[family.is(AF_NETLINK), protocol.is(NETLINK_ROUTE)], Allow);
        for internet in [family.is(AF_INET), family.is(AF_INET6)] {
            match network {
                Network::All => self.add(&[SYS_socket], &[internet], Allow),
                Network::None => {}
                Network::Listed(_) => [protocol.is(0), protocol.is(IPPROTO_TCP)]
                    .into_iter()
                    .for_each(|tcp| self.add(&[SYS_socket], &[internet, kind.is(SOCK_STREAM), tcp], Allow)),
            }
        }
        self.add(&both, &[], fail(EACCES));

        if is_listed {
            self.add(&[SYS_listen], &[], UserNotif);
            // Fast Open connects without a `connect`, and a source route sends packets to another host first.
            self.add(&[SYS_sendto, SYS_sendmmsg], &[argument(3).has_any(MSG_FASTOPEN)], fail(EOPNOTSUPP));
            self.add(&[SYS_sendmsg], &[argument(2).has_any(MSG_FASTOPEN)], fail(EOPNOTSUPP));
            let routes =
                [(IPPROTO_IP, IP_OPTIONS), (IPPROTO_IPV6, IPV6_RTHDR), (IPPROTO_IPV6, IPV6_2292PKTOPTIONS)];
            for (level, option) in routes {
                self.add(&[SYS_setsockopt], &[argument(1).is(level), argument(2).is(option)], fail(EPERM));
            }
        }
    }

    fn files(&mut self) {
        let abi = self.abilities.abi;
        // An access list is an extended attribute. To the server, no file system takes any.
        self.add(&[SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr], &[], fail(EOPNOTSUPP));
        self.add(&[SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr], &[], fail(EOPNOTSUPP));
        self.refuse_ioctls(&TYPING);
        self.refuse_ioctls(&CHANGING);
        if self.abilities.broker.is_ok() {
            self.add(&[SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat], &[], UserNotif);
            self.add(old::ATTRIBUTES, &[], UserNotif);
            self.add(old::TIMES, &[], fail(ENOSYS));
            self.add(&[SYS_FCHMODAT2], &[], fail(ENOSYS));
            if abi < ABI::V2 {
                self.add(&[super::broker::SYS_RENAMEAT, SYS_renameat2, SYS_linkat], &[], UserNotif);
                self.add(old::MOVES, &[], UserNotif);
            }
        }
        if abi < ABI::V3 {
            self.add(&[SYS_truncate], &[], self.broker_or_refusal());
        }
        if abi < ABI::V5 {
            // Landlock lets any file be opened for neither reading nor writing, which is enough for `ioctl`, and
            // a file that may be read be emptied as it is opened.
            for (calls, flags) in [(old::OPEN, argument(1)), (&[SYS_openat], argument(2))] {
                let mode = O_WRONLY | O_RDWR;
                self.add(calls, &[flags.masked(mode).is(mode)], fail(EACCES));
                self.add(calls, &[flags.masked(mode | O_TRUNC).is(O_RDONLY | O_TRUNC)], fail(EACCES));
            }
            self.add(&[SYS_openat2], &[], fail(ENOSYS));
        }
    }

    fn processes(&mut self, group: c_int) {
        // These seem to work, so that a program which detaches its helpers still runs.
        self.add(&[SYS_setpgid], &[argument(1).is_not(group)], fail(0));
        self.add(&[SYS_setsid], &[], fail(0));
        if self.abilities.broker.is_ok() {
            self.add(&[SYS_kill], &[argument(0).is(0)], UserNotif);
            self.add(&[SYS_kill], &[argument(0).has_any(c_int::MIN)], UserNotif);
        }
        // In a user namespace it would have every capability.
        self.add(&[SYS_clone, SYS_unshare], &[argument(0).has_any(CLONE_NEWUSER)], fail(EPERM));

        // Once our broker is gone, one of its own would be asked in its place.
        let listens = argument(1).has_any(SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int);
        self.add(&[SYS_seccomp], &[listens], fail(EBUSY));

        // A limit or a priority can stop a process as a signal would.
        let (of_another, limit, if_its_own) = (argument(0).is_not(0), argument(2), self.broker_or_refusal());
        self.add(&[SYS_prlimit64], &[of_another, limit.is_not(0)], if_its_own);
        self.add(&[SYS_prlimit64], &[of_another, limit.upper_half().is_not(0)], if_its_own);
        let scheduling =
            [SYS_sched_setaffinity, SYS_sched_setattr, SYS_sched_setparam, SYS_sched_setscheduler];
        self.add(&scheduling, &[of_another], if_its_own);
        self.add(&[SYS_setpriority], &[argument(0).is_not(PRIO_PROCESS as c_int)], fail(EPERM));
        self.add(&[SYS_ioprio_set], &[argument(0).is_not(IOPRIO_WHO_PROCESS)], fail(EPERM));
        self.add(&[SYS_setpriority, SYS_ioprio_set], &[argument(1).is_not(0)], if_its_own);

        if self.abilities.abi < ABI::V6 {
            self.add(&[SYS_kill], &[argument(0).is(0)], Allow);
            self.add(&[SYS_kill], &[argument(0).is(-group)], Allow);
            self.add(
                &[SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo],
                &[],
                if_its_own,
            );
            self.add(&[SYS_pidfd_send_signal], &[], fail(ENOSYS));
            self.add(&[SYS_fcntl], &[argument(1).is(F_SETOWN)], fail(EPERM));
            self.add(&[SYS_fcntl], &[argument(1).is(F_SETOWN_EX)], fail(EPERM));
            self.refuse_ioctls(&SIGNALLING);
        }
    }
}
