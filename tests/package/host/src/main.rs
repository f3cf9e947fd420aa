//! A crate of its own that embeds the library without its default features.

use std::error::Error;

use hermes_mcp::{Config, Hub};
use serde_json::json;

fn main() -> Result<(), Box<dyn Error>> {
    let hub = Hub::builder(Config::load_default()?).start()?.blocking();
    println!("{}", hub.call("mcp__demo__add", json!({"a": 40, "b": 2}))?.text());
    hub.shutdown();
    Ok(())
}
