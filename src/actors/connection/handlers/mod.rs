//! What the connection does with each message and timer. The parts decide, and these carry it out.

mod approval;
mod breaker;
mod calls;
mod control;
mod deadlines;
mod inbound;
mod lifecycle;
mod listing;
mod opening;
mod questions;
mod revival;
mod roots;
mod subscriptions;
mod tasks;
