//! The dashboard: pages that are rendered here, and that a small script keeps up to date.
//!
//! A request passes `guard`, and then `routes` gives it to one of the `screens`, which only look, or to one of the
//! `actions`, which do what the commands do.

mod actions;
mod charts;
mod form;
mod guard;
mod inventory;
mod jobs;
mod links;
mod records;
mod routes;
mod screens;
pub mod text;
mod visit;

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::Router;
use hermes_mcp::internal::util::{lock, secret};
use tokio::net::TcpListener;

use self::inventory::WrappedEntries;
use self::jobs::Jobs;
use self::records::{Range, Records};
use crate::cli::Options;
use crate::exit::Exit;

const KEPT_NOTICES: usize = 32;

pub struct Dashboard {
    options: Options,
    home: PathBuf,
    /// It is in every address. A cookie would go to every other port of 127.0.0.1 too.
    token: String,
    records: Records,
    wrapped_entries: WrappedEntries,
    jobs: Jobs,
    /// What the last actions did, for the pages that they redirect to.
    notices: Mutex<VecDeque<(u64, String)>>,
}

impl Dashboard {
    pub fn new(options: &Options) -> Result<Self, Exit> {
        let home = options.without_file()?.home().to_owned();
        Ok(Self {
            options: options.clone(),
            token: secret(),
            records: Records::new(&home),
            home,
            wrapped_entries: WrappedEntries::default(),
            jobs: Jobs::default(),
            notices: Mutex::default(),
        })
    }

    pub fn link(&self, address: SocketAddr) -> String {
        format!("http://{address}/?token={}", self.token)
    }

    /// Until `stop`. Then it ends the servers that it has started.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> io::Result<()> {
        let dashboard = Arc::new(self);
        let early = dashboard.clone();
        // While the browser starts.
        tokio::task::spawn_blocking(move || drop(early.records.activity(Range::USUAL)));
        let routes = Router::new().fallback(routes::answer).with_state(dashboard.clone());
        tokio::select! {
            outcome = axum::serve(listener, routes) => outcome?,
            () = stop => {}
        }
        dashboard.jobs.cancel_all().await;
        Ok(())
    }

    fn keep_notice(&self, text: String) -> u64 {
        let mut notices = lock(&self.notices);
        let id = notices.front().map_or(1, |(last, _)| last + 1);
        notices.push_front((id, text));
        notices.truncate(KEPT_NOTICES);
        id
    }

    fn notice(&self, id: u64) -> Option<String> {
        lock(&self.notices).iter().find(|(kept, _)| *kept == id).map(|(_, text)| text.clone())
    }
}
