//! A hash that may be stored, or handed to another process.

use std::ffi::OsStr;

use data_encoding::HEXLOWER;
use sha2::{Digest as _, Sha256};

#[derive(Default)]
pub(crate) struct Digest(Sha256);

impl Digest {
    /// Adds a list with its boundaries, so that `["ab"]` and `["a", "b"]` hash differently.
    pub(crate) fn list(&mut self, items: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        for item in items {
            let bytes = item.as_ref().as_encoded_bytes();
            self.0.update((bytes.len() as u64).to_be_bytes());
            self.0.update(bytes);
        }
        self.0.update(u64::MAX.to_be_bytes());
        self
    }

    pub(crate) fn hex(self) -> String {
        HEXLOWER.encode(&self.0.finalize())
    }
}
