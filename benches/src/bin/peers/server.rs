//! A peer's server on loopback.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::case::Failure;
use crate::workers::Process;

/// A program's name, and the package that provides it. That is Debian's, unless it says otherwise.
pub(crate) type Program = (&'static str, &'static str);

pub(crate) struct Server {
    pub(crate) url: String,
    pub(crate) process: Process,
}

/// `count` different loopback addresses that are not in use.
pub(crate) fn free_addresses(count: usize) -> Result<Vec<SocketAddr>, Failure> {
    let listeners: Result<Vec<_>, _> =
        (0..count).map(|_| TcpListener::bind("127.0.0.1:0")).collect();
    Ok(listeners?.iter().map(TcpListener::local_addr).collect::<Result<_, _>>()?)
}

impl Server {
    /// Starts the program, and waits until it listens on `address`.
    pub(crate) fn start(
        (program, package): Program,
        arguments: &[&str],
        scheme: &str,
        address: SocketAddr,
    ) -> Result<Self, Failure> {
        let spawned = Command::new(program)
            .args(arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let process = spawned.map(Process).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Failure::Missing { program, package },
            _ => error.into(),
        })?;
        for _ in 0..6000 {
            if TcpStream::connect(address).is_ok() {
                return Ok(Self { url: format!("{scheme}://{address}"), process });
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(Failure::other(format!("{program} did not start listening")))
    }

    pub(crate) fn urls(servers: &[Self]) -> String {
        servers.iter().map(|server| server.url.as_str()).collect::<Vec<_>>().join(",")
    }
}
