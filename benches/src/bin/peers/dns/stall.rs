//! The longest wait for an answer while a server loads a new version of its zone, in which each of a
//! million records has changed.

use std::net::{SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use name_server::IfExists;

use super::{check, fill_gateway, import, start_knot, write_zone};
use crate::case::{Case, Failure, Unit};
use crate::gateway::output;
use crate::server::Program;

const KNOTC: Program = ("knotc", "knot");

/// A query for the address of `host-7.example.org`.
const QUERY: &[u8] = b"\0\0\0\0\0\x01\0\0\0\0\0\0\x06host-7\x07example\x03org\0\0\x01\0\x01";

/// Asking goes on for this long after a load, while the old version is freed and the new one stored.
const AFTERMATH: Duration = Duration::from_secs(4);

pub(crate) fn stall() -> Result<Vec<Case>, Failure> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    write_zone(folder, 0)?;
    let ((_knot, address), gateway) = (start_knot(folder)?, fill_gateway(folder)?);
    let run = |server, version, load: &dyn Fn() -> Result<(), Failure>| {
        write_zone(folder, version)?;
        let longest = longest_wait(server, load)?;
        check(server, folder, version)?;
        Ok([longest.as_secs_f64() * 1e3])
    };
    let reload = || output(KNOTC, "-c knot.conf -b zone-reload example.org", folder).map(drop);
    let (mut ours, mut theirs) = (1.., 1..);
    let cases = Case::measure_several(
        [("gateways/dns-stall-vs-knot", Unit::Cost("ms"))],
        || {
            run(gateway.dns, ours.next().unwrap_or(0), &|| {
                import(&gateway, folder, IfExists::Replace)
            })
        },
        || run(address, theirs.next().unwrap_or(0), &reload),
    );
    Ok(cases?.into())
}

/// Asks one question at a time, a millisecond apart, during `load`.
fn longest_wait(
    server: SocketAddr,
    load: &dyn Fn() -> Result<(), Failure>,
) -> Result<Duration, Failure> {
    let (socket, is_done) = (UdpSocket::bind("127.0.0.1:0")?, AtomicBool::new(false));
    socket.connect(server)?;
    socket.set_read_timeout(Some(Duration::from_mins(1)))?;
    let ask = || {
        let (mut longest, mut answer) = (Duration::ZERO, [0; 512]);
        while !is_done.load(Relaxed) {
            let start = Instant::now();
            socket.send(QUERY)?;
            socket.recv(&mut answer)?;
            longest = longest.max(start.elapsed());
            // The response code, and the number of answers.
            if (answer[3] & 15, answer[7]) != (0, 1) {
                return Err(Failure::WrongAnswer("host-7 has no address".into()));
            }
            sleep(Duration::from_millis(1));
        }
        Ok(longest)
    };
    scope(|scope| {
        let asking = scope.spawn(ask);
        let loaded = load().inspect(|()| sleep(AFTERMATH));
        is_done.store(true, Relaxed);
        loaded.and(asking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
