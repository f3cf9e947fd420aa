//! What several commands need.

pub mod clients;
pub mod descriptors;
pub mod gateways;
pub mod scope;
pub mod signals;
pub mod trial;
pub mod written;
