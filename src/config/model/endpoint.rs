//! One server, with the settings of its config that concern it.

use std::sync::Arc;

use crate::config::{Config, Server, Surroundings};

/// Everything that it takes to reach one server.
#[derive(Clone)]
pub struct Endpoint {
    pub server: Arc<Server>,
    pub surroundings: Arc<Surroundings>,
    pub max_message_size: usize,
    pub malware_check: bool,
}

impl Endpoint {
    pub fn new(config: &Config, server: &Arc<Server>) -> Self {
        let (surroundings, max_message_size) =
            (config.surroundings().clone(), config.settings().max_message_size);
        Self {
            server: server.clone(),
            surroundings,
            max_message_size,
            malware_check: config.settings().malware_check,
        }
    }
}
