use super::Event::*;
use super::*;

const CRASH: Event = Failed(Fault::TRANSIENT);
const RESTART: Event = Reconnect { aborts_calls: false };

/// A lifecycle with a clock of its own and no jitter.
struct Run {
    lifecycle: Lifecycle,
    connection_settings: ConnectionSettings,
    at: Moment,
}

fn after(events: &[Event]) -> Run {
    let at = Moment { now: Instant::now(), chance: 0.5 };
    let mut run =
        Run { lifecycle: Lifecycle::default(), connection_settings: ConnectionSettings::default(), at };
    run.feed(events);
    run
}

fn proven() -> Run {
    after(&[Demand, Connected, Proven])
}

impl Run {
    fn step(&mut self, event: Event) -> Effect {
        if event == Timer {
            self.at.now = self.lifecycle.state.timer().expect("a timer is due");
        }
        self.lifecycle.step(event, self.at, &self.connection_settings)
    }

    /// The state after the events, with its wait in seconds.
    fn feed(&mut self, events: &[Event]) -> String {
        for event in events {
            self.step(*event);
        }
        let name = format!("{:?}", self.lifecycle.state).split(' ').next().unwrap().to_owned();
        match self.lifecycle.state.timer() {
            Some(until) => format!("{name} {}", (until - self.at.now).as_secs_f64()),
            None => name,
        }
    }

    /// The waits that follow `events`, repeated until the server parks.
    fn ladder(&mut self, events: &[Event]) -> Vec<String> {
        let mut waits = vec![self.feed(events)];
        while !matches!(self.lifecycle.state, State::Parked { .. }) {
            self.step(Timer);
            waits.push(self.feed(events));
        }
        waits
    }

    fn wait(&mut self, seconds: u64) {
        self.at.now += Duration::from_secs(seconds);
    }
}

const FIRST_LADDER: [&str; 4] = ["Backoff 1", "Backoff 2", "Backoff 4", "Parked 300"];
const RECONNECT_LADDER: [&str; 6] =
    ["Backoff 1", "Backoff 2", "Backoff 4", "Backoff 8", "Backoff 16", "Parked 300"];
const PROVEN_LADDER: [&str; 6] =
    ["Backoff 1", "Backoff 2", "Backoff 4", "Backoff 8", "Backoff 16", "Parked 10"];

#[test]
fn only_entering_ready_or_draining_keeps_the_transport() {
    let mut run = after(&[]);
    let effects = [Demand, Connected, Proven, Recycle, Drained, RESTART, CRASH].map(|event| run.step(event));
    use Effect::*;
    assert_eq!(effects, [Restart, Enter, Nothing, Enter, Restart, Restart, Restart]);
}

#[test]
fn the_first_connect_has_three_retries() {
    assert_eq!(after(&[Demand]).ladder(&[CRASH]), FIRST_LADDER);
}

#[test]
fn the_first_ladder_shares_one_connect_timeout() {
    let mut run = after(&[Demand]);
    assert_eq!(
        run.lifecycle.begin_attempt(run.at.now, &run.connection_settings),
        Some(Duration::from_secs(60))
    );
    run.wait(40);
    run.feed(&[CRASH, Timer]);
    assert_eq!(
        run.lifecycle.begin_attempt(run.at.now, &run.connection_settings),
        Some(Duration::from_secs(19))
    );
    run.wait(19);
    assert_eq!(run.feed(&[CRASH]), "Parked 300");
    run.step(Timer);
    assert_eq!(
        run.lifecycle.begin_attempt(run.at.now, &run.connection_settings),
        Some(Duration::from_secs(60))
    );
}

#[test]
fn a_permanent_failure_parks_at_once() {
    assert_eq!(after(&[Demand]).feed(&[Failed(Fault::Permanent)]), "Parked 300");
    assert_eq!(after(&[Demand]).feed(&[Failed(Fault::Auth)]), "Parked 300");
    assert_eq!(proven().feed(&[Failed(Fault::Permanent)]), "Parked 300");
}

#[test]
fn a_proven_connection_is_rebuilt_without_a_wait_and_then_has_the_whole_budget() {
    let mut run = proven();
    assert_eq!(run.feed(&[CRASH]), "Connecting");
    assert_eq!(run.ladder(&[CRASH]), PROVEN_LADDER);
}

#[test]
fn a_server_that_connects_and_drops_ends_up_parked() {
    assert_eq!(after(&[Demand]).ladder(&[Connected, CRASH]), RECONNECT_LADDER);
}

#[test]
fn proof_resets_the_count_and_the_backoff_together() {
    let mut run =
        after(&[Demand, Connected, CRASH, Timer, CRASH, Timer, CRASH, Timer, Connected, Proven, CRASH]);
    assert_eq!(run.ladder(&[CRASH]), PROVEN_LADDER);
}

