//! The usual Redis semaphore: a sorted set of holders, scored by when their leases end.

use redis::{Cmd, Connection, Script, Value, cmd};

use super::LEASE_MILLIS;
use super::queueing::{connect_to_server, contend, then_wait};
use crate::case::Failure;
use crate::handoffs::Race;
use crate::lock::PERMITS;

/// Both scripts begin with this, which also releases the caller's permit.
const TIDY: &str = "
    local holders, caller, lease, permits = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])
    local time = redis.call('TIME')
    local now = time[1] * 1000 + math.floor(time[2] / 1000)
    redis.call('ZREM', holders, caller)
    redis.call('ZREMRANGEBYSCORE', holders, '-inf', now)";

const TRY: &str = "
    if not ARGV[4] or redis.call('ZCARD', holders) >= permits then return 0 end
    return redis.call('ZADD', holders, now + lease, caller)";

/// Queues the caller if it asks to be, and gives a free permit to the first waiter.
const PASS: &str = "
    if ARGV[4] then redis.call('RPUSH', 'permit-waiters', caller) end
    if redis.call('ZCARD', holders) >= permits then return 0 end
    local first = redis.call('LPOP', 'permit-waiters')
    if not first then return 0 end
    redis.call('ZADD', holders, now + lease, first)
    return redis.call('RPUSH', 'granted:' .. first, 1)";

/// A release and the next try are one call.
pub(super) fn spin(number: usize) -> Result<(), Failure> {
    let mut server = connect_to_server()?;
    let [release, acquire] = commands(TRY, number, &mut server)?;
    let (acquire, mut race, mut is_holding) = (acquire.get_packed_command(), Race::start()?, false);
    while !is_holding || race.take_turn() {
        server.send_packed_command(&acquire).map_err(Failure::other)?;
        let reply = server.recv_response().and_then(Value::extract_error);
        is_holding = reply.map_err(Failure::other)? == Value::Int(1);
    }
    release.exec(&mut server).map_err(Failure::other)?;
    Ok(race.report()?)
}

pub(super) fn queue(number: usize) -> Result<(), Failure> {
    let mut server = connect_to_server()?;
    let [release, request] = commands(PASS, number, &mut server)?;
    let acquire = then_wait(request, &format!("granted:{number}"));
    contend(&mut server, &acquire, &acquire, &release)
}

/// The call of the script that only releases, and the one that also asks.
fn commands(body: &str, number: usize, server: &mut Connection) -> Result<[Cmd; 2], Failure> {
    let script = Script::new(&[TIDY, body].concat());
    script.load(server).map_err(Failure::other)?;
    let mut release = cmd("EVALSHA");
    release.arg(script.get_hash()).arg(1).arg("permits").arg(number).arg(LEASE_MILLIS).arg(PERMITS);
    let mut request = release.clone();
    request.arg("ask");
    Ok([release, request])
}
