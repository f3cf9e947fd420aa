//! Any bytes from a peer: whatever is passed on is one line of JSON, and reads back the same.

#![no_main]

use bytes::BytesMut;
use hermes_mcp::internal::protocol::{Frame, Incoming, Line, Lines, Revision, decode};
use hermes_mcp::internal::render::repair_result::strict_tool_result;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio_util::codec::Decoder;

const LIMIT: usize = 1500;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let lines = cut(input, usize::MAX);
    if input.len() <= LIMIT {
        assert_eq!(lines, cut(input, 3), "the lines depend on how the bytes arrive");
    }
    for line in lines {
        let Line::Whole(line) = line else { continue };
        for incoming in decode(line) {
            if let Incoming::Frame(frame) = incoming {
                check(&frame);
            }
        }
    }
});

fn cut(input: &[u8], step: usize) -> Vec<Line> {
    let (mut codec, mut buffer, mut lines) = (Lines::new(LIMIT), BytesMut::new(), Vec::new());
    for piece in input.chunks(step) {
        buffer.extend_from_slice(piece);
        lines.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
    }
    lines.extend(std::iter::from_fn(|| codec.decode_eof(&mut buffer).unwrap()));
    lines
}

fn check(frame: &Frame) {
    let mut text = String::new();
    frame.write(&mut text);
    assert!(!text.contains(['\n', '\r']));
    serde_json::from_str::<&RawValue>(&text).unwrap();
    assert_eq!(decode(text.clone().into()), [Incoming::Frame(frame.clone())], "{text}");

    let Frame::Response { outcome: Ok(result), .. } = frame else { return };
    for revision in Revision::NEWEST_FIRST {
        let (repaired, is_error) = strict_tool_result(result.clone(), revision, false);
        repaired.deserialize::<&RawValue>().unwrap();
        // serde_json has no value for a huge number or deep nesting.
        if let Ok(repaired) = repaired.deserialize::<Value>() {
            let blocks = repaired["content"].as_array().unwrap();
            assert!(blocks.iter().all(|block| block["type"].is_string()), "{repaired}");
            assert_eq!(repaired["isError"] == true, is_error, "{repaired}");
        }
    }
}
