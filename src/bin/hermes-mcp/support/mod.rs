//! What several commands need.

pub mod gateways;
pub mod schema;
pub mod signals;
pub mod tool_name;
pub mod trial;
pub mod written;
