//! A web server on loopback, which is also an HTTP proxy that goes nowhere.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

/// Returns its port. A page quotes the first line of its request, any `CONNECT` before it, and a proxy's login.
pub fn serve(address: (&str, u16)) -> u16 {
    let listener = TcpListener::bind(address).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| drop(thread::spawn(|| answer(stream))))
    });
    port
}

fn answer(mut stream: TcpStream) -> Option<()> {
    let mut lines = BufReader::new(stream.try_clone().ok()?).lines().map_while(Result::ok);
    let mut page = Vec::new();
    loop {
        let first = lines.next()?;
        page.push(first.trim_end_matches(" HTTP/1.1").to_owned());
        let headers = lines.by_ref().take_while(|line| !line.is_empty());
        page.extend(headers.filter_map(|line| Some(line.split_once("ation: Basic ")?.1.to_owned())));
        if !first.starts_with("CONNECT") {
            let page = page.join(" ");
            return write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{page}", page.len()).ok();
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
    }
}
