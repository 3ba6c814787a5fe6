//! The machines on which the servers run: turmoil's network, and a clock and a disk for each.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use name_server::ServerAddress;
use protocol_core::Now;
use protocol_net::endpoint::BoxFuture;
use protocol_net::simulation::{Incoming, Stream, Work, World};
use tokio::runtime::{Handle, Id};
use tokio::sync::mpsc;
use tokio::time::sleep;
use turmoil::net::{TcpListener, TcpStream};

pub(crate) const SERVERS: usize = 5;
const PORT: u16 = 7353;

/// The wall time at the start, in 2027.
const EPOCH: Duration = Duration::from_hours(500_000);

pub(crate) static MACHINES: Machines = Machines(Mutex::new(State {
    elapsed: Duration::ZERO,
    running: Vec::new(),
    all: [Machine { clock_step: 0, disk_delay: Duration::ZERO, disk_hangs_until: Duration::ZERO };
        SERVERS],
    counts: BTreeMap::new(),
}));

#[derive(Debug)]
pub(crate) struct Machines(Mutex<State>);

#[derive(Debug)]
pub(crate) struct State {
    /// The virtual time as of the last step, for code that runs outside any host.
    pub(crate) elapsed: Duration,
    /// The runtime of each run of a server, and its machine.
    running: Vec<(Id, usize)>,
    pub(crate) all: [Machine; SERVERS],
    /// How often each thing has happened.
    pub(crate) counts: BTreeMap<&'static str, u64>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Machine {
    /// How many seconds its wall clock is ahead.
    pub(crate) clock_step: i64,
    pub(crate) disk_delay: Duration,
    pub(crate) disk_hangs_until: Duration,
}

impl Machines {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.0)
    }

    /// Notes that the current runtime runs on `machine`.
    pub(crate) fn enter(&self, machine: usize) {
        self.state().running.push((Handle::current().id(), machine));
    }

    /// `None` for a client.
    fn current(&self) -> Option<(usize, Machine)> {
        let (runtime, state) = (Handle::try_current().ok()?.id(), self.state());
        state
            .running
            .iter()
            .rfind(|it| it.0 == runtime)
            .map(|&(_, index)| (index, state.all[index]))
    }
}

impl World for Machines {
    fn now(&self) -> Now {
        let elapsed = elapsed();
        let (index, step) =
            self.current().map_or((SERVERS, 0), |(index, it)| (index, it.clock_step));
        let (wall, step_size) = (EPOCH + elapsed, Duration::from_secs(step.unsigned_abs()));
        Now {
            wall: if step < 0 { wall.saturating_sub(step_size) } else { wall + step_size },
            // No two machines were started at the same time.
            monotonic: elapsed + Duration::from_secs(1000) * (index as u32 * 3 % 7 + 1),
        }
    }

    fn connect(&self, to: &ServerAddress) -> BoxFuture<'static, io::Result<Box<dyn Stream>>> {
        let to = to.to_string().parse::<SocketAddr>().map_err(io::Error::other);
        Box::pin(async { Ok(Box::new(TcpStream::connect(to?).await?) as Box<dyn Stream>) })
    }

    fn listen(&self, at: &ServerAddress) -> BoxFuture<'static, io::Result<(Incoming, SocketAddr)>> {
        let port = at.port();
        Box::pin(async move {
            let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await?;
            let (local, (accepted, incoming)) = (listener.local_addr()?, mpsc::channel(64));
            tokio::spawn(async move {
                while let Ok((stream, _)) = tokio::select! {
                    biased;
                    () = accepted.closed() => return,
                    outcome = listener.accept() => outcome,
                } {
                    let _ = accepted.send(Box::new(stream) as Box<dyn Stream>).await;
                }
            });
            Ok((incoming, local))
        })
    }

    fn delay(&self, work: Work) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let machine = || MACHINES.current().map(|(_, it)| it).filter(|_| work == Work::Disk);
            sleep(machine().map_or(Duration::from_millis(3), |it| it.disk_delay)).await;
            while machine().is_some_and(|it| elapsed() < it.disk_hangs_until) {
                sleep(Duration::from_millis(20)).await;
            }
        })
    }
}

pub(crate) fn elapsed() -> Duration {
    turmoil::sim_elapsed().unwrap_or_else(|| MACHINES.state().elapsed)
}

pub(crate) fn count(what: &'static str) {
    *MACHINES.state().counts.entry(what).or_default() += 1;
}

/// The clients' hosts come after the servers'.
pub(crate) fn ip(host: usize) -> IpAddr {
    Ipv4Addr::new(192, 0, 2, host as u8 + 1).into()
}

pub(crate) fn address(server: usize) -> ServerAddress {
    SocketAddr::new(ip(server), PORT).into()
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
