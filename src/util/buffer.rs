//! Buffers for large messages, which must go back to the system when they are freed.
//!
//! glibc learns to serve blocks of up to 32 MiB from its heap, and seldom gives that back. Under large messages the
//! process would grow to many times what it holds. A larger block is always mapped, and costs only the pages used.

use bytes::{Buf, BytesMut};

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

/// Moves the contents on if they start just past a page's start, as glibc's large blocks do.
///
/// A message in a pipe starts with a page. AMD's Zen 3 copies it four times as slowly to an offset of 1 to 31 bytes.
pub(crate) fn avoid_slow_offset(buffer: &mut BytesMut) {
    const PAGE: usize = 4096;
    const FAST_OFFSET: usize = 32;

    if let offset @ 1..FAST_OFFSET = buffer.as_ptr().addr() % PAGE {
        let (length, shift) = (buffer.len(), FAST_OFFSET - offset);
        buffer.resize(length + shift, 0);
        buffer.copy_within(..length, shift);
        buffer.advance(shift);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contents_move_off_a_slow_offset_and_stay_the_same() {
        for (before, after) in [(0, 0), (1, 32), (16, 32), (31, 32), (32, 32), (4095, 4095)] {
            for contents in ["", "a", &"0123456789".repeat(9)] {
                let mut buffer = BytesMut::zeroed(3 * 4096);
                buffer.advance(buffer.as_ptr().align_offset(4096) + before);
                buffer.clear();
                buffer.extend_from_slice(contents.as_bytes());
                avoid_slow_offset(&mut buffer);
                assert_eq!((buffer.as_ptr().addr() % 4096, &buffer[..]), (after, contents.as_bytes()));
            }
        }
    }
}
