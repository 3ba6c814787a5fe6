//! Redis clients that wait in `BLPOP` instead of retrying, and get the lock in FIFO order.
//!
//! A release and the next request leave in one write, and the server replies only with the grant. So
//! a change of owner is two packets: one from the old holder, and one to the new.

use redis::{Cmd, Connection, Script, Value, cmd, pipe};

use super::{LEASE_MILLIS, connect};
use crate::case::Failure;
use crate::handoffs::Race;
use crate::workers::Setup;

/// Queues the caller if it asks to be. Then, if the lock is free or the caller's, gives the lock
/// with a new lease to the first waiter, and wakes it.
const PASS_LOCK: &str = "
    local lock, waiters, caller = KEYS[1], KEYS[2], ARGV[1]
    if ARGV[3] then redis.call('RPUSH', waiters, caller) end
    local holder = redis.call('GET', lock)
    if holder and holder ~= caller then return 0 end
    local first = redis.call('LPOP', waiters)
    if not first then return redis.call('DEL', lock) end
    redis.call('SET', lock, first, 'PX', ARGV[2])
    return redis.call('RPUSH', 'granted:' .. first, 1)";

pub(super) fn contend_with_lease(number: usize) -> Result<(), Failure> {
    let (mut server, script) = (connect_to_server()?, Script::new(PASS_LOCK));
    script.load(&mut server).map_err(Failure::other)?;
    let mut release = cmd("EVALSHA");
    release.arg(script.get_hash()).arg(2).arg("lock").arg("waiters").arg(number).arg(LEASE_MILLIS);
    let mut request = release.clone();
    request.arg("queue");
    let acquire = then_wait(request, &format!("granted:{number}"));
    contend(&mut server, &acquire, &acquire, &release)
}

/// The lock is a list of one token: `BLPOP` takes it, and `RPUSH` puts it back.
pub(super) fn contend_for_token(number: usize) -> Result<(), Failure> {
    let mut server = connect_to_server()?;
    let mut release = cmd("RPUSH");
    release.arg("token").arg(1);
    if number == 0 {
        // An earlier race has left its token.
        let mut reset = pipe();
        reset
            .del("token")
            .add_command(release.clone())
            .exec(&mut server)
            .map_err(Failure::other)?;
    }
    let acquire = wait_on("token").get_packed_command();
    contend(&mut server, &acquire, &then_wait(release.clone(), "token"), &release)
}

pub(super) fn contend(
    server: &mut Connection,
    acquire: &[u8],
    release_and_acquire: &[u8],
    release: &Cmd,
) -> Result<(), Failure> {
    let mut race = Race::start()?;
    await_grant(server, acquire)?;
    while race.take_turn() {
        await_grant(server, release_and_acquire)?;
    }
    release.exec(server).map_err(Failure::other)?;
    Ok(race.report()?)
}

fn await_grant(server: &mut Connection, request: &[u8]) -> Result<(), Failure> {
    server.send_packed_command(request).map_err(Failure::other)?;
    match server.recv_response().map_err(Failure::other)? {
        Value::Array(_) => Ok(()),
        reply => Err(Failure::WrongAnswer(format!("Redis gave {reply:?} in place of the lock"))),
    }
}

/// `command` without its reply, which would wake the client for nothing, and then a wait on `list`.
pub(super) fn then_wait(command: Cmd, list: &str) -> Vec<u8> {
    let mut commands = pipe();
    commands.cmd("CLIENT").arg("REPLY").arg("SKIP").add_command(command).add_command(wait_on(list));
    commands.get_packed_pipeline()
}

fn wait_on(list: &str) -> Cmd {
    let mut command = cmd("BLPOP");
    command.arg(list).arg(LEASE_MILLIS / 1000);
    command
}

pub(super) fn connect_to_server() -> Result<Connection, Failure> {
    connect(&Setup::get("-")?.setting).map_err(Failure::other)
}
