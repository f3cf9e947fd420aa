//! A plain HTTP/1.1 client, which sends exactly what it is told to and reads only when asked.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use crate::support::TIMEOUT;

#[derive(Clone)]
pub struct Request {
    address: SocketAddr,
    line: String,
    headers: Vec<(String, String)>,
    body: String,
}

pub struct Response {
    pub status: u16,
    headers: Vec<(String, String)>,
    stream: BufReader<TcpStream>,
    /// What has been read of an event stream, and not yet taken.
    unread: Vec<u8>,
    pub last_event_id: Option<String>,
}

impl Request {
    pub fn new(address: SocketAddr, method: &str, path: &str) -> Self {
        Self { address, line: format!("{method} {path} HTTP/1.1"), headers: Vec::new(), body: String::new() }
            .with("host", address)
            .with("accept", "application/json, text/event-stream")
    }

    pub fn with(self, name: &str, value: impl ToString) -> Self {
        let mut request = self.without(name);
        request.headers.push((name.into(), value.to_string()));
        request
    }

    pub fn without(mut self, name: &str) -> Self {
        self.headers.retain(|(other, _)| other != name);
        self
    }

    pub fn body(self, body: impl ToString) -> Self {
        let body = body.to_string();
        let length = body.len();
        Self { body, ..self.with("content-type", "application/json").with("content-length", length) }
    }

    /// Sends the request, and reads nothing.
    pub fn begin(&self) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).expect("the gateway listens");
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        stream
            .write_all(format!("{}\r\n{headers}\r\n{}", self.line, self.body).as_bytes())
            .expect("the gateway reads");
        stream
    }

    pub fn send(&self) -> Response {
        Response::read(self.begin())
    }
}

impl Response {
    pub fn read(stream: TcpStream) -> Self {
        let mut stream = BufReader::new(stream);
        let mut lines =
            stream.by_ref().lines().map(|line| line.expect("a response")).take_while(|line| !line.is_empty());
        let status = lines.next().expect("a status line").split(' ').nth(1).unwrap().parse().unwrap();
        let header =
            |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
        let headers = lines.filter_map(header).collect();
        Self { status, headers, stream, unread: Vec::new(), last_event_id: None }
    }

    /// Returns when the other side has noticed.
    pub fn break_off(mut self) {
        self.stream.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
        let _ = io::copy(&mut self.stream, &mut io::sink());
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    pub fn text(mut self) -> String {
        let length = self.header("content-length").map_or(0, |length| length.parse().unwrap());
        io::read_to_string(self.stream.by_ref().take(length)).unwrap()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        assert_eq!(self.header("content-type"), Some("application/json"), "status {}", self.status);
        self.text().parse().expect("the body is JSON")
    }

    /// The next message of an event stream. `None` at its end.
    #[track_caller]
    pub fn event(&mut self) -> Option<Value> {
        assert_eq!(self.header("content-type"), Some("text/event-stream"), "status {}", self.status);
        loop {
            while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                if let Some(id) = line.strip_prefix(b"id: ") {
                    self.last_event_id = Some(String::from_utf8_lossy(id).trim().into());
                }
                if let Some(data) = line.strip_prefix(b"data: ") {
                    return Some(serde_json::from_slice(data).expect("the data is JSON"));
                }
            }
            let mut size = String::new();
            self.stream.read_line(&mut size).expect("an event");
            let mut chunk =
                vec![0; usize::from_str_radix(size.trim(), 16).expect("the stream ends in order") + 2];
            self.stream.read_exact(&mut chunk).unwrap();
            if chunk.len() == 2 {
                return None;
            }
            self.unread.extend(&chunk[..chunk.len() - 2]);
        }
    }

    /// Skips to the next event with this method, and gives its parameters.
    #[track_caller]
    pub fn notification(&mut self, method: &str) -> Value {
        loop {
            let mut event = self.event().unwrap_or_else(|| panic!("the stream ended before {method}"));
            if event["method"] == method {
                return event["params"].take();
            }
        }
    }

    /// Every message, in either form of response.
    #[track_caller]
    pub fn messages(mut self) -> Vec<Value> {
        if self.header("content-type") != Some("text/event-stream") {
            return vec![self.json()];
        }
        std::iter::from_fn(|| self.event()).collect()
    }

    /// Checks the status, and that the body is a JSON-RPC error which mentions `words`. Gives its code.
    #[track_caller]
    pub fn refused(self, status: u16, words: &str) -> i64 {
        let (actual, body) = (self.status, self.json());
        assert_eq!(actual, status, "{body}");
        assert!(body["error"]["message"].as_str().is_some_and(|message| message.contains(words)), "{body}");
        body["error"]["code"].as_i64().unwrap()
    }
}
