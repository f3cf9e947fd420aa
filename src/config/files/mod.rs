//! The user's files: where they are, and their text.

pub mod dotenv;
pub mod file;
pub mod home;
