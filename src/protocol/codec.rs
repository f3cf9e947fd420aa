//! Cuts a byte stream into lines, enforcing the size limit while reading.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

use super::decode::{self, DecodeError, Incoming, PEEK_BYTES, Unreadable};
use crate::util::buffer::{self, LARGEST_KEPT};
use crate::util::offload::{charge, freed_off_thread, off_thread_if_large};

/// As much as a pipe holds until it has grown.
pub(super) const READ_SIZE: usize = 64 << 10;

/// It serves many short lines, since it is renewed only when half of it is used.
const SMALL_BUFFER: usize = 8 << 10;

#[derive(Debug, PartialEq)]
pub enum Line {
    Whole(Bytes),
    /// The line being read has passed the limit, and the rest of it is being skipped.
    Overflowing,
    /// The line that overflowed has ended.
    Skipped(Unreadable),
}

impl Line {
    pub async fn decode(self) -> Vec<Incoming> {
        match self {
            Self::Whole(bytes) => {
                off_thread_if_large(bytes.len(), || decode::decode(freed_off_thread(bytes))).await
            }
            Self::Overflowing => Vec::new(),
            Self::Skipped(unreadable) => vec![Incoming::Unreadable(unreadable)],
        }
    }
}

pub struct Lines {
    limit: usize,
    /// No line ends before this offset, so each byte is searched once.
    searched: usize,
    /// Where the last line of a pretty-printed message starts.
    continued: usize,
    /// The start of the line being skipped, and why it is.
    skipping: Option<(Vec<u8>, DecodeError)>,
    /// The length of the last long line. The next gets as much room at once, which saves copies.
    expected: usize,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { limit, searched: 0, continued: 0, skipping: None, expected: 0 }
    }

    /// Where the message at the front ends. A lone `{` opens one that runs over its indented lines.
    fn find_end(&mut self, buffer: &mut [u8]) -> Option<usize> {
        loop {
            let Some(found) = memchr::memchr(b'\n', &buffer[self.searched..]) else {
                charge(buffer.len() - self.searched);
                self.searched = buffer.len();
                return None;
            };
            let end = self.searched + found;
            let line = &buffer[self.continued..end];
            match (self.continued, line) {
                (0, b"{" | b"{\r") if self.skipping.is_none() => {}
                (0, _) | (_, [b'}', ..]) => return Some(end),
                (_, [b' ' | b'\t', ..]) => {}
                (start, _) => return Some(start - 1),
            }
            buffer[end] = b' ';
            (self.searched, self.continued) = (end + 1, end + 1);
        }
    }

    /// Gives up the line that `buffer` has the start of.
    pub(super) fn skip(&mut self, buffer: &[u8], why: DecodeError) {
        self.skipping.get_or_insert_with(|| (buffer.iter().copied().take(PEEK_BYTES).collect(), why));
    }
}

impl Decoder for Lines {
    type Item = Line;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        let too_large = DecodeError::TooLarge { limit: self.limit };
        if let Some(end) = self.find_end(buffer) {
            let line = buffer.split_to(end).freeze();
            buffer.advance(1);
            (self.searched, self.continued) = (0, 0);
            if end > READ_SIZE {
                self.expected = end.min(LARGEST_KEPT);
            }
            return Ok(Some(match self.skipping.take() {
                Some((head, why)) => Line::Skipped(decode::skipped(&head, &line, why)),
                None if end > self.limit => Line::Skipped(decode::skipped(&line, &line, too_large)),
                None => Line::Whole(line),
            }));
        }
        let overflows = self.skipping.is_none() && buffer.len() > self.limit;
        if overflows {
            self.skip(buffer, too_large);
        }
        if self.skipping.is_some() {
            *buffer = BytesMut::from(&buffer[buffer.len().saturating_sub(PEEK_BYTES)..]);
            (self.searched, self.continued) = (buffer.len(), 0);
        }
        // An idle peer keeps a small buffer; one in the middle of a long line gets room for full reads.
        let additional = match buffer.len() {
            length if length < PEEK_BYTES && buffer.capacity() >= SMALL_BUFFER / 2 => 0,
            length if length < PEEK_BYTES => SMALL_BUFFER,
            length if length < READ_SIZE => READ_SIZE,
            length => self.expected.saturating_sub(length) + READ_SIZE,
        };
        buffer::reserve(buffer, additional);
        buffer::avoid_slow_offset(buffer);
        Ok(overflows.then_some(Line::Overflowing))
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        match self.decode(buffer)? {
            None if !buffer.is_empty() => {
                buffer.extend_from_slice(b"\n");
                self.decode(buffer)
            }
            line => Ok(line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::frame::Id;

    fn cut(input: &str, limit: usize, step: usize) -> Vec<Line> {
        let (mut codec, mut buffer, mut lines) = (Lines::new(limit), BytesMut::new(), Vec::new());
        for piece in input.as_bytes().chunks(step) {
            buffer.extend_from_slice(piece);
            lines.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
            assert!(buffer.len() <= limit.max(PEEK_BYTES), "the buffer passed the limit");
        }
        lines.extend(std::iter::from_fn(|| codec.decode_eof(&mut buffer).unwrap()));
        lines
    }

    fn whole(text: &'static str) -> Line {
        Line::Whole(text.into())
    }

    #[test]
    fn lines_do_not_depend_on_how_the_bytes_arrive() {
        for step in [1, 2, 3, 100] {
            assert_eq!(
                cut("é\n\nb\r\nlast", 100, step),
                [whole("é"), whole(""), whole("b\r"), whole("last")]
            );
        }
    }

    #[test]
    fn a_pretty_printed_message_is_one_line_and_a_stray_brace_swallows_nothing() {
        for step in [1, 100] {
            let lines = cut("{\n  \"a\": {\n  }\n}\n{\n{\"b\":1}\n", 100, step);
            assert_eq!(lines, [whole("{   \"a\": {   } }"), whole("{"), whole("{\"b\":1}")]);
        }
    }

    #[test]
    fn an_oversized_line_is_skipped_and_its_id_found_at_either_end() {
        let padding = "x".repeat(10_000);
        for line in [
            format!(r#"{{"jsonrpc":"2.0","id":7,"result":"{padding}"}}"#),
            format!(r#"{{"result":"{padding}","jsonrpc":"2.0","id":7}}"#),
        ] {
            let decode_error = DecodeError::TooLarge { limit: 2000 };
            let skipped =
                Line::Skipped(Unreadable { id: Some(Id::Number(7)), is_request: false, decode_error });
            assert_eq!(cut(&format!("{line}\nnext\n"), 2000, 7), [Line::Overflowing, skipped, whole("next")]);
        }
    }

    #[test]
    fn a_line_of_exactly_the_limit_is_read() {
        assert_eq!(cut("abc\n", 3, 1), [whole("abc")]);
    }
}
