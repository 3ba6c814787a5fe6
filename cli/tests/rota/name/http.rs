//! Consul's HTTP API, at real servers. `interop` has the tests with stock clients.

mod access;
mod checks;
mod failover;
mod reads;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use serde_json::Value;

use crate::name::group::Group;
use crate::process::until;

const FLAG: &str = "--http 127.0.0.1:0";

#[derive(Clone)]
pub(crate) struct Api {
    address: SocketAddr,
    headers: String,
}

/// A request that has been sent.
struct Pending(TcpStream);

#[derive(Debug)]
pub(crate) struct Reply {
    status: u16,
    head: String,
    body: String,
}

/// A group whose members all answer.
fn start<const N: usize>(flags: &str) -> (Group, [Api; N]) {
    let mut group = Group::start(N, &format!("{FLAG} {flags}"));
    let apis: [_; N] = std::array::from_fn(|index| Api::of(&mut group, index));
    until(|| apis.iter().all(|it| it.send("GET kv/?keys&stale", "").status < 500));
    (group, apis)
}

impl Api {
    /// That of a member which has just started.
    pub(crate) fn of(group: &mut Group, index: usize) -> Self {
        let line = group.members[index].process.as_mut().unwrap().line();
        let address = line.strip_prefix("http on ").unwrap().parse().unwrap();
        Self { address, headers: format!("Host: {address}\r\n") }
    }

    fn with(&self, header: &str) -> Self {
        Self { headers: format!("{}{header}\r\n", self.headers), ..*self }
    }

    /// `line` is a method and a path.
    fn begin(&self, line: &str, body: &str) -> Pending {
        let (line, length) = (line.replacen(' ', " /v1/", 1), body.len());
        self.begin_raw(&format!(
            "{line} HTTP/1.1\r\n{}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}",
            self.headers
        ))
    }

    fn begin_raw(&self, request: &str) -> Pending {
        let mut socket = TcpStream::connect(self.address).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        Pending(socket)
    }

    fn send(&self, line: &str, body: &str) -> Reply {
        self.begin(line, body).reply()
    }

    fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET {path}"), "")
    }

    #[track_caller]
    pub(crate) fn put(&self, path: &str, body: &str) -> Reply {
        let reply = self.send(&format!("PUT {path}"), body);
        assert_eq!(reply.status, 200, "{path}: {reply:?}");
        reply
    }

    /// A blocking query for the change after the present answer.
    #[track_caller]
    fn watch(&self, path: &str) -> (u64, Pending) {
        let index = self.get(path).index();
        let pending = self.begin(&format!("GET {path}&index={index}"), "");
        assert!(pending.is_held());
        (index, pending)
    }
}

impl Pending {
    fn is_held(&self) -> bool {
        self.0.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
        self.0.peek(&mut [0]).is_err()
    }

    fn reply(mut self) -> Reply {
        let mut bytes = Vec::new();
        self.0.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        // A server that refuses a request early resets the connection after its reply.
        let outcome = self.0.read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("{outcome:?}"));
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }
}

impl Reply {
    #[track_caller]
    fn header(&self, name: &str) -> &str {
        let found = self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        found.unwrap_or_else(|| panic!("no {name} in {self:?}"))
    }

    #[track_caller]
    fn index(&self) -> u64 {
        self.header("X-Consul-Index").parse().unwrap()
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }
}
