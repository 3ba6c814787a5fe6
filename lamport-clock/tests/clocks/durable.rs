//! Clocks with a store.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, iter, mem, thread};

use lamport_clock::{
    Clock, Counter, Durable, Error, HybridClock, LamportClock, SharedClock, SharedHybridClock,
    StateFile, Store, StoreError, SystemClock, Timestamp,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const NOW: Duration = Duration::from_secs(1_700_000_001);

#[derive(Default)]
struct Memory {
    mark: Cell<u64>,
    writes: Cell<usize>,
    /// The next update fails, after the write if this is `true`.
    fault: Cell<Option<bool>>,
}

impl Store for Memory {
    type Error = StoreError;

    fn update(&self, change: impl FnOnce(u64) -> u64) -> Result<(), StoreError> {
        let (fault, mark) = (self.fault.take(), change(self.mark.get()));
        if fault != Some(false) && self.mark.replace(mark) != mark {
            self.writes.update(|it| it + 1);
        }
        fault.map_or(Ok(()), |_| Err(StoreError::Other("as scripted")))
    }
}

#[derive(Debug, Clone, Copy)]
enum Step {
    Tick,
    /// A stamp this far above the last.
    Observe(u64),
    Fail(bool),
    Stop,
    Crash,
}

fn check<C: Clock<Node = u8> + Counter>(new: impl Fn() -> C, steps: &[Step]) {
    let (store, mut last) = (Memory::default(), 0);
    let start = || iter::repeat_with(|| Durable::new(new(), &store)).flatten().next().unwrap();
    let mut clock = start();
    for &step in steps {
        let stamp = match step {
            Step::Tick => clock.tick(),
            Step::Observe(jump) => clock.observe(&Timestamp::new(last + jump, 1)),
            Step::Fail(has_written) => {
                store.fault.set(Some(has_written));
                continue;
            }
            Step::Stop | Step::Crash => {
                if matches!(step, Step::Stop) {
                    drop(clock);
                } else {
                    mem::forget(clock);
                }
                clock = start();
                continue;
            }
        };
        if let Ok(stamp) = stamp {
            assert!(last < stamp.counter() && stamp.counter() < store.mark.get());
            last = stamp.counter();
        } else {
            assert_eq!(stamp, Err(Error::Store(StoreError::Other("as scripted"))));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), ..Default::default() })]

    #[test]
    fn every_stamp_is_stored_first_and_rises_across_stops_crashes_and_failures(
        steps in vec(prop_oneof![
            Just(Step::Tick), (0..40_u32).prop_map(|bits| Step::Observe(1 << bits)),
            any::<bool>().prop_map(Step::Fail), Just(Step::Stop), Just(Step::Crash),
        ], 0..100),
        readings in vec(0..1_u64 << 36, 1..20),
    ) {
        let count = Cell::new(0);
        let wall = || Duration::from_nanos(readings[count.replace(count.get() + 1) % readings.len()]);
        check(|| LamportClock::new(0), &steps);
        check(|| SharedClock::new(0), &steps);
        check(|| HybridClock::new(0, wall).with_max_ahead(Duration::MAX), &steps);
        check(|| SharedHybridClock::new(0, wall).with_max_ahead(Duration::MAX), &steps);
    }
}

#[test]
fn a_hybrid_clock_writes_four_times_a_second_and_peers_accept_it_after_each_crash() {
    let (store, now) = (Memory::default(), Cell::new(NOW));
    for millis in [10_000].into_iter().chain([1, 20, 300].repeat(30)) {
        let mut clock = Durable::new(HybridClock::new(0, || now.get()), &store).unwrap();
        for _ in 0..millis {
            now.update(|it| it + Duration::from_millis(1));
            HybridClock::new(1, || now.get()).observe(&clock.tick().unwrap()).unwrap();
        }
        assert!(millis < 10_000 || store.writes.get() == 47, "{:?}", store.writes);
        mem::forget(clock);
    }
}

#[test]
fn a_jump_past_the_reservation_takes_one_write() {
    let store = Memory::default();
    let mut clock = Durable::new(LamportClock::new(0), &store).unwrap();
    assert_eq!(clock.observe(&Timestamp::new(1 << 30, 1)), Ok(Timestamp::new((1 << 30) + 1, 0)));
    assert_eq!(store.writes.get(), 1);
}

#[test]
fn the_jump_bound_counts_from_the_stored_mark_and_nothing_wraps_round() {
    let store = Memory { mark: Cell::new(u64::MAX - 3), ..Memory::default() };
    let start = || Durable::new(LamportClock::new(0), &store).unwrap();
    assert_eq!(
        start().observe(&Timestamp::new(u64::MAX - 2, 1)),
        Ok(Timestamp::new(u64::MAX - 1, 0))
    );
    assert_eq!([start().tick(), start().tick()], [Err(Error::Overflow); 2]);
}

