//! Prints the public API that a rustdoc JSON file describes, one item to a line.
//!
//! Our modules are hidden and their items re-exported, and rustdoc's JSON would lose those items. So the file
//! must include what is hidden, which is then taken out here.

use std::error::Error;
use std::fs;

use serde_json::Value;

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args_os().nth(1).ok_or("usage: list-api RUSTDOC_JSON")?;
    let mut docs: Value = serde_json::from_slice(&fs::read(&file)?)?;
    let items = docs["index"].as_object_mut().ok_or("this is not rustdoc's JSON")?;
    items.retain(|_, item| !item["attrs"].to_string().contains("#[doc(hidden)]"));
    fs::write(&file, docs.to_string())?;
    print!("{}", public_api::Builder::from_rustdoc_json(file).omit_blanket_impls(true).build()?);
    Ok(())
}
