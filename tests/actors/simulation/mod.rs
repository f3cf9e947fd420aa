//! The whole actor system under random schedules, with its invariants checked after every step.
//!
//! `SIMULATION_SEED=7` replays one schedule and prints its steps. `SIMULATION_SCHEDULES=100000` runs more.

mod caller;
mod invariants;
mod tap;

use std::cell::RefCell;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use hermes_mcp::internal::api::Failure;
use hermes_mcp::internal::lifecycle::Fault;
use hermes_mcp::{Config, Hub};
use serde_json::json;
use tokio::time::{Instant, advance, sleep};

use self::caller::Record;
use self::tap::{Request, Tap};
use crate::support::{MockServers, config, pass, run, secs, settle};

const SCHEDULES: u64 = 200;
const STEPS: usize = 30;

const TIMEOUT: u64 = 20;
const CEILING: u64 = 50;
const MAX_IN_FLIGHT: usize = 2;
const MAX_QUEUED: usize = 3;

/// The servers that things happen to. The second is untrusted.
const VICTIMS: [&str; 2] = ["trusted", "untrusted"];
/// Nothing happens to this one, so it must never notice.
const BYSTANDER: &str = "bystander";

#[test]
fn the_invariants_hold_under_random_schedules() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let replay = number("SIMULATION_SEED");
    let seeds = replay.map_or(0..number("SIMULATION_SCHEDULES").unwrap_or(SCHEDULES), |seed| seed..seed + 1);
    let (configs, threads) = (&configs(), thread::available_parallelism().map_or(1, usize::from));
    let live = move |seed| {
        let schedule = || run(World::new(seed, configs, replay.is_some()).live());
        catch_unwind(AssertUnwindSafe(schedule))
            .unwrap_or_else(|_| panic!("schedule {seed} failed; replay it with SIMULATION_SEED={seed}"))
    };
    let endings: HashSet<_> = thread::scope(|scope| {
        let share = |first| seeds.clone().skip(first).step_by(threads).flat_map(live);
        let workers: Vec<_> =
            (0..threads).map(share).map(|share| scope.spawn(|| share.collect::<HashSet<_>>())).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a schedule failed")).collect()
    });
    let expected =
        "result timeout outcome_unknown unavailable overloaded circuit_open cancelled not_approved";
    for ending in expected.split(' ').filter(|_| replay.is_none()) {
        assert!(endings.contains(ending), "no call ended as {ending}, so the schedules are too tame");
    }
}

/// Reloads move between these: other launch settings, other tuning, and a server less.
fn configs() -> Vec<Config> {
    let variant = |trusted: &str, untrusted: &str| {
        config(&format!(
            "
hermes_mcp:
  startup_wait: 0
  defaults:
    timeout: {TIMEOUT}
    max_call_time: {CEILING}
    connect_timeout: 15
    keepalive_interval: 60
    elicitation: {{timeout: 30}}
    lifecycle: {{max_in_flight: {MAX_IN_FLIGHT}, max_queued: {MAX_QUEUED}, breaker_threshold: 2, parked_retry: 40}}
mcp_servers:
  bystander: {{command: c}}
  trusted: {{{trusted}}}
  untrusted: {{trust: untrusted, {untrusted}}}"
        ))
    };
    vec![
        variant("command: a", "command: a"),
        variant("command: b, supports_parallel_tool_calls: true", "command: a, idle_timeout_seconds: 5"),
        variant("command: a, max_lifetime_seconds: 12", "command: b, lazy: true"),
        variant("command: c, lazy: true, idle_timeout_seconds: 3", "command: a, enabled: false"),
    ]
}

struct World<'a> {
    seed: u64,
    rng: Rng,
    configs: &'a [Config],
    is_verbose: bool,
    mock_servers: Rc<MockServers>,
    calls: Vec<Rc<RefCell<Record>>>,
    tap: Tap,
    is_shut_down: bool,
}

impl<'a> World<'a> {
    fn new(seed: u64, configs: &'a [Config], is_verbose: bool) -> Self {
        let (rng, mock_servers, calls, tap) =
            (Rng::with_seed(seed), Rc::default(), Vec::new(), Tap::default());
        Self { seed, rng, configs, is_verbose, mock_servers, calls, tap, is_shut_down: false }
    }

