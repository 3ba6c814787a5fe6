//! The lease quorum, against the locks of Redis and etcd.

use std::path::Path;
use std::time::Duration;

use mutex_algos::lease_quorum;
use mutex_algos::locks::{Config, Locks};
use mutex_algos::protocol_net::{Tls, make_certificates};
use tokio::net::TcpListener;
use tokio::task::{JoinSet, spawn_blocking};

use crate::case::{Case, Failure, Unit};
use crate::etcd::Etcd;
use crate::etcd_lock;
use crate::handoffs::{HANDOFFS, Race, race, race_of};
use crate::redis_lock;
use crate::server::Server;
use crate::team::{Briefing, Role, Team, await_orders, play, read_line};

const HELD: usize = 100_000;

/// Shorter than the default, since each run begins with a silence this long.
const LEASE: Duration = Duration::from_secs(1);

const EMBEDDED: Role = ("embedded", |_| play(embed(|config| config)));
const SLEEPING: Role = ("sleeping", |_| play(embed(|config| config.busy_poll(Duration::ZERO))));
const CLIENT: Role = ("client", |_| play(async { contend(connect()?).await }));
const VOTER: Role = ("voter", |_| play(vote()));
const HOARDER: Role = ("hoarder", |_| play(hoard()));
pub(crate) const ROLES: &[Role] = &[EMBEDDED, SLEEPING, CLIENT, VOTER, HOARDER];

pub(crate) fn cases() -> Result<Vec<Case>, Failure> {
    let mut cases = against_redis()?;
    let ours = || Ok(race(EMBEDDED, "")?.rate());
    let faster = |[one, other]: [Role; 2], servers: &[Server]| {
        let urls = Server::urls(servers);
        Ok(race(one, &urls)?.rate().max(race(other, &urls)?.rate()))
    };
    let three = [redis_lock::start()?, redis_lock::start()?, redis_lock::start()?];
    let redlock = || faster([redis_lock::AT_ONCE, redis_lock::IN_TURN], &three);
    cases.push(Case::measure("lock/handoffs-vs-redlock", HANDOFFS, ours, redlock)?);
    drop(three);

    let etcd = Etcd::start(3)?;
    let theirs = || faster([etcd_lock::LOCK_API, etcd_lock::SPINNING], &etcd.members);
    cases.push(Case::measure("lock/handoffs-vs-etcd", HANDOFFS, ours, theirs)?);
    drop(etcd);

    let bytes = Unit::Cost("bytes a lock");
    let memory = [("lock/voter-memory-vs-redis", bytes), ("lock/client-memory-vs-redis", bytes)];
    cases.extend(Case::measure_several(memory, bytes_a_lock, || {
        Ok([redis_lock::bytes_a_lock(names())?; 2])
    })?);
    Ok(cases)
}

fn against_redis() -> Result<Vec<Case>, Failure> {
    let redis = redis_lock::start()?;
    let contended = |role, setting| race(role, setting).map(|turns| [turns.rate(), turns.wait(99)]);
    let mut cases = Vec::from(Case::measure_several(
        [
            ("lock/handoffs-vs-redis", Unit::Rate(HANDOFFS)),
            ("lock/contended-p99-vs-redis", Unit::Cost("µs")),
        ],
        || contended(EMBEDDED, ""),
        || contended(redis_lock::SINGLE, &redis.url),
    )?);
    let alone = |role, setting| Ok([race_of(1, role, setting)?.wait(50)]);
    cases.extend(Case::measure_several(
        [("lock/uncontended-vs-redis", Unit::Cost("µs"))],
        || alone(EMBEDDED, ""),
        || alone(redis_lock::SINGLE, &redis.url),
    )?);

    let certificates = tempfile::tempdir()?;
    make_certificates(certificates.path(), ["127.0.0.1"]).map_err(Failure::broken)?;
    let handoffs =
        |name, role, setting: &str| redis_lock::handoffs_against(&redis, name, role, setting);
    cases.push(handoffs(
        "lock/handoffs-with-tls-vs-redis",
        EMBEDDED,
        &certificates.path().to_string_lossy(),
    )?);
    cases.push(handoffs("lock/handoffs-without-busy-poll-vs-redis", SLEEPING, "")?);
    let voters = voters()?;
    cases.push(handoffs("lock/handoffs-of-clients-vs-redis", CLIENT, &voters.addresses)?);
    Ok(cases)
}

