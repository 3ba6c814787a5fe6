//! Name servers against etcd: the same work, by the same code, on either.

mod etcd;
mod rota;
mod scale;

use std::ops::Range;
use std::time::{Duration, Instant};

use tokio::runtime::Builder;
use tokio::task::{JoinSet, LocalSet};

use self::rota::Rota;
pub(crate) use self::rota::{ROLES, serve_with};
pub(crate) use self::scale::scale;
use crate::case::{Case, Failure, Unit};
use crate::etcd::Etcd;
use crate::workers::Process;

pub(crate) const IN_FLIGHT: usize = 64;
const BINDS: usize = 20_000;
const READS: usize = 100_000;

/// A cluster of server processes that maps names to addresses.
pub(crate) trait Registry: Sized {
    type Client: Client;

    fn start(size: usize) -> Result<Self, Failure>;

    /// Each way to connect to the cluster, as the clients that share the work. The fastest counts.
    async fn client_sets(&self) -> Result<Vec<Vec<Self::Client>>, Failure>;

    /// Kills the leader, and returns once a write has succeeded.
    async fn fail_over(&mut self, number: usize) -> Result<(), Failure>;

    /// Kills the one server, starts it again, and gives a client of it.
    async fn restart(&mut self) -> Result<Self::Client, Failure>;

    fn process(&self) -> &Process;
}

pub(crate) trait Client: Clone + 'static {
    /// Binds the names with these numbers, in one request.
    async fn bind(&mut self, numbers: Range<usize>) -> Result<(), Failure>;

    /// Whether the entry has its address. No cache is asked.
    async fn holds(&mut self, number: usize, read: Read) -> Result<bool, Failure>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Read {
    /// Any member answers by itself.
    Stale,
    /// It shows every acknowledged write.
    Current,
}

pub(crate) fn name(number: usize) -> String {
    format!("/svc/node-{number:07}")
}

pub(crate) fn address(number: usize) -> String {
    format!("10.{}.{}.{}:5432", number >> 16, (number >> 8) & 255, number & 255)
}

pub(crate) fn speed() -> Result<Vec<Case>, Failure> {
    let cases = [
        ("names/bind-vs-etcd", Unit::Rate("writes/s")),
        ("names/read-vs-etcd", Unit::Rate("reads/s")),
        ("names/current-read-vs-etcd", Unit::Rate("reads/s")),
    ];
    Ok(Case::measure_several(cases, || run(rates::<Rota>()), || run(rates::<Etcd>()))?.into())
}

pub(crate) fn failover() -> Result<Vec<Case>, Failure> {
    let cases = [("names/failover-vs-etcd", Unit::Cost("ms"))];
    Ok(Case::measure_several(cases, || run(outage::<Rota>()), || run(outage::<Etcd>()))?.into())
}

pub(crate) fn restart() -> Result<Vec<Case>, Failure> {
    let mut cases = Vec::new();
    for (count, time, memory) in [
        (100_000, "names/restart-100k-vs-etcd", "names/memory-100k-vs-etcd"),
        (1_000_000, "names/restart-1m-vs-etcd", "names/memory-1m-vs-etcd"),
    ] {
        let (mut ours, mut theirs) = (run(filled::<Rota>(count))?, run(filled::<Etcd>(count))?);
        cases.extend(Case::measure_several(
            [(time, Unit::Cost("ms")), (memory, Unit::Cost("MB"))],
            || run(restarted(&mut ours, count)),
            || run(restarted(&mut theirs, count)),
        )?);
    }
    Ok(cases)
}

async fn rates<R: Registry>() -> Result<[f64; 3], Failure> {
    let (registry, mut best) = (R::start(3)?, [0.0_f64; 3]);
    for (set, clients) in registry.client_sets().await?.iter().enumerate() {
        let first = set * BINDS;
        let bind = async move |client: &mut R::Client, turn| {
            client.bind(first + turn..first + turn + 1).await
        };
        best[0] = best[0].max(rate(clients, BINDS, bind).await?);
        // Let the followers catch up.
        tokio::time::sleep(Duration::from_millis(300)).await;
        for (best, kind) in best[1..].iter_mut().zip([Read::Stale, Read::Current]) {
            // The stride is prime, so that every entry is read, in no order.
            let read = async move |client: &mut R::Client, turn| {
                check(client, first + turn * 7919 % BINDS, kind).await
            };
            *best = best.max(rate(clients, READS, read).await?);
        }
    }
    Ok(best)
}

async fn outage<R: Registry>() -> Result<[f64; 1], Failure> {
    let mut registry = R::start(3)?;
    let bind = async |client: &mut R::Client, turn| client.bind(turn..turn + 1).await;
    rate(&registry.client_sets().await?[0], 1000, bind).await?;
    let start = Instant::now();
    registry.fail_over(1000).await?;
    Ok([start.elapsed().as_secs_f64() * 1e3])
}

async fn filled<R: Registry>(count: usize) -> Result<R, Failure> {
    let registry = R::start(1)?;
    let bind = async |client: &mut R::Client, turn| client.bind(turn * 100..(turn + 1) * 100).await;
    rate(&registry.client_sets().await?[0], count / 100, bind).await?;
    Ok(registry)
}

async fn restarted(registry: &mut impl Registry, count: usize) -> Result<[f64; 2], Failure> {
    let start = Instant::now();
    let mut client = registry.restart().await?;
    check(&mut client, count - 1, Read::Stale).await?;
    let time = start.elapsed();
    for number in (0..count).step_by(count / 1000) {
        check(&mut client, number, Read::Stale).await?;
    }
    Ok([time.as_secs_f64() * 1e3, registry.process().resident_bytes()? / 1e6])
}

async fn check(client: &mut impl Client, number: usize, read: Read) -> Result<(), Failure> {
    let wrong = || Failure::WrongAnswer(format!("{} lacks its address", name(number)));
    client.holds(number, read).await?.then_some(()).ok_or_else(wrong)
}

pub(crate) async fn rate<C: Clone + 'static>(
    clients: &[C],
    turns: usize,
    work: impl AsyncFn(&mut C, usize) -> Result<(), Failure> + Copy + 'static,
) -> Result<f64, Failure> {
    let (start, mut workers) = (Instant::now(), JoinSet::new());
    for (first, mut client) in (0..IN_FLIGHT).zip(clients.iter().cloned().cycle()) {
        workers.spawn_local(async move {
            for turn in (first..turns).step_by(IN_FLIGHT) {
                work(&mut client, turn).await?;
            }
            Ok(())
        });
    }
    workers.join_all().await.into_iter().collect::<Result<(), Failure>>()?;
    Ok(turns as f64 / start.elapsed().as_secs_f64())
}

pub(crate) fn run<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, work)
}
