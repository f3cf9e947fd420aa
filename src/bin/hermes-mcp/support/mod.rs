//! What several commands need.

pub mod arguments;
pub mod browser;
pub mod gateways;
pub mod history;
pub mod managed;
pub mod pending;
pub mod redacted_entry;
pub mod sandbox;
pub mod schema;
pub mod signals;
pub mod time;
pub mod tool_name;
pub mod tool_switch;
pub mod trial;
