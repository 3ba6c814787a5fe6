//! The processes on Rota's side of the lock benchmarks.

use std::path::Path;
use std::time::{Duration, Instant};

use mutex_algos::locks::{Config, Guard, Locks};
use mutex_algos::named::Target;
use mutex_algos::protocol_net::Tls;
use mutex_algos::{FencingToken, lease_quorum};
use tokio::net::TcpListener;
use tokio::task::{JoinSet, spawn_blocking};

use super::{PERMITS, TASKS, names};
use crate::case::Failure;
use crate::delay::delayed;
use crate::handoffs::{MEASURED, Race, WARM_UP};
use crate::workers::{Role, Setup, read_line, report_ready, run_async};

/// Shorter than the default, since a voter that has just started gives no vote for this long.
const LEASE: Duration = Duration::from_secs(1);

pub(super) const VOTING: Role =
    ("voting-contender", |_| run_async(vote_and_contend(false, |it| it)));
pub(super) const VOTING_NO_BUSY_POLL: Role = ("voting-contender-without-busy-poll", |_| {
    run_async(vote_and_contend(false, |config| config.busy_poll(Duration::ZERO)))
});
pub(super) const DISTANT_VOTING: Role =
    ("distant-voting-contender", |_| run_async(vote_and_contend(true, |it| it)));
pub(super) const VOTER: Role = ("voter", |_| run_async(vote(false)));
pub(super) const DISTANT_VOTER: Role = ("distant-voter", |_| run_async(vote(true)));
pub(super) const CLIENT: Role =
    ("client", |_| run_async(async { contend(connect()?, lock("lock")?).await }));
pub(super) const PERMIT_CLIENT: Role = ("permit-client", |_| {
    run_async(async {
        let permits = PERMITS.try_into().map_err(Failure::other)?;
        contend(connect()?, Target::Permit("permits".parse().map_err(Failure::other)?, permits))
            .await
    })
});
pub(super) const MANY_NAMES: Role =
    ("many-names", |_| run_async(run_tasks(|task| lock(&format!("lock-{task}")))));
pub(super) const READERS: Role = ("readers", |_| {
    run_async(run_tasks(|_| Ok(Target::Read("lock".parse().map_err(Failure::other)?))))
});
pub(super) const HOLDER: Role = ("holder", |_| run_async(hold_many()));

pub(crate) const ROLES: &[Role] = &[
    VOTING,
    VOTING_NO_BUSY_POLL,
    DISTANT_VOTING,
    VOTER,
    DISTANT_VOTER,
    CLIENT,
    PERMIT_CLIENT,
    MANY_NAMES,
    READERS,
    HOLDER,
];

fn lock(name: &str) -> Result<Target, Failure> {
    Ok(Target::Lock(name.parse().map_err(Failure::other)?))
}

/// The setting is a folder of certificates, or empty.
async fn join(is_distant: bool, tune: impl FnOnce(Config) -> Config) -> Result<Locks, Failure> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let me = if is_distant { delayed(listener.local_addr()?)? } else { listener.local_addr()? };
    let Setup { setting, addresses } = Setup::get(&me.to_string())?;
    let mut config = tune(Config::new(addresses.parse().map_err(Failure::other)?));
    if !setting.is_empty() {
        config =
            config.tls(Tls::load_host(Path::new(&setting), "127.0.0.1").map_err(Failure::other)?);
    }
    Locks::join(config, &me.into(), listener).map_err(Failure::other)
}

fn connect() -> Result<Locks, Failure> {
    connect_to(&Setup::get("-")?.setting)
}

pub(super) fn connect_to(voters: &str) -> Result<Locks, Failure> {
    Locks::connect(Config::new(voters.parse().map_err(Failure::other)?)).map_err(Failure::other)
}

async fn vote_and_contend(is_distant: bool, tune: fn(Config) -> Config) -> Result<(), Failure> {
    contend(join(is_distant, |config| tune(config.max_lease(LEASE))).await?, lock("lock")?).await
}

async fn contend(locks: Locks, target: Target) -> Result<(), Failure> {
    let mut tokens = [FencingToken::default(); PERMITS];
    drop(locks.acquire(target.clone(), None).await.map_err(Failure::other)?);
    let mut race = spawn_blocking(Race::start).await.map_err(Failure::other)??;
    loop {
        let guard = locks.acquire(target.clone(), None).await.map_err(Failure::other)?;
        check_token(&mut tokens[guard.slot()], &guard)?;
        if !race.take_turn() {
            break;
        }
    }
    // The others may still need this one's vote.
    keep_running(|| race.report().and_then(|()| read_line())).await
}

fn check_token(last: &mut FencingToken, guard: &Guard) -> Result<(), Failure> {
    let has_risen = std::mem::replace(last, guard.token()) < guard.token();
    if has_risen { Ok(()) } else { Err(Failure::WrongAnswer("a token did not rise".into())) }
}

async fn vote(is_distant: bool) -> Result<(), Failure> {
    let _locks = join(is_distant, Config::new_group).await?;
    keep_running(report_ready).await
}

/// Each of [`TASKS`] tasks takes and releases its target. In place of being ready, it prints how often a second.
async fn run_tasks(target: fn(usize) -> Result<Target, Failure>) -> Result<(), Failure> {
    let (locks, mut tasks) = (connect()?, JoinSet::new());
    drop(locks.acquire(target(0)?, None).await.map_err(Failure::other)?);
    let start = Instant::now() + WARM_UP;
    for task in 0..TASKS {
        let (locks, target) = (locks.clone(), target(task)?);
        tasks.spawn(async move {
            let (mut turns, mut token) = (0_u32, FencingToken::default());
            while let now = Instant::now()
                && now < start + MEASURED
            {
                let guard = locks.acquire(target.clone(), None).await.map_err(Failure::other)?;
                check_token(&mut token, &guard)?;
                turns += u32::from(now >= start);
            }
            Ok::<_, Failure>(turns)
        });
    }
    let turns: u32 = tasks.join_all().await.into_iter().sum::<Result<_, _>>()?;
    locks.shutdown().await;
    println!("{}", f64::from(turns) / MEASURED.as_secs_f64());
    Ok(())
}

/// The setting is a number of locks and the voters. Reports ready once it has held them all for a lease.
async fn hold_many() -> Result<(), Failure> {
    let setting = Setup::get("-")?.setting;
    let (count, voters) = setting.split_once(' ').unwrap_or_default();
    let (count, locks) = (count.parse().map_err(Failure::other)?, connect_to(voters)?);
    let (mut requests, mut guards) = (JoinSet::new(), Vec::with_capacity(count));
    for name in names(count) {
        let locks = locks.clone();
        requests.spawn(async move { locks.lock(&name).await });
        while requests.len() > 100
            || (!requests.is_empty() && guards.len() + requests.len() == count)
        {
            let outcome = requests.join_next().await.expect("it is not empty");
            guards.push(outcome.map_err(Failure::other)?.map_err(Failure::other)?);
        }
    }
    tokio::time::sleep(lease_quorum::Config::DEFAULT_MAX_LEASE).await;
    if !guards.iter().all(Guard::is_held) {
        return Err(Failure::WrongAnswer("a lock was lost".into()));
    }
    keep_running(report_ready).await
}

/// Keeps the node running while `exchange` blocks on the parent, which then kills this process.
async fn keep_running(
    exchange: impl FnOnce() -> std::io::Result<String> + Send + 'static,
) -> Result<(), Failure> {
    Ok(spawn_blocking(exchange).await.map_err(Failure::other)?.map(drop)?)
}
