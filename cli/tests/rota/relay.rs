//! A fixed address in front of a server, whose connections a test can cut.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{io, thread};

pub(crate) struct Relay {
    pub(crate) address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    target: Option<SocketAddr>,
    /// A connection is dropped if its hello ends with one of these.
    barred: Vec<Vec<u8>>,
    /// The bytes a second that each new connection carries in each direction.
    rate: Option<u32>,
    hellos: Vec<Vec<u8>>,
    /// Weak, so that one that has ended is closed.
    connections: Vec<Weak<TcpStream>>,
}

impl Relay {
    pub(crate) fn new() -> Self {
        Self::at("127.0.0.1")
    }

    pub(crate) fn at(host: &str) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::clone(&relay.state);
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                // The dialer sees a failure as a dropped connection.
                thread::spawn(move || carry(near, &state));
            }
        });
        relay
    }

    /// Cuts every connection, and leads new ones to `target`.
    pub(crate) fn lead_to(&self, target: Option<SocketAddr>) {
        self.cut(|state| state.target = target);
    }

    /// Cuts every connection, and drops new ones whose hello is from one of `callers`.
    pub(crate) fn bar(&self, callers: &[SocketAddr]) {
        self.cut(|state| state.barred = callers.iter().map(|it| it.to_string().into()).collect());
    }

    /// Cuts every connection, and bars the clients that have called so far. Servers get through.
    pub(crate) fn bar_known_clients(&self) {
        let is_client = |hello: &Vec<u8>| !String::from_utf8_lossy(hello).contains("127.0");
        self.cut(|state| state.barred.extend(state.hellos.drain(..).filter(is_client)));
    }

    pub(crate) fn limit_to(&self, bytes_per_second: u32) {
        self.cut(|state| state.rate = Some(bytes_per_second));
    }

    fn cut(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock().unwrap();
        change(&mut state);
        for connection in state.connections.drain(..).filter_map(|connection| connection.upgrade())
        {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }
}

fn carry(near: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut hello = [0; 256];
    let length = near.peek(&mut hello)?;
    state.lock().unwrap().join(near, &hello[..length])
}

fn copy(mut from: &TcpStream, mut to: &TcpStream, rate: Option<u32>) -> io::Result<()> {
    let mut buffer = [0; 8192];
    while let length @ 1.. = from.read(&mut buffer)? {
        thread::sleep(
            rate.map_or(Duration::ZERO, |rate| Duration::from_secs(length as u64) / rate),
        );
        to.write_all(&buffer[..length])?;
    }
    Ok(())
}

impl State {
    fn join(&mut self, near: TcpStream, hello: &[u8]) -> io::Result<()> {
        if self.barred.iter().any(|ending| hello.ends_with(ending)) {
            return Ok(());
        }
        self.hellos.push(hello.to_vec());
        let far = TcpStream::connect(self.target.ok_or(io::ErrorKind::NotConnected)?)?;
        let (near, far) = (Arc::new(near), Arc::new(far));
        for (from, to) in [(&near, &far), (&far, &near)] {
            to.set_nodelay(true)?;
            let (from, to, rate) = (Arc::clone(from), Arc::clone(to), self.rate);
            thread::spawn(move || (copy(&from, &to, rate), to.shutdown(Shutdown::Both)));
        }
        self.connections.push(Arc::downgrade(&near));
        Ok(())
    }
}
