//! A gateway on Streamable HTTP, and load from many clients.

mod client;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, anyhow};
use compare::echo::Echo;
use compare::timing::Timing;
use serde_json::json;
use tempfile::TempDir;

pub use self::client::Client;
use crate::gateway::Gateway;
use crate::load::Load;
use crate::process::Process;

const LONGEST_START: Duration = Duration::from_secs(30);

pub struct Listener {
    pub process: Process,
    address: SocketAddr,
    path: &'static str,
}

/// The times of one client's calls, and how long they took together.
pub type Run = (Vec<Duration>, Duration);

impl Listener {
    pub fn ours(gateway: &Gateway) -> Result<Self> {
        let address = free_address()?;
        Self::start(gateway.command().args(["--no-auth", "--listen", &address.to_string()]), address, "/mcp")
    }

    pub fn mcp_proxy(program: &Path, stand_in: &Path) -> Result<Self> {
        let (address, folder) = (free_address()?, TempDir::new()?);
        let (host, port, command) = (address.ip(), address.port(), json!(stand_in));
        let config = format!(
            r#"
            proxy = {{ name = "peer", listen = {{ host = "{host}", port = {port} }} }}
            backends = [{{ name = "s0", transport = "stdio", command = {command}, args = ["echo"] }}]
            observability = {{ log_level = "warn" }}
            "#
        );
        let file = folder.path().join("proxy.toml");
        fs::write(&file, config)?;
        Self::start(Command::new(program).arg("--config").arg(file), address, "/")
    }

    fn start(command: &mut Command, address: SocketAddr, path: &'static str) -> Result<Self> {
        let (process, _, mut output) = Process::spawn(command)?;
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        let deadline = Instant::now() + LONGEST_START;
        while process.is_running() && Instant::now() < deadline {
            if TcpStream::connect(address).is_ok() {
                return Ok(Self { process, address, path });
            }
            thread::sleep(Duration::from_millis(5));
        }
        Err(process.explain(anyhow!("{command:?} does not listen")))
    }

    pub fn connect(&self) -> Result<Client> {
        Client::connect(self.address, self.path)
    }

    pub fn drive(&self, load: Load) -> Result<Timing> {
        let runs: Result<Vec<Run>> = self.crowd(load).into_iter().collect();
        let (times, spans): (Vec<_>, Vec<_>) =
            runs.map_err(|error| self.process.explain(error))?.into_iter().unzip();
        Ok(Timing::new(times.concat(), spans.into_iter().max().unwrap_or_default()))
    }

    /// A client for each call in flight, with a thread, a connection and a session of its own. None calls until
    /// all have tried to connect, and none leaves until all are done.
    pub fn crowd(&self, Load { calls, width, bytes }: Load) -> Vec<Result<Run>> {
        let (echo, gate) = (Echo::of(bytes), Barrier::new(width));
        let run = |first: usize| {
            let client = self.connect();
            gate.wait();
            let (mut client, began) = (client?, Instant::now());
            let times =
                (first..calls).step_by(width).map(|id| client.echo(&echo, id)).collect::<Result<_>>()?;
            Ok(((times, began.elapsed()), client))
        };
        let ended: Vec<Result<(Run, Client)>> = thread::scope(|scope| {
            let threads: Vec<_> = (0..width).map(|first| scope.spawn(move || run(first))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().map_err(|_| anyhow!("a client panicked"))?)
                .collect()
        });
        ended.into_iter().map(|ended| Ok(ended?.0)).collect()
    }
}

fn free_address() -> io::Result<SocketAddr> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()
}
