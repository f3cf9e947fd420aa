//! A real `Keepalive` and a mock patient.

use std::cell::Cell;
use std::rc::Rc;

use actix::Addr;
use hermes_mcp::internal::actors::{Keepalive, supervise};
use hermes_mcp::internal::config::ConnectionSettings;
use hermes_mcp::internal::messages::{
    Activity, Generation, Health, HealthHandle, HealthReport, KeepaliveInit, Probe, ProbeKind, ProbeNow,
    Recycle, StopKeepalive,
};
use tokio::time::Instant;

use crate::support::{Inbox, Panic, answering, pass, run, secs, stub};

struct Rig {
    actor: Addr<Keepalive>,
    activity: Rc<Cell<Option<Activity>>>,
    received: Inbox<String>,
}

/// The patient answers only these probes. Each note starts with its second.
fn watch(connection_settings: ConnectionSettings, answers: &'static [ProbeKind]) -> Rig {
    let (connected_at, received) = (Instant::now(), Inbox::new());
    let quiet = Activity { last_received: connected_at, is_busy: false, idle_since: Some(connected_at) };
    let activity = Rc::new(Cell::new(Some(quiet)));
    let note = move |what: &str| format!("{} {what}", connected_at.elapsed().as_secs());
    let (inspected, probes) = (activity.clone(), received.clone());
    let connection = HealthHandle {
        inspect: stub(move |_| inspected.get()),
        probe: answering(move |Probe { kind, .. }| {
            probes.push(note(&format!("{kind:?}")));
            async move {
                if !answers.contains(&kind) {
                    std::future::pending::<()>().await;
                }
            }
        }),
        health_report: received.noting(move |HealthReport { health, .. }| {
            note(if health == Health::Alive { "alive" } else { "silent" })
        }),
        recycle: received.noting(move |Recycle { limit, .. }| note(limit)),
    };
    let watch = KeepaliveInit {
        connection,
        generation: Generation(1),
        connection_settings,
        connected_at,
        listing_took: secs(0),
    };
    Rig { actor: supervise(Keepalive::new(watch)), activity, received }
}

impl Rig {
    fn change(&self, change: impl FnOnce(Activity) -> Activity) {
        self.activity.set(self.activity.get().map(change));
    }

    async fn during(&self, seconds: u64) -> String {
        pass(seconds).await;
        self.received.take().join(", ")
    }
}

#[test]
fn it_pings_at_each_interval() {
    run(async {
        let rig = watch(ConnectionSettings::default(), &[ProbeKind::Ping]);
        assert_eq!(rig.during(400).await, "180 Ping, 180 alive, 360 Ping, 360 alive");
    });
}

#[test]
fn it_condemns_only_after_both_probes() {
    run(async {
        let rig = watch(ConnectionSettings::default(), &[]);
        assert_eq!(rig.during(300).await, "180 Ping, 210 Listing, 240 silent");
    });
}

#[test]
fn it_remembers_that_pings_are_ignored_even_across_a_panic() {
    run(async {
        let rig = watch(ConnectionSettings::default(), &[ProbeKind::Listing]);
        assert_eq!(rig.during(300).await, "180 Ping, 210 Listing, 210 alive");
        rig.actor.do_send(Panic);
        assert_eq!(rig.during(200).await, "300 Listing, 300 alive, 480 Listing, 480 alive");
    });
}

#[test]
fn traffic_puts_the_probe_off_and_suspicion_brings_it_forward() {
    run(async {
        let rig = watch(ConnectionSettings::default(), &[ProbeKind::Ping]);
        pass(100).await;
        rig.change(|activity| Activity { last_received: Instant::now(), ..activity });
        assert_eq!(rig.during(200).await, "180 alive, 280 Ping, 280 alive");
        rig.actor.do_send(ProbeNow);
        assert_eq!(rig.during(1).await, "300 Ping, 300 alive");
    });
}

#[test]
fn a_busy_patient_is_left_alone_and_idles_from_the_end_of_its_call() {
    run(async {
        let rig =
            watch(ConnectionSettings { idle_timeout: Some(secs(70)), ..ConnectionSettings::default() }, &[]);
        rig.change(|activity| Activity { is_busy: true, idle_since: None, ..activity });
        assert_eq!(rig.during(400).await, "");
        rig.change(|activity| Activity { is_busy: false, idle_since: Some(Instant::now()), ..activity });
        assert_eq!(rig.during(100).await, "470 idle_timeout_seconds");
    });
}

#[test]
fn the_lifetime_is_named_when_both_limits_have_passed() {
    run(async {
        let limit = Some(secs(50));
        let rig = watch(
            ConnectionSettings { idle_timeout: limit, max_lifetime: limit, ..ConnectionSettings::default() },
            &[],
        );
        assert_eq!(rig.during(170).await, "50 max_lifetime_seconds");
    });
}

#[test]
fn it_falls_silent_when_dismissed_or_when_the_transport_is_gone() {
    run(async {
        let (dismissed, bereft) =
            (watch(ConnectionSettings::default(), &[]), watch(ConnectionSettings::default(), &[]));
        dismissed.actor.do_send(StopKeepalive);
        bereft.activity.set(None);
        assert_eq!(dismissed.during(1000).await + &bereft.during(0).await, "");
    });
}
