//! Other processes and their sockets, and the server's own descendants.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use serde_json::json;

use crate::support::process::{Signal, is_alive, kill, wait_until_dead};
use crate::user::*;

#[test]
fn it_cannot_read_signal_or_trace_another_process() {
    for machine in all_machines() {
        let user = User::on(machine);
        let mut other = user.command("cat").stdin(Stdio::piped()).spawn().unwrap();
        let names = ["environment_of", "signal", "signal_thread", "signal_by_handle", "limit", "renice"];
        let attempts = names.map(|name| json!([name, other.id()]));
        let tracing = ["memory_of", "trace"].map(|name| json!([name, other.id()]));

        let mut confined = user.start(json!(true));
        confined.assert_cannot(&[&attempts[..], &tracing].concat());
        let gateway = confined.gateway.id();
        confined.assert_cannot(&["environment_of", "memory_of", "signal"].map(|name| json!([name, gateway])));
        assert_eq!(confined.attempt(json!(["capabilities"])), "none");
        confined.attempt(json!(["signal_by_socket", other.id()]));
        drop(confined);
        assert!(is_alive(other.id()));

        let mut free = user.start(json!(false));
        free.assert_can(&attempts);
        // Yama would refuse these without us.
        if std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").map_or(true, |it| it.trim() == "0") {
            free.assert_can(&tracing);
        }
        free.assert_can(&[json!(["signal_by_socket", other.id()])]);
        drop(free);
        assert_eq!(other.wait().unwrap().signal(), Some(Signal::USR1.as_raw()));
    }
}

#[test]
fn it_cannot_reach_a_unix_socket_even_in_a_granted_folder() {
    for machine in all_machines() {
        let user = User::on(machine);
        user.write("run/a", "");
        let (stream, datagram) = (user.path("run/agent"), user.path("run/log"));
        let _listeners = (
            UnixListener::bind(&stream).unwrap(),
            UnixDatagram::bind(&datagram).unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&stream).unwrap()).unwrap(),
        );
        [&stream, &datagram].into_iter().for_each(|path| user.own(path));
        let attempts = [json!(["unix", stream]), json!(["abstract", stream]), json!(["datagram", datagram])];

        user.start(json!({"write": "~/run"})).assert_cannot(&attempts);
        if machine.has_broker {
            user.start(json!({"network": ["localhost"]})).assert_cannot(&attempts);
            user.start(json!({"write": stream})).assert_can(&attempts[..1]);
        }
        user.start(json!(false)).assert_can(&attempts);
    }
}

#[test]
fn it_can_signal_its_own_children_and_use_its_own_sockets() {
    for machine in MACHINES {
        for network in [json!(true), json!(false), json!(["localhost"])] {
            let user = User::on(machine);
            let mut confined = user.start(json!({"network": network}));
            assert_eq!(confined.attempt(json!(["end_own_child"])), "SIGTERM");
            for (how, end) in [("timeout", "124"), ("asked", "SIGTERM"), ("assumed", "SIGTERM")] {
                assert_eq!(confined.attempt(json!(["end_childs_group", how])), end);
            }
            confined.assert_can(&[json!(["own_socket"])]);
        }
    }
}

#[test]
fn the_calls_that_a_filter_cannot_see_into_are_refused() {
    let user = User::on(THIS);
    let mut confined = user.start(json!(true));
    confined.assert_cannot(&[json!(["io_uring"]), json!(["keyring"]), json!(["type"])]);
    assert_eq!(confined.attempt(json!(["own_broker"])), "failed: EBUSY");
    let other = User::on(THIS);
    let mut free = other.start(json!(false));
    assert_eq!(free.attempt(json!(["own_broker"])), "failed: EFAULT");
    // Its input is no terminal, but the request gets that far.
    assert_eq!(free.attempt(json!(["type"])), "failed: ENOTTY");
    if cfg!(target_arch = "x86_64") && free.attempt(json!(["call_as_i386"])) == "ok" {
        assert_eq!(confined.attempt(json!(["call_as_i386"])), "SIGSYS");
    }
}

fn detached(session: &mut Session) -> [u32; 2] {
    let orphans = ["setsid", "setpgid"].map(|how| session.attempt(json!(["detach", how])).parse().unwrap());
    assert!(orphans.into_iter().all(is_alive));
    orphans
}

fn on_two_machines(end: fn(&mut Session)) {
    for machine in [THIS, WITHOUT_BROKER] {
        let user = User::on(machine);
        let mut confined = user.start(json!(true));
        let orphans = detached(&mut confined);
        end(&mut confined);
        orphans.into_iter().for_each(wait_until_dead);
    }
}

#[test]
fn descendants_end_when_the_gateway_stops() {
    on_two_machines(|session| drop(session.gateway.stdin.take()));
}

#[test]
fn descendants_end_when_the_gateway_is_killed() {
    on_two_machines(|session| session.gateway.kill().unwrap());
}

#[test]
fn descendants_end_when_the_server_exits() {
    on_two_machines(|session| drop(session.attempt(json!(["exit"]))));
}

#[test]
fn unconfined_such_descendants_outlive_the_gateway() {
    let user = User::on(THIS);
    let orphans = detached(&mut user.start(json!(false)));
    assert!(orphans.into_iter().all(is_alive));
    orphans.into_iter().for_each(kill);
}
