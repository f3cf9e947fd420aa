//! A name server, over TCP, that knows the allowed names alone. No other question leaves the machine.

use std::net::IpAddr;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::hosts::Hosts;
use crate::util::offload::off_thread;

const HEADER_BYTES: usize = 12;
const A: u16 = 1;
const AAAA: u16 = 28;
const MOST_ANSWERS: usize = 32;

const NO_ERROR: u8 = 0;
const SERVER_FAILURE: u8 = 2;
const NO_SUCH_NAME: u8 = 3;

pub(super) async fn serve(mut stream: TcpStream, hosts: Arc<Hosts>) -> Option<()> {
    loop {
        let mut message = vec![0; stream.read_u16().await.ok()?.into()];
        stream.read_exact(&mut message).await.ok()?;
        let question = Question::read(&message)?;
        let reply = match hosts.admit(&question.name, None) {
            Some(name) => {
                let hosts = hosts.clone();
                match off_thread(move || hosts.resolve(&name)).await {
                    Ok(addresses) => question.reply(NO_ERROR, &addresses),
                    Err(_) => question.reply(SERVER_FAILURE, &[]),
                }
            }
            None => question.reply(NO_SUCH_NAME, &[]),
        };
        stream.write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat()).await.ok()?;
    }
}

/// The first question of a message (RFC 1035, section 4.1).
struct Question<'a> {
    id: &'a [u8],
    /// As it came.
    section: &'a [u8],
    name: String,
    kind: u16,
}

impl<'a> Question<'a> {
    fn read(message: &'a [u8]) -> Option<Self> {
        let (header, body) = message.split_at_checked(HEADER_BYTES)?;
        let (mut labels, mut at) = (Vec::new(), 0);
        while let length @ 1.. = usize::from(*body.get(at)?) {
            labels.push(str::from_utf8(body.get(at + 1..at + 1 + length)?).ok()?);
            at = Some(at + 1 + length).filter(|&end| length < 64 && end < 255)?;
        }
        let section = body.get(..at + 5)?;
        let kind = u16::from_be_bytes([section[at + 1], section[at + 2]]);
        Some(Self { id: &header[..2], section, name: labels.join("."), kind })
    }

    fn reply(&self, code: u8, addresses: &[IpAddr]) -> Vec<u8> {
        let data = addresses.iter().filter_map(|address| match (self.kind, address) {
            (A, IpAddr::V4(address)) => Some(address.octets().to_vec()),
            (AAAA, IpAddr::V6(address)) => Some(address.octets().to_vec()),
            _ => None,
        });
        let data: Vec<_> = data.take(MOST_ANSWERS).collect();
        // A response, with recursion wanted and available; one question, and the answers.
        let header = [0x81, 0x80 | code, 0, 1, 0, data.len() as u8, 0, 0, 0, 0];
        let mut reply = [self.id, &header, self.section].concat();
        for data in data {
            // The question's name, its type, the class IN, and 30 seconds to live.
            reply.extend([
                0xc0,
                HEADER_BYTES as u8,
                0,
                self.kind as u8,
                0,
                1,
                0,
                0,
                0,
                30,
                0,
                data.len() as u8,
            ]);
            reply.extend(data);
        }
        reply
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x04test\x00\x00\x01\x00\x01";

    #[test]
    fn a_reply_has_the_addresses_of_the_type_that_was_asked_for() {
        let question = Question::read(QUERY).unwrap();
        assert_eq!(question.name, "a.test");
        let reply = question.reply(NO_ERROR, &["2001:db8::1".parse().unwrap(), "192.0.2.7".parse().unwrap()]);
        let expected = b"\x12\x34\x81\x80\x00\x01\x00\x01\x00\x00\x00\x00\x01a\x04test\x00\x00\x01\x00\x01\
                         \xc0\x0c\x00\x01\x00\x01\x00\x00\x00\x1e\x00\x04\xc0\x00\x02\x07";
        assert_eq!(reply, expected);
    }

    #[test]
    fn a_question_that_is_cut_short_or_points_elsewhere_is_not_read() {
        assert!((0..QUERY.len()).all(|end| Question::read(&QUERY[..end]).is_none()));
        assert!(
            Question::read(&[&QUERY[..HEADER_BYTES], b"\xc0\x0c", &[b'a'; 200], &[0; 5]].concat()).is_none()
        );
    }
}