#[test]
fn threads_and_clocks_that_share_a_file_share_no_stamp() {
    let folder = tempfile::tempdir().unwrap();
    let file = StateFile::open(folder.path().join("clock")).unwrap();
    let clocks =
        [(); 2].map(|()| Durable::new(SharedClock::new(0), file.clone()).unwrap().with_stride(500));
    let runs = thread::scope(|scope| {
        let run = |index: usize| {
            let clock = &clocks[index];
            scope.spawn(move || {
                iter::repeat_with(|| clock.tick().unwrap()).take(10_000).collect::<Vec<_>>()
            })
        };
        [0, 0, 1, 1].map(run).map(|thread| thread.join().unwrap())
    });
    assert!(runs.iter().all(|run| run.is_sorted()));
    let all: BTreeSet<_> = runs.concat().into_iter().collect();
    assert_eq!(all.len(), 40_000);
    drop(clocks);
    assert!(
        Durable::new(LamportClock::new(0), file).unwrap().tick().unwrap() > *all.last().unwrap()
    );
}

#[test]
fn a_file_that_is_lost_stops_the_stamps_and_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("clock");
    let mut clock = Durable::new(LamportClock::new(0), StateFile::open(&path).unwrap()).unwrap();
    fs::remove_file(&path).unwrap();
    assert_eq!(clock.tick(), Err(Error::Store(StoreError::Io(io::ErrorKind::NotFound))));
}

#[test]
fn the_second_line_of_a_file_comes_and_goes_and_is_checked() {
    let folder = tempfile::tempdir().unwrap();
    let (path, first) =
        (folder.path().join("clock"), "rota-uuid-state 1 00000001700000001000 98dceb7c\n");
    let (file, whole) = (StateFile::open(&path).unwrap(), 1_700_000_001_000_000_000);
    let mark = || {
        let found = Cell::new(0);
        file.update(|mark| {
            found.set(mark);
            mark
        })
        .map(|()| found.get())
    };
    file.update(|_| whole - 250).unwrap();
    let both = fs::read_to_string(&path).unwrap();
    assert_eq!(both, format!("{first}unused 000250 2e143205\n"));
    assert_eq!(mark().unwrap(), whole - 250);
    file.update(|_| whole).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), first);

    // What a power cut can leave of that last write.
    fs::write(&path, format!("{first:0$}", both.len())).unwrap();
    assert_eq!(mark().unwrap(), whole);
    fs::write(&path, both.replace("250", "350")).unwrap();
    assert!(mark().is_err());
}

const ROLE: &str = "LAMPORT_CLOCK_TEST_FILE";

#[test]
fn no_stamp_repeats_or_falls_after_a_kill() {
    if let Some(path) = env::var_os(ROLE) {
        let path = Path::new(&path);
        let file = StateFile::open(path).unwrap();
        if path.ends_with("lamport") {
            stamp_until_killed(Durable::new(LamportClock::new(0), file).unwrap());
        } else {
            let clock = SharedHybridClock::new(0, SystemClock).with_max_ahead(Duration::MAX);
            stamp_until_killed(&Durable::new(clock, file).unwrap());
        }
    }
    let folder = tempfile::tempdir().unwrap();
    for kind in ["lamport", "hybrid"] {
        let mut last = 0;
        for count in [1, 3000, 10, 101, 5000, 1, 1, 200, 1] {
            let mut command = Command::new(env::current_exe().unwrap());
            command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
            let mut child =
                command.env(ROLE, folder.path().join(kind)).stdout(Stdio::piped()).spawn().unwrap();
            let lines = BufReader::new(child.stdout.take().unwrap()).lines();
            let mut stamps =
                lines.filter_map(|line| line.unwrap().strip_prefix("stamp ")?.parse().ok());
            let mut run: Vec<u64> = stamps.by_ref().take(count).collect();
            child.kill().and_then(|()| child.wait()).unwrap();
            run.extend(stamps);
            assert!(last < run[0] && run.is_sorted_by(|a, b| a < b), "{kind}");
            last = run[run.len() - 1];
        }
    }
}

/// Every hundredth stamp is a receipt from beyond the reservation.
fn stamp_until_killed(mut clock: impl Clock<Node = u8>) {
    loop {
        let stamps: Vec<_> =
            iter::repeat_with(|| clock.tick().unwrap().counter()).take(99).collect();
        let received = clock.observe(&Timestamp::new(stamps[98] + (1 << 32), 1)).unwrap();
        stamps
            .iter()
            .chain([&received.counter()])
            .for_each(|counter| println!("\nstamp {counter}"));
    }
}