/// How much a voter grows, and the client that holds the locks.
fn bytes_a_lock() -> Result<[f64; 2], Failure> {
    let (voters, mut client) = (voters()?, Team::spawn(HOARDER, 1)?);
    let sizes = |client: &Team| {
        let size = |team: &Team| team.players[0].process.resident_bytes();
        Ok::<_, Failure>([size(&voters)?, size(client)?])
    };
    let before = sizes(&client)?;
    client.brief(&voters.addresses)?;
    let after = sizes(&client)?;
    Ok([0, 1].map(|side| (after[side] - before[side]) / HELD as f64))
}

fn voters() -> Result<Team, Failure> {
    let mut voters = Team::spawn(VOTER, 3)?;
    voters.brief("")?;
    Ok(voters)
}

fn names() -> impl ExactSizeIterator<Item = String> {
    (0..HELD).map(|number| format!("lock-{number}"))
}

/// The setting is a folder of certificates, or empty.
async fn join(tune: impl FnOnce(Config) -> Config) -> Result<Locks, Failure> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let me = listener.local_addr()?;
    let Briefing { setting, team } = Briefing::get(&me.to_string())?;
    let mut config = tune(Config::new(team.parse().map_err(Failure::broken)?));
    if !setting.is_empty() {
        config =
            config.tls(Tls::load_host(Path::new(&setting), "127.0.0.1").map_err(Failure::broken)?);
    }
    Locks::join(config, &me.into(), listener).map_err(Failure::broken)
}

fn connect() -> Result<Locks, Failure> {
    let voters = Briefing::get("-")?.setting.parse().map_err(Failure::broken)?;
    Locks::connect(Config::new(voters)).map_err(Failure::broken)
}

async fn embed(tune: fn(Config) -> Config) -> Result<(), Failure> {
    contend(join(|config| tune(config.max_lease(LEASE))).await?).await
}

async fn contend(locks: Locks) -> Result<(), Failure> {
    let mut token = locks.lock("lock").await.map_err(Failure::broken)?.token();
    let mut race = spawn_blocking(Race::start).await.map_err(Failure::broken)??;
    loop {
        let guard = locks.lock("lock").await.map_err(Failure::broken)?;
        if std::mem::replace(&mut token, guard.token()) >= token {
            return Err(Failure::WrongAnswer("a token did not rise".into()));
        }
        if !race.take_turn() {
            break;
        }
    }
    // The others may still need this one's vote.
    stay_after(|| race.report().and_then(|()| read_line())).await
}

async fn vote() -> Result<(), Failure> {
    let _locks = join(|config| config).await?;
    stay_after(await_orders).await
}

/// Is ready once it has held them all for longer than a lease.
async fn hoard() -> Result<(), Failure> {
    let (locks, mut requests, mut guards) = (connect()?, JoinSet::new(), Vec::with_capacity(HELD));
    for name in names() {
        let locks = locks.clone();
        requests.spawn(async move { locks.lock(&name).await });
        while requests.len() > 100
            || (!requests.is_empty() && guards.len() + requests.len() == HELD)
        {
            let outcome = requests.join_next().await.expect("it is not empty");
            guards.push(outcome.map_err(Failure::broken)?.map_err(Failure::broken)?);
        }
    }
    tokio::time::sleep(lease_quorum::Config::DEFAULT_MAX_LEASE).await;
    if !guards.iter().all(mutex_algos::locks::Guard::is_held) {
        return Err(Failure::WrongAnswer("a lock was lost".into()));
    }
    stay_after(await_orders).await
}

/// Keeps the node running during a blocking talk with the parent, which ends it by a kill.
async fn stay_after(
    talk: impl FnOnce() -> std::io::Result<String> + Send + 'static,
) -> Result<(), Failure> {
    Ok(spawn_blocking(talk).await.map_err(Failure::broken)?.map(drop)?)
}
