//! The lease quorum, against the locks of Redis and etcd.

mod election;
mod roles;

use mutex_algos::protocol_net::make_certificates;

pub(crate) use self::roles::ROLES;
use self::roles::{
    CLIENT, DISTANT_VOTER, DISTANT_VOTING, HOLDER, MANY_NAMES, PERMIT_CLIENT, READERS, VOTER,
    VOTING, VOTING_NO_BUSY_POLL,
};
use crate::case::{Case, Failure, Unit};
use crate::delay::delayed;
use crate::etcd::Etcd;
use crate::etcd_lock;
use crate::handoffs::{Field, HANDOFFS, best_rate, race, race_of};
use crate::redis_lock::{
    self, QUEUEING, SEMAPHORES, SPINNING, SPINNING_IN_SEQUENCE, TOKEN_LIST, WITH_LEASES, pipelined,
};
use crate::server::Server;
use crate::workers::{Role, Workers};

pub(crate) const PERMITS: usize = 3;

/// The requests that one client has on their way at once.
const TASKS: usize = 64;

pub(crate) fn against_redis() -> Result<Vec<Case>, Failure> {
    let redis = redis_lock::start()?;
    let mut cases = contended_against_redis(&redis)?;

    let field = Field { contenders: 1, ..Field::THREE };
    let alone = |role, setting: &str| Ok::<_, Failure>(race_of(field, role, setting)?.wait(50));
    cases.extend(Case::measure_several(
        [("lock/uncontended-vs-redis", Unit::Cost("µs"))],
        || Ok([alone(VOTING, "")?]),
        || Ok([alone(SPINNING, &redis.url)?.min(alone(QUEUEING, &redis.url)?)]),
    )?);

    let certificates = tempfile::tempdir()?;
    make_certificates(certificates.path(), ["127.0.0.1"]).map_err(Failure::other)?;
    let handoffs = |name, role, setting: &str| {
        redis_lock::handoffs_against(&redis, WITH_LEASES, name, role, setting)
    };
    let folder = certificates.path().to_string_lossy();
    cases.push(handoffs("lock/handoffs-with-tls-vs-redis", VOTING, &folder)?);
    cases.push(handoffs("lock/handoffs-without-busy-poll-vs-redis", VOTING_NO_BUSY_POLL, "")?);
    Ok(cases)
}

/// Clients that do not vote, with three separate voters.
pub(crate) fn clients() -> Result<Vec<Case>, Failure> {
    let (redis, voters) = (redis_lock::start()?, voters(VOTER)?);
    let (url, addresses) = (&redis.url, &voters.addresses);
    let name = "lock/handoffs-of-clients-vs-redis";
    let handoffs = redis_lock::handoffs_against(&redis, WITH_LEASES, name, CLIENT, addresses)?;

    let field = Field { permits: PERMITS, ..Field::of(2 * PERMITS) };
    let entries = |role, setting| Ok::<_, Failure>(race_of(field, role, setting)?.entries());
    let semaphore = Case::measure(
        "lock/semaphore-vs-redis",
        "permits/s",
        || entries(PERMIT_CLIENT, addresses),
        || Ok(entries(SEMAPHORES[0], url)?.max(entries(SEMAPHORES[1], url)?)),
    )?;
    Ok(vec![handoffs, semaphore])
}

/// One client with many tasks, whose locks are free.
pub(crate) fn tasks() -> Result<Vec<Case>, Failure> {
    let (redis, voters) = (redis_lock::start()?, voters(VOTER)?);
    let ours = |role| {
        let mut client = Workers::spawn(role, 1)?;
        client.members[0].send(&format!("{}\n-", voters.addresses))?;
        client.members[0].line()?.parse().map_err(Failure::other)
    };
    let (locks, reads) =
        (|| pipelined::locks(&redis.url, TASKS), || pipelined::reads(&redis.url, TASKS));
    Ok(vec![
        Case::measure("lock/many-names-vs-redis", "locks/s", || ours(MANY_NAMES), locks)?,
        Case::measure("lock/readers-vs-redis", "read locks/s", || ours(READERS), reads)?,
    ])
}

/// With 1 ms of delay on each link.
pub(crate) fn distant() -> Result<Vec<Case>, Failure> {
    let (redis, voters) = (redis_lock::start()?, voters(DISTANT_VOTER)?);
    let address = redis.url.trim_start_matches("redis://").parse().map_err(Failure::other)?;
    let (url, time) = (format!("redis://{}", delayed(address)?), Unit::Cost("µs a hand-over"));
    let cases = [
        ("lock/distant-handoffs-vs-redis", time),
        ("lock/distant-handoffs-of-clients-vs-redis", time),
    ];
    let ours = || {
        Ok([race(DISTANT_VOTING, "")?, race(CLIENT, &voters.addresses)?].map(|it| 1e6 / it.rate()))
    };
    let theirs = || Ok([1e6 / best_rate(Field::THREE, WITH_LEASES, &url)?; 2]);
    Ok(Case::measure_several(cases, ours, theirs)?.into())
}

