//! The clocks against `uhlc`, a hybrid logical clock, and against the vector clock of `crdts`.

use std::hint::black_box;
use std::time::{Duration, Instant, UNIX_EPOCH};

use crdts::CvRDT;
use lamport_clock::{
    Clock, Durable, HybridClock, LamportClock, SharedClock, SharedHybridClock, StateFile,
    SystemClock, Timestamp, VersionVector,
};

use crate::case::{Case, Failure, on_two_threads};

/// Long enough for a durable clock's steady writes.
const RUN: Duration = Duration::from_secs(1);
const UNIT: &str = "million stamps/s";
/// As wide as the id of `uhlc`.
const NODE: u128 = 1;
const VECTOR_NODES: u64 = 64;

pub(crate) fn cases() -> Result<Vec<Case>, Failure> {
    let (hybrid, lamport) = (|| HybridClock::new(NODE, SystemClock), || LamportClock::new(NODE));
    let (shared, peer) = (SharedHybridClock::new(NODE, SystemClock), uhlc::HLC::default());
    let (shared, uhlc) = (|| rate_of_hybrid(&shared), || rate_of_uhlc(&peer));
    // The temporary folder may be in memory, where a sync costs nothing.
    let folder = tempfile::tempdir_in(".")?;
    let file = |name| StateFile::open(folder.path().join(name)).map_err(Failure::other);
    let mut durable_hybrid = Durable::new(hybrid(), file("hybrid")?).map_err(Failure::other)?;
    let mut durable_lamport = Durable::new(lamport(), file("lamport")?).map_err(Failure::other)?;
    Ok(vec![
        Case::measure("clock/hybrid-vs-uhlc", UNIT, || rate_of_hybrid(hybrid()), uhlc)?,
        Case::measure("clock/shared-hybrid-vs-uhlc", UNIT, shared, uhlc)?,
        Case::measure(
            "clock/hybrid-two-threads-vs-uhlc",
            UNIT,
            || on_two_threads(shared),
            || on_two_threads(uhlc),
        )?,
        Case::measure("clock/tick-vs-uhlc", UNIT, || rate_of(SharedClock::new(NODE)), uhlc)?,
        Case::measure(
            "clock/durable-vs-volatile",
            UNIT,
            || rate_of_hybrid(&mut durable_hybrid),
            || rate_of_hybrid(hybrid()),
        )?,
        Case::measure(
            "clock/durable-lamport-vs-volatile",
            UNIT,
            || rate_of(&mut durable_lamport),
            || rate_of(lamport()),
        )?,
        Case::measure("clock/vector-merge-vs-crdts", "million merges/s", merge_ours, merge_crdts)?,
    ])
}

fn rate_of(mut clock: impl Clock<Node = u128>) -> Result<f64, Failure> {
    // Otherwise the compiler turns a loop of plain ticks into one addition.
    rate_of_rising_stamps("our clock", || black_box(&mut clock).tick().map_err(Failure::other))
}

fn rate_of_hybrid(mut clock: impl Clock<Node = u128>) -> Result<f64, Failure> {
    let (clock, time_of) =
        (black_box(&mut clock), |it: &Timestamp<_>| Duration::from_nanos(it.counter()));
    rate_of_hybrid_stamps("our clock", || clock.tick().map_err(Failure::other), time_of)
}

fn rate_of_uhlc(clock: &uhlc::HLC) -> Result<f64, Failure> {
    let (clock, time_of) =
        (black_box(clock), |stamp: &uhlc::Timestamp| stamp.get_time().to_duration());
    rate_of_hybrid_stamps("uhlc", || Ok(clock.new_timestamp()), time_of)
}

/// Also checks that the clock has kept up with wall time.
fn rate_of_hybrid_stamps<T: Ord>(
    clock: &str,
    mut tick: impl FnMut() -> Result<T, Failure>,
    time_of: impl Fn(&T) -> Duration,
) -> Result<f64, Failure> {
    const TOLERANCE: Duration = Duration::from_micros(1);
    let now = || UNIX_EPOCH.elapsed().map_err(Failure::other);
    let rate = rate_of_rising_stamps(clock, &mut tick)?;
    let (before, time, after) = (now()?, time_of(&tick()?), now()?);
    let is_current = before <= time + TOLERANCE && time <= after + TOLERANCE;
    is_current.then_some(rate).ok_or_else(|| Failure::WrongAnswer(format!("{clock} lost the time")))
}

fn rate_of_rising_stamps<T: Ord>(
    clock: &str,
    mut tick: impl FnMut() -> Result<T, Failure>,
) -> Result<f64, Failure> {
    const BATCH: u32 = 100_000;
    let (mut previous, mut count, start) = (tick()?, 0.0, Instant::now());
    while start.elapsed() < RUN {
        for _ in 0..BATCH {
            let stamp = tick()?;
            if stamp <= previous {
                return Err(Failure::WrongAnswer(format!("a stamp of {clock} did not rise")));
            }
            previous = stamp;
        }
        count += f64::from(BATCH);
    }
    Ok(count / start.elapsed().as_secs_f64() / 1e6)
}

fn merge_ours() -> Result<f64, Failure> {
    let insert = |vector: &mut VersionVector<u64>, node, counter| {
        _ = vector.insert(&Timestamp::new(counter, node));
    };
    rate_of_merges(insert, |ours, theirs| _ = ours.merge(theirs), |vector, node| vector.get(&node))
}

/// Its merge consumes the other vector, so its time includes freeing that.
fn merge_crdts() -> Result<f64, Failure> {
    let insert =
        |vector: &mut crdts::VClock<u64>, node, counter| _ = vector.dots.insert(node, counter);
    rate_of_merges(
        insert,
        |ours, theirs| ours.merge(std::mem::take(theirs)),
        |vector, node| vector.get(&node),
    )
}

/// Each vector that is merged raises about half of the counters. It is made outside the timed part.
fn rate_of_merges<V: Default>(
    insert: impl Fn(&mut V, u64, u64),
    merge: impl Fn(&mut V, &mut V),
    get: impl Fn(&V, u64) -> u64,
) -> Result<f64, Failure> {
    const BATCH: u64 = 64;
    const MERGES: u64 = BATCH * 1000;
    let counter = |step: u64, node: u64| {
        step + 1 + (step * VECTOR_NODES + node).wrapping_mul(0x9E37_79B9_7F4A_7C15) / (1 << 62)
    };
    let vector = |step| {
        let mut vector = V::default();
        (0..VECTOR_NODES).for_each(|node| insert(&mut vector, node, counter(step, node)));
        vector
    };
    let (mut ours, mut spent) = (vector(0), Duration::ZERO);
    for first in (0..MERGES).step_by(BATCH as usize) {
        let mut batch: Vec<_> = (first..first + BATCH).map(vector).collect();
        let start = Instant::now();
        for theirs in &mut batch {
            merge(black_box(&mut ours), theirs);
        }
        spent += start.elapsed();
    }
    let highest = |node| (0..MERGES).map(|step| counter(step, node)).max();
    if !(0..VECTOR_NODES).all(|node| Some(get(&ours, node)) == highest(node)) {
        return Err(Failure::WrongAnswer("a merged vector lacks a maximum".into()));
    }
    Ok(MERGES as f64 / spent.as_secs_f64() / 1e6)
}
