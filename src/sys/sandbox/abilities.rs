//! What this kernel, and whatever confines us in turn, lets us enforce.

use std::sync::OnceLock;
use std::{fs, io, thread};

use landlock::{ABI, Access, AccessFs, LandlockStatus, Ruleset, RulesetAttr};
use rustix::process::{PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};
use seccompy::bpf::BpfInstruction;
use seccompy::{FilterFlags, FilterWithListenerFlags};

use super::bpf;

type Obstacle = (&'static str, &'static str);

const NO_LANDLOCK: Obstacle = (
    "the kernel has no Landlock, or a container hides it",
    "use Linux 5.15 or later, and let a container's seccomp profile allow the `landlock_*` calls",
);
const LANDLOCK_OFF: Obstacle =
    ("Landlock is turned off in this kernel", "add `landlock` to the kernel's `lsm=` option, and reboot");
const NO_SECCOMP: Obstacle = (
    "the kernel refuses a seccomp filter",
    "use a kernel with CONFIG_SECCOMP_FILTER, and let a container's profile allow the `seccomp` call",
);
const NO_PROC: Obstacle = ("/proc is not mounted", "mount it");

/// What this machine can enforce.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    pub(super) abi: ABI,
    /// Whether a broker can be asked about system calls, or else why not.
    pub(super) broker: Result<(), &'static str>,
    /// Whether it can also act on the caller's sockets.
    pub(super) socket_broker: Result<(), &'static str>,
}

impl Abilities {
    /// The error has the reason, and the fix.
    pub fn of_machine() -> Result<Self, (&'static str, &'static str)> {
        static FOUND: OnceLock<Result<Abilities, Obstacle>> = OnceLock::new();
        if let Some(found) = FOUND.get() {
            return *found;
        }
        // The probes bind the thread that makes them.
        let probed = thread::Builder::new().spawn(Self::probe).ok().and_then(|probe| probe.join().ok());
        let probed = probed.ok_or(("no thread could be started", "raise the limit on processes"))?;
        *FOUND.get_or_init(|| probed)
    }

    fn probe() -> Result<Self, Obstacle> {
        fs::metadata("/proc/thread-self").map_err(|_| NO_PROC)?;
        let may_read_memory = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope")
            .map_or(true, |scope| matches!(scope.trim(), "0" | "1"));
        let ruleset = Ruleset::default().handle_access(AccessFs::from_all(ABI::V1));
        let status = ruleset.and_then(Ruleset::create).and_then(|ruleset| ruleset.restrict_self());
        let abi = match status.map(|status| status.landlock) {
            Ok(LandlockStatus::Available { effective_abi, .. }) if effective_abi >= ABI::V1 => effective_abi,
            Ok(LandlockStatus::NotEnabled) => return Err(LANDLOCK_OFF),
            _ => return Err(NO_LANDLOCK),
        };

        let allow_all: Vec<BpfInstruction> = bpf::compile(&[]);
        let broker = match seccompy::set_filter_with_listener(FilterWithListenerFlags::default(), &allow_all)
        {
            Ok(_) if may_read_memory => Ok(()),
            Ok(_) => Err("kernel.yama.ptrace_scope is above 1"),
            Err(_) => {
                seccompy::set_filter(FilterFlags::default(), &allow_all).map_err(|_| NO_SECCOMP)?;
                Err("another program, such as a container's runtime or WSL, already answers our system calls")
            }
        };
        let taken = take_own_descriptor()
            .map_err(|_| "`pidfd_getfd` is refused, as in a container without SYS_PTRACE");
        Ok(Self { abi, broker, socket_broker: broker.and(taken) })
    }

    /// The error is the reason.
    pub fn check_host_list(self) -> Result<(), &'static str> {
        self.socket_broker
    }

    /// What a confined server can do here, though it could not elsewhere.
    pub fn gap(self) -> Option<String> {
        let gap =
            |why| format!("it can change the mode and times of your files, even closed ones, because {why}");
        self.broker.err().map(gap)
    }

    /// What a confined server cannot do here, though it could elsewhere.
    pub fn restrictions(self) -> Vec<&'static str> {
        let all = [
            (self.abi < ABI::V2 && self.broker.is_err(), "move a file to another folder, which `uvx` needs"),
            (self.abi < ABI::V6 && self.broker.is_err(), "signal its own children"),
            (self.abi < ABI::V9 && self.socket_broker.is_err(), "use Unix sockets of its own"),
        ];
        all.into_iter().filter_map(|(applies, restriction)| applies.then_some(restriction)).collect()
    }

    /// The version of Landlock's interface.
    pub fn landlock(self) -> i32 {
        self.abi as i32
    }
}

fn take_own_descriptor() -> io::Result<()> {
    use std::os::fd::AsRawFd;
    let process = pidfd_open(getpid(), PidfdFlags::empty())?;
    pidfd_getfd(&process, process.as_raw_fd(), PidfdGetfdFlags::empty())?;
    Ok(())
}
