//! The one line that goes each way before a client's own messages do.

use std::ffi::OsString;
use std::time::Duration;
use std::{env, io};

use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::gateway::admin::socket::{receive, send};
use crate::sys::socket::Stream;

/// How long either side waits for the other's line.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) const MAX_LINE_BYTES: u64 = 16 << 20;

/// All that the daemon needs to load a client's config as the client would. It is full of secrets, and so has
/// no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hello {
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub directory: OsString,
}

impl Hello {
    pub fn of_this_process() -> io::Result<Self> {
        let (arguments, environment) = (env::args_os().collect(), env::vars_os().collect());
        Ok(Self { arguments, environment, directory: env::current_dir()?.into() })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Opening {
    /// Answered with a [`Verdict`].
    Attach(Hello),
    /// From a daemon of another build. Answered with the number of clients.
    Superseded,
    /// From a client whose daemon is silent. Answered in the same way.
    Ping,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Welcome { remarks: Vec<String> },
    Refused { reason: String },
}

/// Returns the daemon's remarks, or `None` if it hung up.
pub(crate) async fn greet(stream: &mut Stream, hello: &Hello) -> io::Result<Option<Vec<String>>> {
    let exchange = async {
        send(stream, &Opening::Attach(hello.clone())).await?;
        receive(stream, MAX_LINE_BYTES).await
    };
    match timeout(TIMEOUT, exchange).await {
        Ok(Ok(Verdict::Welcome { remarks })) => Ok(Some(remarks)),
        Ok(Ok(Verdict::Refused { reason })) => Err(io::Error::other(reason)),
        Ok(Err(_)) => Ok(None),
        Err(_) => Err(io::Error::new(io::ErrorKind::TimedOut, "it does not answer")),
    }
}
