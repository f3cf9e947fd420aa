//! Starts a child under its rules.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::{fs, io, thread};

use landlock::RulesetStatus;
use nix::sched::{CloneFlags, unshare};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use seccompy::bpf::BpfInstruction;
use seccompy::{FilterFlags, FilterWithListenerFlags};

use super::abilities::Abilities;
use super::broker::{Broker, drop_capabilities};
use super::rules::{Network, Rules};
use super::{files, filter};
use crate::sys::pipe::Receiver;
use crate::sys::process::{Pipes, Process};
use crate::sys::system::tree::{Started, Tree};
use crate::sys::watchdog::Watchdog;

/// The thread that starts the child is in the child's sandbox, through which the child could read our memory. So a
/// shell holds the command back until that thread is gone.
const WAIT_THEN_RUN: &str = r#"read -r _ && exec "$@""#;

/// Blocks until the child exists. `command` must name all of its environment. The broker must outlive the process.
pub(crate) fn spawn(
    command: &Command,
    rules: Rules,
    watchdog: &Arc<Watchdog>,
) -> io::Result<(Process, Pipes, Option<Broker>)> {
    let abilities = Abilities::of_machine().map_err(|(reason, _)| io::Error::other(reason))?;
    if let Network::Listed(_) = rules.network {
        abilities.check_host_list().map_err(io::Error::other)?;
    }
    let mut broker = None;
    let start = |mut command: Command| {
        // The filter is in force before the child chooses its group, and must know the one that it may choose.
        let founder = GroupFounder::start()?;
        let group = Pid::from_child(&founder.0);
        command.process_group(group.as_raw_nonzero().get());
        let (mut child, listener) = spawn_from_own_thread(&mut command, &rules, abilities, group)?;
        let id = Pid::from_child(&child);
        let exit = (|| {
            broker = listener.map(|listener| Broker::start(listener, rules, group)).transpose()?;
            // Only its readiness is used, which comes when the child ends.
            Receiver::from_owned_fd_unchecked(pidfd_open(id, PidfdFlags::empty())?)
        })();
        let exit = exit.inspect_err(|_| end(&mut child))?;
        Ok(Started { child: id, group, end: reap(child, exit) })
    };
    let (process, pipes) =
        Process::spawn_by(|ended| Tree::spawn_by(held_back(command), watchdog, ended, start))?;
    rustix::io::write(&pipes.stdin, b"\n")?;
    Ok((process, pipes, broker))
}

fn held_back(command: &Command) -> Command {
    let variables = || command.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", WAIT_THEN_RUN, "sandbox"]).env_clear().envs(variables());
    // Some shells drop a variable whose name they could not use, such as `npm_config_@scope:registry`.
    let is_plain = |name: &[u8]| {
        !name.first().is_some_and(u8::is_ascii_digit)
            && name.iter().all(|it| it.is_ascii_alphanumeric() || *it == b'_')
    };
    let others = variables().filter(|(name, _)| !is_plain(name.as_encoded_bytes()));
    let (mut options, mut assignments) = (String::new(), String::new());
    for (number, (name, value)) in others.enumerate() {
        // Under a plain name, since a value on the command line could be read by anybody.
        let (carrier, name) = (format!("HERMES_MCP_CARRIED_{number}"), name.to_string_lossy());
        options += &format!("-u {carrier} ");
        assignments += &format!(" '{}'=${{{carrier}}}", name.replace('\\', r"\\").replace('\'', r"\'"));
        shell.env(carrier, value);
    }
    if !options.is_empty() {
        shell.args(["/usr/bin/env", "-S", &format!("{options}--{assignments}")]);
    }
    shell.arg(command.get_program()).args(command.get_args());
    command.get_current_dir().map(|directory| shell.current_dir(directory));
    shell
}

/// A process that is only there to give a new group its id.
struct GroupFounder(Child);

impl GroupFounder {
    fn start() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.spawn().map(Self)
    }
}

impl Drop for GroupFounder {
    fn drop(&mut self) {
        end(&mut self.0);
    }
}

fn end(child: &mut Child) {
    let _ = child.kill();
    let _ = child.wait();
}

async fn reap(mut child: Child, exit: Receiver) -> io::Result<ExitStatus> {
    loop {
        exit.readable().await?;
        match exit.try_io(|| child.try_wait()?.ok_or(io::ErrorKind::WouldBlock.into())) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            status => return status,
        }
    }
}

/// Returns the child, and the descriptor on which its system calls arrive.
fn spawn_from_own_thread(
    command: &mut Command,
    rules: &Rules,
    abilities: Abilities,
    group: Pid,
) -> io::Result<(Child, Option<OwnedFd>)> {
    let ruleset = files::ruleset(&rules.files, abilities.abi)?;
    let program = filter::program(abilities, &rules.network, group);
    let confine_and_spawn = || {
        drop_capabilities()?;
        if ruleset.restrict_self().map_err(io::Error::other)?.ruleset != RulesetStatus::FullyEnforced {
            return Err(io::Error::other("the kernel did not take all of the rules"));
        }
        let listener = apply(&program, abilities)?;
        // From here on, what this thread opens or closes is its own affair. So it is the caller that drops things.
        let spawned = withhold_descriptors().and_then(|()| command.spawn());
        Ok((spawned, listener, rustix::thread::gettid()))
    };
    let (child, listener, thread) = thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, confine_and_spawn)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    // `join` returns a moment before the kernel has done with a thread.
    while Path::new(&format!("/proc/self/task/{}", thread.as_raw_nonzero())).exists() {
        thread::yield_now();
    }
    Ok((child?, listener))
}

fn apply(program: &[BpfInstruction], abilities: Abilities) -> io::Result<Option<OwnedFd>> {
    // Before Linux 5.16 a filter would otherwise turn on a mitigation that slows all of the server's code.
    let spec_allow = true;
    if abilities.broker.is_err() {
        let flags = FilterFlags { spec_allow, ..Default::default() };
        return seccompy::set_filter(flags, program).map(|()| None).map_err(io::Error::other);
    }
    // From Linux 5.19, a signal need not interrupt a call that the broker has begun to carry out.
    let listen = |ignore_non_fatal_signals| {
        let flags = FilterWithListenerFlags { spec_allow, ignore_non_fatal_signals, ..Default::default() };
        seccompy::set_filter_with_listener(flags, program)
    };
    listen(true).or_else(|_| listen(false)).map(Some).map_err(io::Error::other)
}

/// Keeps what a host has left inheritable from the child, and leaves the host's own descriptors as they are.
fn withhold_descriptors() -> io::Result<()> {
    if unshare(CloneFlags::CLONE_FILES).is_ok() {
        close_fds::set_fds_cloexec(3, &[]);
    } else if let Some(descriptor) = inheritable_descriptor()? {
        return Err(io::Error::other(format!(
            "it would inherit descriptor {descriptor}, and `unshare` is refused here; have the host set close-on-exec"
        )));
    }
    Ok(())
}

fn inheritable_descriptor() -> io::Result<Option<u32>> {
    let is_inheritable = |descriptor: &u32| {
        let details = fs::read_to_string(format!("/proc/self/fdinfo/{descriptor}")).unwrap_or_default();
        let flags =
            details.lines().find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        flags.is_some_and(|flags| flags & libc::O_CLOEXEC == 0)
    };
    let open =
        fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    Ok(open.filter(|&descriptor| descriptor > 2).find(is_inheritable))
}
