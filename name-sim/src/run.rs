//! One seed: servers and clients under faults, then a healthy network, and the checks.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use name_server::{Server, ServerConfig, naming_core};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::Notify;
use tokio::time::sleep;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::clients::{self, Journal};
use crate::faults::Faults;
use crate::history::find_violation;
use crate::world::{MACHINES, SERVERS, address, count, elapsed, ip};

pub(crate) const WORKERS: usize = 4;

/// The servers, the workers, the client with leases, and the administrator.
pub(crate) const HOSTS: usize = SERVERS + WORKERS + 2;
pub(crate) const FAULTS_END: Duration = Duration::from_secs(10);
pub(crate) const LATENCY: Duration = Duration::from_millis(4);

/// The key of a hash of the whole history, by which two runs can be compared.
pub(crate) const DIGEST: &str = "as the digest of the history";

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("the history of /key-{0} is not linearizable")]
    NotLinearizable(usize),
    #[error("the lease of {0} ended after {1:?}")]
    ShortLease(String, Duration),
    #[error("two members have different entries at one revision")]
    Diverged,
    #[error("the faults have ended, but {0}")]
    NoRecovery(&'static str),
    #[error("a client got an error that it never should: {0}")]
    Client(#[from] name_server::Error),
    #[error(transparent)]
    Name(#[from] naming_core::Error),
}

/// Returns how often each thing has happened.
pub(crate) fn run(
    seed: u64,
    is_stale: bool,
    is_traced: bool,
) -> turmoil::Result<BTreeMap<&'static str, u64>> {
    // Real syncs only cost time here, so memory is the better disk.
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
    if is_traced {
        let filter = Targets::new()
            .with_target("name_server", LevelFilter::INFO)
            .with_target("turmoil", LevelFilter::INFO);
        let layer = tracing_subscriber::fmt::layer().without_time().with_writer(std::io::stderr);
        tracing_subscriber::registry().with(layer).with(filter).init();
    }
    mad_turmoil::rand::set_rng(StdRng::seed_from_u64(seed));
    protocol_net::simulation::install(&MACHINES);
    // A task that panics would otherwise only look like a slow one.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1);
    }));
    // This thread has drawn its keys for hash tables already, and a new one draws them from the seed.
    let path = folder.path().to_owned();
    let simulate =
        move || simulate(seed, &path, is_stale, is_traced).map_err(|error| error.to_string());
    std::thread::spawn(simulate).join().map_err(|_| "it has panicked")??;
    count("seeds passed");
    Ok(MACHINES.state().counts.clone())
}

fn simulate(seed: u64, folder: &Path, is_stale: bool, is_traced: bool) -> turmoil::Result {
    let rng = &mut StdRng::seed_from_u64(!seed);
    let mut sim = turmoil::Builder::new()
        .rng_seed(seed)
        .enable_random_order()
        .tick_duration(LATENCY)
        .min_message_latency(Duration::ZERO)
        .max_message_latency(3 * LATENCY)
        .simulation_duration(Duration::from_mins(15))
        .tcp_capacity(4096)
        .build();
    let journal = Rc::new(Journal::new(WORKERS + 1, is_traced));
    let mut faults = Faults::new(StdRng::from_rng(rng), Rc::clone(&journal));
    let (founders, history) = (if rng.random_ratio(1, 4) { 5 } else { 3 }, rng.random_range(3..60));
    for server in 0..SERVERS {
        MACHINES.state().all[server].disk_delay = Duration::from_millis(rng.random_range(0..12));
        let mut config = ServerConfig::default();
        config.listen = SocketAddr::from((Ipv4Addr::UNSPECIFIED, address(server).port())).into();
        (config.advertise, config.insecure, config.history) =
            (Some(address(server)), true, history);
        config.group =
            (0..if server < founders { founders } else { SERVERS }).map(address).collect();
        config.data = folder.join(server.to_string());
        let (stop, journal) = (Rc::clone(&faults.stops[server]), Rc::clone(&journal));
        sim.host(ip(server), move || {
            serve(server, config.clone(), Rc::clone(&stop), Rc::clone(&journal))
        });
    }
    for worker in 0..WORKERS {
        let work =
            clients::work(worker as u32 + 1, StdRng::from_rng(rng), is_stale, Rc::clone(&journal));
        sim.client(ip(SERVERS + worker), async { Ok(work.await?) });
    }
    let lease = clients::lease(Rc::clone(&journal));
    sim.client(ip(HOSTS - 2), async { Ok(lease.await?) });
    let administer = clients::administer(StdRng::from_rng(rng), rng.random(), Rc::clone(&journal));
    sim.client(ip(HOSTS - 1), async { Ok(administer.await?) });

    while !sim.step()? {
        MACHINES.state().elapsed = sim.elapsed();
        faults.update(&mut sim);
    }
    check(&journal)
}

/// Runs a server, and starts it again whenever it has been told to stop.
async fn serve(
    machine: usize,
    config: ServerConfig,
    stop: Rc<Notify>,
    journal: Rc<Journal>,
) -> turmoil::Result {
    MACHINES.enter(machine);
    loop {
        journal.starts.borrow_mut().push(elapsed());
        let server = Server::start(config.clone()).await?;
        tokio::select! {
            error = server.stopped() => return Err(format!("{} has stopped: {error:?}", ip(machine)).into()),
            () = stop.notified() => server.shutdown().await?,
        }
        sleep(Duration::from_millis(300)).await;
    }
}

fn check(journal: &Journal) -> turmoil::Result {
    let (history, mut digest) = (journal.history.borrow(), DefaultHasher::new());
    history.iter().for_each(|it| (it.call_time, it.return_time, it.op).hash(&mut digest));
    MACHINES.state().counts.insert(DIGEST, digest.finish() >> 32);
    find_violation(&history).map_or(Ok(()), |key| Err(Failure::NotLinearizable(key).into()))
}
