//! A link with a delay: a relay on loopback that holds back what passes through it.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// In each direction. A sleep overshoots it by about 0.1 ms.
const DELAY: Duration = Duration::from_millis(1);

/// Returns the address that leads to `server`, for as long as this process runs.
pub(crate) fn delayed(server: SocketAddr) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            // The client sees a failure as a closed connection.
            let _ = TcpStream::connect(server).and_then(|server| {
                relay(client.try_clone()?, server.try_clone()?)?;
                relay(server, client)
            });
        }
    });
    Ok(address)
}

fn relay(mut from: TcpStream, mut to: TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, packets) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && sender.send((Instant::now() + DELAY, buffer[..length].to_vec())).is_ok()
        {}
    });
    thread::spawn(move || {
        for (due, packet) in packets {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&packet)?;
        }
        to.shutdown(Shutdown::Both)
    });
    Ok(())
}
