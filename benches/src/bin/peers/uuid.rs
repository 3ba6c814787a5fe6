//! Ids against `uuid` with `fast-rng`, `uuid7`, `fast-uuid-v7`, `ferroid` and a bare cipher.
//!
//! Each side writes its ids into a buffer that stays in the cache. They are checked between the
//! timed sections, so that the check does not blur the ratio.

use std::hint::black_box;
use std::time::{Duration, Instant};

use ferroid::generator::BasicSnowflakeGenerator;
use ferroid::time::{CachedClock, DirectClock};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha12Rng;
use uuid::Uuid;
use uuid_gen::snowflake::{FixedWorker, Layout, Snowflake};
use uuid_gen::{IdGenerator, SharedV7, SystemClock, V4, V7, WallClock};

use crate::case::{Case, Failure, on_two_threads};

const BATCH: usize = 1024;
const RUN: Duration = Duration::from_millis(300);
const UNIT: &str = "million ids/s";

pub(crate) fn cases() -> Result<Vec<Case>, Failure> {
    let v4 = || rate(Expected::V4, each(|| uuid_gen::v4().map_err(Failure::other)));
    let v7 = || rate(Expected::RisingV7, each(|| uuid_gen::v7().map_err(Failure::other)));
    // What `v7()` is, on a clock that never reuses a reading.
    let exact = SharedV7::from_clock(|| SystemClock.now());
    let v7_exact = || rate(Expected::RisingV7, each(|| exact.generate().map_err(Failure::other)));
    let v7_batch =
        || rate(Expected::RisingV7, |ids| SharedV7::global().fill(ids).map_err(Failure::other));
    let owned_v4 = || {
        let mut ids = V4::new();
        rate(Expected::V4, each(|| ids.generate().map_err(Failure::other)))
    };
    let owned_v7 = || {
        let mut ids = V7::new();
        rate(Expected::RisingV7, each(|| ids.generate().map_err(Failure::other)))
    };

    let uuid_v4 = || rate(Expected::V4, each(|| Ok(Uuid::new_v4())));
    let uuid_v7 = || rate(Expected::RisingV7, each(|| Ok(Uuid::now_v7())));
    let uuid7 = || rate(Expected::RisingV7, each(|| Ok(Uuid::from_bytes(uuid7::uuid7().into()))));
    let fast = || {
        rate(Expected::RisingV7, each(|| Ok(Uuid::from_u128(fast_uuid_v7::gen_id_with_count()))))
    };
    let cipher = || {
        let (mut rng, mut bytes) = (ChaCha12Rng::seed_from_u64(1), [[0; 16]; BATCH]);
        rate(Expected::Distinct, |ids| {
            rng.fill_bytes(bytes.as_flattened_mut());
            ids.iter_mut().zip(&bytes).for_each(|(id, &bytes)| *id = Uuid::from_bytes(bytes));
            Ok(())
        })
    };
    let cases = [
        Case::measure("uuid/v4", UNIT, v4, uuid_v4)?,
        Case::measure("uuid/v7", UNIT, v7, uuid_v7)?,
        Case::measure("uuid/v7-exact-clock", UNIT, v7_exact, uuid_v7)?,
        Case::measure(
            "uuid/v7-two-threads",
            UNIT,
            || on_two_threads(v7),
            || on_two_threads(uuid_v7),
        )?,
        Case::measure("uuid/v7-batch", UNIT, v7_batch, uuid_v7)?,
        Case::measure("uuid/v4-owned", UNIT, owned_v4, uuid_v4)?,
        Case::measure("uuid/v7-owned", UNIT, owned_v7, uuid_v7)?,
        Case::measure("uuid/v7-vs-uuid7", UNIT, v7, uuid7)?,
        Case::measure("uuid/v7-vs-fast-uuid-v7", UNIT, v7, fast)?,
        Case::measure("uuid/v4-vs-raw-chacha", UNIT, v4, cipher)?,
    ];
    Ok([&cases[..], &snowflakes()?].concat())
}

#[derive(Debug, Clone, Copy)]
enum Expected {
    Distinct,
    V4,
    Rising,
    RisingV7,
}

impl Expected {
    /// `last` is the id before `ids`. The check is one quick pass, since the other of two threads
    /// has no contention meanwhile.
    fn holds(self, last: Uuid, ids: &[Uuid]) -> bool {
        let follows = |before: u128, id: Uuid| match self {
            Self::Distinct => before != id.as_u128(),
            Self::V4 => before != id.as_u128() && id.get_version_num() == 4,
            Self::Rising => before < id.as_u128(),
            Self::RisingV7 => before < id.as_u128() && id.get_version_num() == 7,
        };
        let step = |before, &id: &Uuid| follows(before, id).then(|| id.as_u128());
        ids.iter().try_fold(last.as_u128(), step).is_some()
    }
}

fn each(
    mut one: impl FnMut() -> Result<Uuid, Failure>,
) -> impl FnMut(&mut [Uuid]) -> Result<(), Failure> {
    move |ids| ids.iter_mut().try_for_each(|slot| one().map(|id| *slot = id))
}

fn rate(
    expected: Expected,
    mut fill: impl FnMut(&mut [Uuid]) -> Result<(), Failure>,
) -> Result<f64, Failure> {
    let (mut ids, mut count, mut spent) = ([Uuid::nil(); BATCH], 0, Duration::ZERO);
    while spent < RUN {
        let (last, start) = (ids[BATCH - 1], Instant::now());
        fill(black_box(&mut ids))?;
        spent += start.elapsed();
        count += BATCH;
        if !expected.holds(last, &ids) {
            return Err(Failure::WrongAnswer(format!("the ids are not {expected:?}")));
        }
    }
    Ok(count as f64 / spent.as_secs_f64() / 1e6)
}

ferroid::define_snowflake_id!(FerroidId, u64, reserved: 1, timestamp: 41, machine_id: 2, sequence: 20);

/// With 20 bits for the counter, which neither side can fill in a millisecond.
fn snowflakes() -> Result<[Case; 2], Failure> {
    let layout = Layout::new(Duration::ZERO, 2, 20).map_err(Failure::other)?;
    let ours = || {
        let mut ids = Snowflake::new(layout, FixedWorker(1)).map_err(Failure::other)?;
        rate_of_rising(|| ids.generate().map_err(Failure::other))
    };
    let cached = || {
        let ids = BasicSnowflakeGenerator::new(1, CachedClock::<1>::with_epoch(Duration::ZERO));
        rate_of_rising(|| Ok(FerroidId::to_raw(ids.next_id(|_| ()))))
    };
    let direct = || {
        let ids = BasicSnowflakeGenerator::new(1, DirectClock::<1>::with_epoch(Duration::ZERO));
        rate_of_rising(|| Ok(FerroidId::to_raw(ids.next_id(|_| ()))))
    };
    Ok([
        Case::measure("uuid/snowflake-vs-ferroid", UNIT, ours, cached)?,
        Case::measure("uuid/snowflake-vs-ferroid-without-thread", UNIT, ours, direct)?,
    ])
}

fn rate_of_rising(mut next: impl FnMut() -> Result<u64, Failure>) -> Result<f64, Failure> {
    rate(Expected::Rising, each(|| next().map(|id| Uuid::from_u64_pair(0, id))))
}
