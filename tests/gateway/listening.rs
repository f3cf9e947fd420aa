//! A running gateway.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use tempfile::NamedTempFile;

use crate::cli::{self, Running};
use crate::client::{Client, Era};
use crate::http::Request;
use crate::support::process::{self, Signal};
use crate::support::{Entry, Home, wait_for, wait_until};

pub const TOKEN: &str = "the-token-of-these-tests";

pub struct Gateway {
    pub address: SocketAddr,
    pub process: Running,
    stderr: NamedTempFile,
}

/// `run --listen`, on a free port and with [`TOKEN`].
pub fn command(home: &Home, flags: &[&str]) -> Command {
    let mut command = cli::command(home, &["run", "--listen", "127.0.0.1:0"]);
    command.args(flags).env("HERMES_MCP_TOKEN", TOKEN);
    command
}

impl Gateway {
    pub fn serving(home: &Home, servers: impl IntoIterator<Item = Entry>, flags: &[&str]) -> Self {
        home.configure(servers);
        Self::start(&mut command(home, flags))
    }

    /// Returns once the first listing is there.
    pub fn start(command: &mut Command) -> Self {
        let gateway = Self::spawn(command);
        wait_until("readiness", || gateway.request("GET", "/readyz").send().status == 200);
        gateway
    }

    pub fn spawn(command: &mut Command) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        let process = Running::spawn(command.stderr(stderr.reopen().unwrap()));
        let address = wait_for("the gateway's address", || {
            let said = fs::read_to_string(&stderr).ok()?;
            said.split_once("listening on http://")?.1.split_once("/mcp")?.0.parse().ok()
        });
        Self { address, process, stderr }
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        Request::new(self.address, method, path).with("authorization", format!("Bearer {TOKEN}"))
    }

    pub fn client(&self, era: Era) -> Client {
        Client::connect(self.address, "/mcp", era)
    }

    /// While these are open, further connections are served by other threads than the actors'.
    pub fn crowd(&self) -> [TcpStream; 8] {
        std::array::from_fn(|_| TcpStream::connect(self.address).unwrap())
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    #[track_caller]
    pub fn wait_to_say(&self, words: &str) {
        wait_until(&format!("`{words}` on stderr"), || self.stderr().contains(words));
    }

    pub fn terminate(&self) {
        process::signal(self.process.0.id(), Signal::TERM);
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The gateway's stderr:\n{}", self.stderr());
        }
    }
}
