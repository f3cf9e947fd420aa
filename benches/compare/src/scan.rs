//! Finds a field in JSON without parsing it, so that the benchmark's own work hides little of a gateway's.

/// The raw value of `key` in a JSON object.
pub fn field<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    let mut rest = object.trim_start().strip_prefix('{')?.trim_start();
    while rest.starts_with('"') {
        let (name, after) = split_value(rest)?;
        let (value, after) = split_value(after.trim_start_matches([':', ' ']))?;
        if name.trim_matches('"') == key {
            return Some(value.trim_end());
        }
        rest = after.trim_start_matches([',', ' ']);
    }
    None
}

/// The value at the start of `json`, and what follows it.
fn split_value(json: &str) -> Option<(&str, &str)> {
    let (bytes, mut at, mut depth) = (json.as_bytes(), 0, 0);
    loop {
        match bytes.get(at)? {
            b'"' => at = closing_quote(json, at)?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' | b',' if depth == 0 => return Some(json.split_at(at)),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
        if depth == 0 && matches!(bytes[at - 1], b'"' | b'}' | b']') {
            return Some(json.split_at(at));
        }
    }
}

fn closing_quote(json: &str, mut at: usize) -> Option<usize> {
    loop {
        at += 1 + json[at + 1..].find('"')?;
        if json[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0 {
            return Some(at);
        }
    }
}
