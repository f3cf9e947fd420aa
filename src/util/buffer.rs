//! Buffers for large messages, which must go back to the system when they are freed.
//!
//! glibc learns to serve blocks of up to 32 MiB from its heap, and seldom gives that back. Under large messages the
//! process would grow to many times what it holds. A larger block is always mapped, and costs only the pages used.

use bytes::BytesMut;

/// A buffer up to this size may be kept and reused.
pub(crate) const LARGEST_KEPT: usize = 2 << 20;

const ALWAYS_MAPPED: usize = 33 << 20;

/// The capacity to give a buffer that is to hold `length` bytes.
pub(crate) fn capacity_for(length: usize) -> usize {
    if length > LARGEST_KEPT { length.max(ALWAYS_MAPPED) } else { length }
}

/// Makes room for `additional` bytes of a message whose length is not known.
pub(crate) fn reserve(buffer: &mut BytesMut, additional: usize) {
    buffer.reserve(additional.max(capacity_for(buffer.len()) - buffer.len()));
}

pub(crate) fn append(buffer: &mut BytesMut, bytes: &[u8]) {
    reserve(buffer, bytes.len());
    buffer.extend_from_slice(bytes);
}
