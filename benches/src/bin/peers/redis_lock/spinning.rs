//! The usual Redis lock, on one server or as Redlock on three: `SET NX PX` to acquire, and a script
//! that deletes the key only if it holds the caller's value.
//!
//! A client that fails tries again at once. Any pause would let the last holder keep the lock, with
//! no change of owner.

use redis::{Connection, RedisResult, Script, Value};

use super::{LEASE_MILLIS, RELEASE, acquire, connect};
use crate::case::Failure;
use crate::handoffs::Race;
use crate::workers::Setup;

/// Sends a command to each server, and returns those that accepted it.
type Ask = for<'a> fn(Vec<&'a mut Connection>, &[u8]) -> RedisResult<Vec<&'a mut Connection>>;

pub(super) fn contend_in_parallel(number: usize) -> Result<(), Failure> {
    contend(number, ask_in_parallel)
}

pub(super) fn contend_in_sequence(number: usize) -> Result<(), Failure> {
    contend(number, ask_in_sequence)
}

fn contend(number: usize, ask: Ask) -> Result<(), Failure> {
    let servers: RedisResult<Vec<_>> = Setup::get("-")?.setting.split(',').map(connect).collect();
    let (mut servers, mut race) = (servers.map_err(Failure::other)?, Race::start()?);
    spin(number, ask, &mut servers, &mut race).map_err(Failure::other)?;
    Ok(race.report()?)
}

fn spin(number: usize, ask: Ask, servers: &mut [Connection], race: &mut Race) -> RedisResult<()> {
    let acquire = acquire("lock", number, LEASE_MILLIS).get_packed_command();
    let script = Script::new(RELEASE);
    for server in &mut *servers {
        script.load(server)?;
    }
    let release = redis::cmd("EVALSHA")
        .arg(script.get_hash())
        .arg(1)
        .arg("lock")
        .arg(number)
        .get_packed_command();
    let (majority, mut is_racing) = (servers.len() / 2 + 1, true);
    while is_racing {
        let won = ask(servers.iter_mut().collect(), &acquire)?;
        is_racing = won.len() < majority || race.take_turn();
        ask_in_parallel(won, &release)?;
    }
    Ok(())
}

fn ask_in_parallel<'a>(
    mut servers: Vec<&'a mut Connection>,
    command: &[u8],
) -> RedisResult<Vec<&'a mut Connection>> {
    servers.iter_mut().try_for_each(|server| server.send_packed_command(command))?;
    let mut agreed = Vec::new();
    for server in servers {
        if server.recv_response()?.extract_error()? != Value::Nil {
            agreed.push(server);
        }
    }
    Ok(agreed)
}

fn ask_in_sequence<'a>(
    servers: Vec<&'a mut Connection>,
    command: &[u8],
) -> RedisResult<Vec<&'a mut Connection>> {
    let mut agreed = Vec::new();
    for server in servers {
        agreed.extend(ask_in_parallel(vec![server], command)?);
    }
    Ok(agreed)
}
