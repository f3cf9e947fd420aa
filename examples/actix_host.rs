//! A host that is an actix system: it runs the hub on its own thread, and talks to it in messages.
//!
//! ```sh
//! cargo run --example actix_host -- CONFIG TOOL [JSON]
//! ```

use std::env;
use std::error::Error;

use actix::prelude::*;
use hermes_mcp::actor::{CallTool, GetStatus, HubActor, Subscribe};
use hermes_mcp::{Config, Event, Hub, Json};

/// Reports what happens to the servers.
struct Reporter;

impl Actor for Reporter {
    type Context = Context<Self>;
}

impl Handler<Event> for Reporter {
    type Result = ();

    fn handle(&mut self, event: Event, _: &mut Context<Self>) {
        match event {
            Event::State { server, state, .. } => println!("{server} is {state}"),
            Event::Progress(progress) => println!("{} has done {}", progress.server, progress.done),
            _ => {}
        }
    }
}

#[actix::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let (config, tool) =
        arguments.next().zip(arguments.next()).ok_or("usage: actix_host CONFIG TOOL [JSON]")?;
    let arguments = Json::parse(&arguments.next().unwrap_or_else(|| "{}".into()))?;

    let hub = Hub::builder(Config::load(config)?).start_here();
    let tools = HubActor::new(hub.clone()).start();
    tools.send(Subscribe::new(Reporter.start().recipient())).await?;

    // The call waits for its server to start.
    let output = tools.send(CallTool::new(tool, arguments)).await??;
    println!("{}", output.for_model());
    for server in tools.send(GetStatus::new()).await? {
        println!("{} has served {} calls", server.name, server.calls);
    }
    hub.shutdown().await;
    Ok(())
}
