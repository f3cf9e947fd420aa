//! Any secret in any text: none of it is left, and what is shown on a terminal cannot steer it.

#![no_main]

use hermes_mcp::Json;
use hermes_mcp::internal::render::{Redactor, for_approval, one_line, shorten, strip_description};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (secret, text) = input.split_once('|').unwrap_or((input, ""));
    let (redactor, secret) = (Redactor::new([secret]), secret.trim());
    let masked = redactor.redact(&text.replace('|', secret)).into_owned();
    // Only the mask itself may happen to spell the secret.
    assert!(secret.is_empty() || masked.split("[REDACTED]").all(|rest| !rest.contains(secret)), "{masked}");

    assert!(!one_line(&shorten(&strip_description(&masked), secret.len())).contains(char::is_control));
    if let Ok(arguments) = Json::parse(text) {
        assert!(!for_approval(&arguments, &redactor).contains(|it: char| it.is_control() && it != '\n'));
    }
});
