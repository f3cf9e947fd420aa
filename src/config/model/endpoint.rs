//! One server, with the settings of its config that concern it.

use std::sync::Arc;

use crate::config::{ChildEnvironment, Config, Server};

/// Everything that it takes to reach one server.
#[derive(Clone)]
pub struct Endpoint {
    pub server: Arc<Server>,
    pub child_environment: Arc<ChildEnvironment>,
    pub max_message_size: usize,
    pub malware_check: bool,
}

impl Endpoint {
    pub fn new(config: &Config, server: &Arc<Server>) -> Self {
        let (child_environment, max_message_size) =
            (config.child_environment().clone(), config.settings().max_message_size);
        Self {
            server: server.clone(),
            child_environment,
            max_message_size,
            malware_check: config.settings().malware_check,
        }
    }
}