#[test]
fn the_backoff_is_capped_and_jittered() {
    let mut run = after(&[Demand, Connected]);
    run.connection_settings.retries.reconnect = 100;
    assert_eq!(run.ladder(&[CRASH])[99], "Backoff 60");
    for (chance, backoff, parked) in [(0.0, "Backoff 0.8", "Parked 240"), (1.0, "Backoff 1.2", "Parked 360")]
    {
        let mut run = after(&[Demand]);
        run.at.chance = chance;
        assert_eq!(run.feed(&[CRASH]), backoff);
        assert_eq!(run.feed(&[Timer, Failed(Fault::Permanent)]), parked);
    }
}

#[test]
fn retry_after_lengthens_the_wait() {
    let busy = Failed(Fault::Transient { retry_after: Some(Duration::from_secs(7)) });
    assert_eq!(proven().feed(&[busy]), "Backoff 7");
}

#[test]
fn one_drop_after_a_teardown_that_aborted_calls_is_not_counted() {
    let mut run = proven();
    assert_eq!(run.feed(&[Reconnect { aborts_calls: true }, Connected, CRASH]), "Backoff 1");
    run.step(Timer);
    assert_eq!(run.ladder(&[Connected, CRASH]), PROVEN_LADDER);
}

#[test]
fn a_proven_connection_gets_one_auth_grace_until_it_is_proven_again() {
    let refused = Failed(Fault::Auth);
    let mut run = proven();
    assert_eq!(run.feed(&[refused]), "Backoff 1");
    assert_eq!(run.feed(&[Timer, Connected, Proven, refused]), "Backoff 1");
    assert_eq!(run.feed(&[Timer, refused]), "Parked 300");
    assert_eq!(after(&[Demand, Connected]).feed(&[refused]), "Parked 300");
}

#[test]
fn each_wake_from_parking_is_one_probe() {
    for mut run in
        [after(&[Demand, Failed(Fault::Permanent)]), after(&[Demand, Connected, Failed(Fault::Permanent)])]
    {
        assert_eq!(run.feed(&[Demand]), "Parked 300");
        assert_eq!(run.feed(&[Timer]), "Connecting");
        assert_eq!(run.feed(&[CRASH]), "Parked 300");
    }
}

#[test]
fn a_revived_server_is_on_probation_until_proven() {
    let mut run = after(&[Demand, Connected, Failed(Fault::Permanent)]);
    assert_eq!(run.feed(&[Timer, Connected, CRASH]), "Parked 300");
    assert_eq!(run.feed(&[Timer, Connected, Proven, CRASH, CRASH]), "Backoff 1");
}

#[test]
fn a_reconnect_that_was_asked_for_interrupts_any_wait_and_spends_nothing() {
    let mut run = after(&[Demand, CRASH]);
    assert_eq!(run.feed(&[RESTART]), "Connecting");
    assert_eq!(run.ladder(&[CRASH]), FIRST_LADDER);
    for _ in 0..10 {
        assert_eq!(run.feed(&[RESTART, Connected]), "Ready");
    }
    assert_eq!(run.ladder(&[CRASH]), RECONNECT_LADDER);
}

#[test]
fn discovery_waits_for_a_cooldown_that_doubles_and_that_success_clears() {
    let mut run = after(&[Demand]);
    for cooldown in [30, 60, 120, 240, 480, 600, 600] {
        run.step(Failed(Fault::Permanent));
        run.wait(cooldown - 1);
        assert_eq!(run.step(Discover), Effect::Nothing);
        run.wait(1);
        assert_eq!(run.feed(&[Discover]), "Connecting");
    }
    assert_eq!(run.feed(&[Connected, Failed(Fault::Permanent), Discover]), "Connecting");
}

#[test]
fn a_recycled_server_drains_sleeps_and_is_not_woken_by_discovery() {
    let mut run = proven();
    assert_eq!(run.feed(&[Recycle, Demand]), "Draining");
    assert_eq!(run.feed(&[Drained, Discover]), "Dormant");
    assert_eq!(run.feed(&[Demand]), "Connecting");
    assert_eq!(run.ladder(&[CRASH]), PROVEN_LADDER);
    assert_eq!(proven().feed(&[Recycle, CRASH]), "Dormant");
    assert_eq!(proven().feed(&[Recycle, Drained, RESTART]), "Connecting");
}

#[test]
fn retirement_wins_in_every_state() {
    let retire = Retire { grace: Some(Duration::from_secs(2)) };
    for events in [&[][..], &[Demand], &[Demand, CRASH], &[Demand, Failed(Fault::Permanent)]] {
        assert_eq!(after(events).feed(&[retire, RESTART, Demand]), "Stopped");
    }
    for end in [Drained, CRASH, Timer] {
        let mut run = proven();
        assert_eq!(run.feed(&[Recycle, Retire { grace: None }, retire, RESTART]), "Draining 2");
        assert_eq!(run.feed(&[end]), "Stopped");
    }
}
