//! The user's files: where they are, and their text.

pub(crate) mod dotenv;
pub(crate) mod file;
pub(crate) mod home;
