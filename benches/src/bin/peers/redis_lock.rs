//! Locks on Redis. Which kind of client is fastest depends on the machine, so each is run.

pub(crate) mod pipelined;
mod queueing;
mod semaphore;
mod spinning;

use redis::{Client, Cmd, Connection, RedisResult};

use crate::case::{Case, Failure};
use crate::handoffs::{Field, HANDOFFS, best_rate, race};
use crate::server::{Server, free_addresses};
use crate::workers::Role;

const LEASE_MILLIS: u64 = 10_000;

/// Deletes the key only if it holds the caller's value.
const RELEASE: &str =
    "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end return redis.call('DEL', KEYS[1])";

/// Retries `SET NX PX` at once. Given three servers it is Redlock, and asks them in parallel.
pub(crate) const SPINNING: Role = ("redis-spinning", spinning::contend_in_parallel);
/// Redlock that asks its servers one after another.
pub(crate) const SPINNING_IN_SEQUENCE: Role =
    ("redis-spinning-in-sequence", spinning::contend_in_sequence);
/// Waits in a FIFO queue for a lock with an owner and a lease.
pub(crate) const QUEUEING: Role = ("redis-queueing", queueing::contend_with_lease);
/// Waits in a FIFO queue for a bare token, which is lost if its holder crashes.
pub(crate) const TOKEN_LIST: Role = ("redis-token-list", queueing::contend_for_token);

/// Semaphores on a sorted set: one that retries at once, and one with a FIFO queue.
pub(crate) const SEMAPHORES: [Role; 2] =
    [("redis-semaphore-spinning", semaphore::spin), ("redis-semaphore-queueing", semaphore::queue)];

pub(crate) const ROLES: &[Role] =
    &[SPINNING, SPINNING_IN_SEQUENCE, QUEUEING, TOKEN_LIST, SEMAPHORES[0], SEMAPHORES[1]];

/// The clients whose lock, like the lease quorum, expires if its holder crashes.
pub(crate) const WITH_LEASES: &[Role] = &[SPINNING, QUEUEING];

/// Starts a server with persistence off, which is its fastest setting.
pub(crate) fn start() -> Result<Server, Failure> {
    let address = free_addresses(1)?[0];
    let port = address.port().to_string();
    let arguments = ["--bind", "127.0.0.1", "--port", &port, "--save", "", "--appendonly", "no"];
    Server::start(("redis-server", "redis-server"), &arguments, "redis", address)
}

/// Changes of owner a second: of `ours` with its setting, against the fastest kind of `clients`.
pub(crate) fn handoffs_against(
    server: &Server,
    clients: &[Role],
    name: &'static str,
    ours: Role,
    setting: &str,
) -> Result<Case, Failure> {
    let theirs = || best_rate(Field::THREE, clients, &server.url);
    Case::measure(name, HANDOFFS, || Ok(race(ours, setting)?.rate()), theirs)
}

/// The growth in a new server's resident memory, for each of these locks.
pub(crate) fn bytes_per_lock(names: impl ExactSizeIterator<Item = String>) -> Result<f64, Failure> {
    let (server, count) = (start()?, names.len());
    let mut connection = connect(&server.url).map_err(Failure::other)?;
    let before = server.process.resident_bytes()?;
    for names in names.collect::<Vec<_>>().chunks(100) {
        let mut batch = redis::pipe();
        for name in names {
            batch.add_command(acquire(name, 0, 600_000));
        }
        if batch.query::<Vec<bool>>(&mut connection).map_err(Failure::other)?.contains(&false) {
            return Err(Failure::WrongAnswer("Redis did not grant a free lock".into()));
        }
    }
    Ok((server.process.resident_bytes()? - before) / count as f64)
}

fn acquire(name: &str, owner: usize, lease_millis: u64) -> Cmd {
    let mut command = redis::cmd("SET");
    command.arg(name).arg(owner).arg("NX").arg("PX").arg(lease_millis);
    command
}

fn connect(url: &str) -> RedisResult<Connection> {
    Client::open(url)?.get_connection()
}
