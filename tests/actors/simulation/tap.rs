//! What the servers have read so far.

use std::rc::Rc;

use serde_json::Value;

use crate::support::{MockServers, Wire};

#[derive(Default)]
pub struct Tap {
    pub wires: Vec<Tapped>,
    pub requests: Vec<Request>,
}

pub struct Tapped {
    pub wire: Rc<Wire>,
    pub frames: usize,
}

/// One sending of a call.
pub struct Request {
    pub wire: Rc<Wire>,
    pub frame: Rc<Value>,
    pub call: usize,
    /// Each round with a stateless server is a request of its own, and has its own state.
    pub round: Option<String>,
    pub is_answered: bool,
    is_cancelled: bool,
}

impl Request {
    /// The client no longer waits for a reply.
    pub fn is_over(&self) -> bool {
        self.is_answered || self.is_cancelled || self.wire.is_dropped()
    }

    pub fn is_open_at(&self, server: &str) -> bool {
        !self.is_over() && self.wire.is_running() && &*self.wire.server == server
    }
}

impl Tap {
    pub fn catch_up(&mut self, mock_servers: &MockServers) {
        let new = mock_servers.wires_from(self.wires.len());
        self.wires.extend(new.into_iter().map(|wire| Tapped { wire, frames: 0 }));
        for Tapped { wire, frames } in &mut self.wires {
            for frame in wire.frames_from(*frames) {
                *frames += 1;
                let params = &frame["params"];
                match frame["method"].as_str() {
                    Some("tools/call") => self.requests.push(Request {
                        wire: wire.clone(),
                        frame: frame.clone(),
                        call: params["arguments"]["call"].as_u64().unwrap() as usize,
                        round: params["requestState"].as_str().map(Into::into),
                        is_answered: false,
                        is_cancelled: false,
                    }),
                    Some("notifications/cancelled") => {
                        for request in self.requests.iter_mut().filter(|it| Rc::ptr_eq(&it.wire, wire)) {
                            request.is_cancelled |= request.frame["id"] == params["requestId"];
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    pub fn wires_of(&self, server: &str) -> impl Iterator<Item = &Rc<Wire>> {
        self.wires.iter().map(|it| &it.wire).filter(move |wire| &*wire.server == server)
    }
}