/// A million locks, and a thousand clients that contend for one.
pub(crate) fn large() -> Result<Vec<Case>, Failure> {
    let names =
        ["lock/voter-memory-of-a-million-vs-redis", "lock/client-memory-of-a-million-vs-redis"];
    let mut cases = memory_of(1_000_000, names)?;
    let (redis, voters, field) = (redis_lock::start()?, voters(VOTER)?, Field::of(1000));
    let ours = || best_rate(field, &[CLIENT], &voters.addresses);
    // So many spinning clients manage only a few dozen changes of owner a second.
    let theirs = || best_rate(field, &[QUEUEING], &redis.url);
    cases.push(Case::measure("lock/handoffs-of-1000-clients-vs-redis", HANDOFFS, ours, theirs)?);
    Ok(cases)
}

/// Against the better of the clients with leases, and against each kind of client by itself.
fn contended_against_redis(redis: &Server) -> Result<Vec<Case>, Failure> {
    let rate = Unit::Rate(HANDOFFS);
    let cases = [
        ("lock/handoffs-vs-redis", rate),
        ("lock/handoffs-vs-redis-spinning", rate),
        ("lock/handoffs-vs-redis-queueing", rate),
        ("lock/handoffs-vs-redis-token-list", rate),
        ("lock/contended-p99-vs-redis", Unit::Cost("µs")),
    ];
    let ours = || {
        let turns = race(VOTING, "")?;
        let rate = turns.rate();
        Ok([rate, rate, rate, rate, turns.wait(99)])
    };
    let theirs = || {
        let (spinning, queueing) = (race(SPINNING, &redis.url)?, race(QUEUEING, &redis.url)?);
        Ok([
            spinning.rate().max(queueing.rate()),
            spinning.rate(),
            queueing.rate(),
            race(TOKEN_LIST, &redis.url)?.rate(),
            spinning.wait(99).min(queueing.wait(99)),
        ])
    };
    Ok(Case::measure_several(cases, ours, theirs)?.into())
}

pub(crate) fn against_redlock() -> Result<Vec<Case>, Failure> {
    let servers = [redis_lock::start()?, redis_lock::start()?, redis_lock::start()?];
    against_cluster("lock/handoffs-vs-redlock", &servers, &[SPINNING, SPINNING_IN_SEQUENCE])
}

pub(crate) fn against_etcd() -> Result<Vec<Case>, Failure> {
    let (etcd, voters) = (Etcd::start(3)?, voters(VOTER)?);
    let mut cases = against_cluster("lock/handoffs-vs-etcd", &etcd.members, etcd_lock::ROLES)?;
    cases.extend(Case::measure_several(
        [("lock/resignation-vs-etcd", Unit::Cost("µs"))],
        || Ok([election::ours(&voters.addresses)?]),
        || Ok([election::of_etcd(&Server::urls(&etcd.members))?]),
    )?);
    Ok(cases)
}

fn against_cluster(
    name: &'static str,
    servers: &[Server],
    clients: &[Role],
) -> Result<Vec<Case>, Failure> {
    let (ours, urls) = (|| Ok(race(VOTING, "")?.rate()), Server::urls(servers));
    Ok(vec![Case::measure(name, HANDOFFS, ours, || best_rate(Field::THREE, clients, &urls))?])
}

pub(crate) fn memory() -> Result<Vec<Case>, Failure> {
    memory_of(100_000, ["lock/voter-memory-vs-redis", "lock/client-memory-vs-redis"])
}

fn memory_of(held: usize, cases: [&'static str; 2]) -> Result<Vec<Case>, Failure> {
    let cases = cases.map(|name| (name, Unit::Cost("bytes a lock")));
    let theirs = || Ok([redis_lock::bytes_per_lock(names(held))?; 2]);
    Ok(Case::measure_several(cases, || bytes_per_lock(held), theirs)?.into())
}

/// The growth in resident memory for each lock: of the largest voter, and of the client that holds them.
fn bytes_per_lock(held: usize) -> Result<[f64; 2], Failure> {
    let (voters, mut client) = (voters(VOTER)?, Workers::spawn(HOLDER, 1)?);
    let sizes = |client: &Workers| {
        let all = voters.members.iter().chain(&client.members);
        all.map(|worker| worker.process.resident_bytes()).collect::<Result<Vec<_>, _>>()
    };
    let before = sizes(&client)?;
    client.set_up(&format!("{held} {}", voters.addresses))?;
    let after = sizes(&client)?;
    let growth = |process: usize| (after[process] - before[process]) / held as f64;
    Ok([(0..3).map(growth).fold(0.0, f64::max), growth(3)])
}

fn voters(role: Role) -> Result<Workers, Failure> {
    let mut voters = Workers::spawn(role, 3)?;
    voters.set_up("")?;
    Ok(voters)
}

fn names(count: usize) -> impl ExactSizeIterator<Item = String> {
    (0..count).map(|number| format!("lock-{number}"))
}
