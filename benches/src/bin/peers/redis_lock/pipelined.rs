//! One Redis connection that has many requests on their way at once, each for a lock that is free.

use std::time::Instant;

use redis::{Connection, Pipeline, RedisResult, Script, Value, pipe};

use super::{LEASE_MILLIS, RELEASE, acquire, connect};
use crate::case::Failure;
use crate::handoffs::{MEASURED, WARM_UP};

/// Adds a reader with a lease of its own, unless there is a writer.
const READ: &str = "
    if redis.call('EXISTS', KEYS[1]) == 1 then return nil end
    local time = redis.call('TIME')
    return redis.call('ZADD', KEYS[2], time[1] * 1000 + ARGV[2], ARGV[1])";

/// Locks a second, where each task takes and releases a name of its own.
pub(crate) fn locks(url: &str, tasks: usize) -> Result<f64, Failure> {
    best_rate(url, tasks, RELEASE, |task, script, batch| {
        let name = format!("lock-{task}");
        batch.add_command(acquire(&name, task, LEASE_MILLIS));
        batch.cmd("EVALSHA").arg(script).arg(1).arg(name).arg(task);
    })
}

/// Read locks a second, all on one name.
pub(crate) fn reads(url: &str, tasks: usize) -> Result<f64, Failure> {
    best_rate(url, tasks, READ, |task, script, batch| {
        batch.cmd("EVALSHA").arg(script).arg(2).arg("writer").arg("readers");
        batch.arg(task).arg(LEASE_MILLIS).cmd("ZREM").arg("readers").arg(task);
    })
}

/// The tasks go in one batch, or in several that overlap, so that the server works while the client reads.
/// `turn` adds a task's acquire and its release.
fn best_rate(
    url: &str,
    tasks: usize,
    script: &str,
    turn: impl Fn(usize, &str, &mut Pipeline),
) -> Result<f64, Failure> {
    let (mut server, script) = (connect(url).map_err(Failure::other)?, Script::new(script));
    script.load(&mut server).map_err(Failure::other)?;
    [1, 2, 4].into_iter().try_fold(0.0, |best, batches| {
        let size = tasks / batches;
        let batch = |first| {
            let mut batch = pipe();
            (first..first + size).for_each(|task| turn(task, script.get_hash(), &mut batch));
            batch.get_packed_pipeline()
        };
        let batches: Vec<_> = (0..tasks).step_by(size).map(batch).collect();
        let rate = rate(&mut server, &batches, size).map_err(Failure::other)?;
        let rate = rate.ok_or(Failure::WrongAnswer("Redis did not grant a free lock".into()))?;
        Ok(rate.max(best))
    })
}

/// `None` if a command was refused.
fn rate(server: &mut Connection, batches: &[Vec<u8>], size: usize) -> RedisResult<Option<f64>> {
    let (start, mut turns, mut on_their_way) = (Instant::now() + WARM_UP, 0, batches.len());
    batches.iter().try_for_each(|batch| server.send_packed_command(batch))?;
    for batch in batches.iter().cycle() {
        for _ in 0..2 * size {
            if !matches!(server.recv_response()?, Value::Okay | Value::Int(1)) {
                return Ok(None);
            }
        }
        let now = Instant::now();
        if now < start + MEASURED {
            turns += if now >= start { size } else { 0 };
            server.send_packed_command(batch)?;
        } else if on_their_way == 1 {
            break;
        } else {
            on_their_way -= 1;
        }
    }
    Ok(Some(turns as f64 / MEASURED.as_secs_f64()))
}
