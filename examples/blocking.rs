//! A host with no async code: lists the tools of a config, and calls one.
//!
//! ```sh
//! cargo run --example blocking -- CONFIG [TOOL [JSON]]
//! ```

use std::env;
use std::error::Error;

use hermes_mcp::{Config, Hub, Json};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let config = Config::load(arguments.next().ok_or("usage: blocking CONFIG [TOOL [JSON]]")?)?;
    let hub = Hub::builder(config).start()?.blocking();
    hub.ready();

    for tool in &hub.tools() {
        println!("{}: {}", tool.name(), tool.description());
    }
    if let Some(tool) = arguments.next() {
        let arguments = Json::parse(&arguments.next().unwrap_or_else(|| "{}".into()))?;
        match hub.call(&tool, arguments) {
            Ok(output) => println!("{}", output.for_model()),
            Err(error) => println!("{}", error.for_model()),
        }
    }
    hub.shutdown();
    Ok(())
}