    /// Returns how the calls ended.
    async fn live(mut self) -> Vec<&'static str> {
        for server in VICTIMS {
            let (is_stateless, teardown_takes) = (self.rng.bool(), secs(self.rng.u64(0..2)));
            self.mock_servers.plan(server, |plan| {
                (plan.is_stateless, plan.teardown_takes) = (is_stateless, teardown_takes)
            });
        }
        let hub = Hub::builder(self.any_config()).start_with(self.mock_servers.deps(self.seed));
        self.settle().await;
        for _ in 0..STEPS {
            let before = self.traffic();
            let step = self.step(&hub).await;
            if self.is_verbose {
                println!("{step}");
            }
            self.settle().await;
            self.check(&hub, before);
        }
        hub.shutdown().await;
        drop(hub);
        pass(3 * CEILING).await;
        self.settle().await;
        self.check_the_end();
        self.calls.iter().map(|call| call.borrow().ending()).collect()
    }

    fn any_config(&mut self) -> Config {
        self.rng.choice(self.configs).unwrap().clone()
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    async fn settle(&mut self) {
        settle().await;
        self.tap.catch_up(&self.mock_servers);
    }

    fn call(&mut self, hub: &Hub, server: &'static str) -> usize {
        let (tool, thinks) = (self.pick(["read", "read", "put", "write"]), self.pick([0, 0, 3, 25, 40]));
        let agrees = self.rng.u8(0..8) > 0;
        // Two clients that stay, and stateless ones, which are new with each call.
        let client = self.pick([1, 1, 2, 100 + self.calls.len() as u64]);
        self.calls.push(caller::start(hub, server, tool, self.calls.len(), client, secs(thinks), agrees));
        self.calls.len() - 1
    }

    /// Does one thing, and says what.
    async fn step(&mut self, hub: &Hub) -> String {
        let server = self.pick([VICTIMS[0], VICTIMS[0], VICTIMS[1]]);
        let what = match self.rng.u8(0..100) {
            0..30 => {
                let calls: Vec<_> = (0..self.pick([1, 1, 1, 4])).map(|_| self.call(hub, server)).collect();
                format!("calls {calls:?}")
            }
            30..50 => self.serve(server).await,
            50..54 => {
                let call = self.rng.choice(&self.calls);
                call.inspect(|call| call.borrow().cancellation.cancel());
                format!("cancel {:?}", call.map(|call| call.borrow().number))
            }
            54..72 => self.harm(server),
            72..77 => {
                let changes = hub.apply(self.any_config()).await;
                format!("reload: {changes}")
            }
            77..80 => format!("reconnect: {}", hub.reconnect(server).await.is_ok()),
            80..84 => return self.call_the_bystander(hub).await,
            84..95 => {
                let seconds = self.pick([1, 2, 6, 21]);
                pass(seconds).await;
                return format!("{seconds} s pass");
            }
            95..99 => {
                let seconds = self.pick([10, 45, 4000]);
                return self.sleep(seconds).await;
            }
            _ => {
                self.is_shut_down = true;
                hub.shutdown().await;
                return "shutdown".into();
            }
        };
        format!("{server}: {what}")
    }

    async fn sleep(&mut self, seconds: u64) -> String {
        let is_safe = |call: &&Rc<RefCell<Record>>| {
            call.borrow().is_waiting() && call.borrow().due() > Instant::now() + secs(1)
        };
        let safe: Vec<_> = self.calls.iter().filter(is_safe).cloned().collect();
        self.calls.iter().for_each(|call| call.borrow_mut().postpone(secs(seconds)));
        advance(secs(seconds)).await;
        // An actor that has just panicked several times rests before it looks at its timers.
        sleep(Duration::from_millis(250)).await;
        for call in safe {
            assert_ne!(
                call.borrow().ending(),
                "timeout",
                "call {} timed out in the sleep",
                call.borrow().number
            );
        }
        format!("the machine sleeps {seconds} s")
    }

    /// The server does something about a call that it has read.
    async fn serve(&mut self, server: &'static str) -> String {
        let open = self.tap.requests.iter().enumerate().filter(|(_, it)| it.is_open_at(server));
        let open: Vec<_> = open.map(|(index, _)| index).collect();
        let Some(index) = self.rng.choice(open) else { return "nothing to do".into() };
        let act = self.pick([
            "answers",
            "answers",
            "answers",
            "rejects",
            "reports on",
            "asks about",
            "crashes on",
            "refuses",
        ]);
        let &Request { ref wire, ref frame, call, .. } = &self.tap.requests[index];
        match act {
            "answers" => wire.echo(frame),
            "rejects" => wire.reject(frame, -32602),
            "crashes on" => wire.crash(),
            "refuses" => wire.refuse(frame),
            "reports on" => wire.progress(frame),
            _ => wire.ask(frame, &format!("question {}", self.rng.u32(..))),
        }
        let mut is_final = matches!(act, "answers" | "rejects");
        if is_final {
            settle().await;
            self.check_the_reply_arrived(call);
        }
        is_final |= act == "refuses";
        self.mock_servers.plan(server, |plan| is_final |= plan.is_stateless && act == "asks about");
        self.tap.requests[index].is_answered = is_final;
        format!("{act} call {call}")
    }

    fn harm(&mut self, server: &'static str) -> String {
        let Some(wire) = self.mock_servers.wires(server).pop() else { return "not started".into() };
        let harms =
            ["crash", "crash", "freeze", "thaw", "clog", "late", "junk", "change", "panic", "break", "mend"];
        let harm = self.pick(harms);
        match harm {
            "crash" => wire.crash(),
            "freeze" => wire.freeze(),
            "thaw" => wire.thaw(),
            "clog" => wire.set_full(self.rng.bool()),
            "late" => {
                for request in
                    self.tap.requests.iter().filter(|it| it.is_over() && &*it.wire.server == server)
                {
                    request.wire.reply(&request.frame, json!({"structuredContent": "late"}));
                }
            }
            "junk" => wire.say(json!({"id": null, "error": "junk"})),
            "change" => (0..5).for_each(|_| wire.announce_change()),
            "panic" => {
                let method = self.pick(["connect", "send", "has_room", "delivery"]);
                self.mock_servers.plan(server, |plan| plan.panics_in = Some(method));
                return format!("will panic in {method}");
            }
            "break" => {
                let fault = self.pick([Fault::TRANSIENT, Fault::Permanent, Fault::Auth]);
                self.mock_servers
                    .plan(server, |plan| plan.fails_to_start = Some(Failure::new(fault, "it is broken")));
            }
            _ => self.mock_servers.plan(server, |plan| plan.fails_to_start = None),
        }
        harm.into()
    }

    async fn call_the_bystander(&mut self, hub: &Hub) -> String {
        let call = self.call(hub, BYSTANDER);
        self.settle().await;
        for request in self.tap.requests.iter_mut().filter(|it| it.is_open_at(BYSTANDER)) {
            request.wire.echo(&request.frame);
            request.is_answered = true;
        }
        settle().await;
        let ending = self.calls[call].borrow().ending();
        assert!(self.is_shut_down || ending == "result", "the bystander's call {call} ended as {ending}");
        format!("{BYSTANDER}: call {call}")
    }
}
