//! The state file. Real processes are in `processes.rs`.

use std::cell::Cell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, iter, mem, thread};

use tempfile::TempDir;
use uuid_gen::scoped::Timestamps;
use uuid_gen::{Error, IdGenerator, SharedV7, StateError, StateFile, Uuid, V6, V7};

use crate::scripted::{NOW, assert_rising, frozen, millis, readings, seeded, take};

/// As the first release writes it.
const FORMAT_1: &str = "rota-uuid-state 1 00000001700000001000 98dceb7c\n";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("ids")
    }

    fn open(&self) -> StateFile {
        StateFile::open(self.path()).unwrap()
    }

    fn text(&self) -> String {
        fs::read_to_string(self.path()).unwrap()
    }

    fn v7(&self, now: u64) -> impl IdGenerator<Id = Uuid, Error = Error<std::convert::Infallible>> {
        V7::from_parts(seeded(1), frozen(now)).with_state(self.open())
    }
}

#[test]
fn it_is_written_ahead_and_about_once_a_second() {
    let (folder, now) = (Folder::new(), Cell::new(NOW));
    let clock = || Duration::from_millis(now.get());
    let mut ids = V7::from_parts(seeded(1), clock).with_state(folder.open());
    let mut records = HashSet::new();
    for time in NOW..NOW + 3000 {
        now.set(time);
        assert_eq!(millis(ids.generate().unwrap()), time);
        records.insert(folder.text());
    }
    assert!(records.len() == 3 && records.contains(FORMAT_1), "{records:?}");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}

#[test]
fn a_file_of_the_first_format_opens() {
    let folder = Folder::new();
    for text in [FORMAT_1, FORMAT_1.trim_end(), &FORMAT_1.replace('\n', "\r\n\r\n")] {
        fs::write(folder.path(), text).unwrap();
        let ids = [(); 2].map(|()| folder.v7(NOW).generate().unwrap());
        assert!(ids[0] < ids[1] && ids.map(millis) == [NOW + 1000; 2]);
    }
}

#[test]
fn the_golden_file_is_what_a_generator_writes_and_the_next_goes_on_from_it() {
    let (golden, written, copied) = (include_str!("golden/state"), Folder::new(), Folder::new());
    let mut ids = written.v7(NOW);
    ids.generate().unwrap();
    assert_eq!(written.text(), golden);
    fs::write(copied.path(), golden).unwrap();
    assert_eq!(millis(copied.v7(NOW).generate().unwrap()), NOW + 1000);
}

#[test]
fn restarts_do_not_drive_the_time_ahead() {
    let folder = Folder::new();
    for run in 0..20 {
        assert_eq!(millis(folder.v7(NOW + run).generate().unwrap()), NOW + run);
        let shared = SharedV7::from_clock(frozen(NOW + run)).with_state(folder.open());
        drop(shared);
    }
    let shared = SharedV7::from_clock(frozen(NOW + 50)).with_state(folder.open());
    shared.generate().unwrap();
    drop(shared);
    for crashes in 0..20 {
        let mut ids = folder.v7(NOW + 100);
        let ahead = if crashes == 0 { 0 } else { 999 + crashes };
        assert_eq!(millis(ids.generate().unwrap()), NOW + 100 + ahead);
        mem::forget(ids);
    }
}

#[test]
fn short_lived_generators_hand_on_the_rest_of_their_millisecond() {
    let folder = Folder::new();
    let v7 = || take(folder.v7(NOW), 3);
    let shared = || take(SharedV7::from_clock(frozen(NOW)).with_state(folder.open()), 3);
    let ids: Vec<_> = (0..200).flat_map(|_| [v7(), shared()]).flatten().collect();
    assert_rising(&ids, 7);
    assert_eq!(millis(ids[1199]), NOW + 1);

    let v6 = |_| take(V6::from_parts(seeded(1), frozen(NOW)).with_state(folder.open()), 3);
    let ids: Vec<_> = (0..200).flat_map(v6).collect();
    assert_rising(&ids, 6);
    assert_eq!(millis(ids[599]), NOW + 1);

    // Once the clock has passed the mark, the file has one line again.
    folder.v7(NOW + 999).generate().unwrap();
    assert_eq!(folder.text(), FORMAT_1);
}

#[test]
fn two_generators_on_one_file_share_nothing_and_a_later_start_is_above_both() {
    let (folder, now) = (Folder::new(), Cell::new(NOW));
    let clock = || Duration::from_millis(now.get());
    let generator =
        || V6::from_parts(seeded(1), clock).with_node([2; 6]).unwrap().with_state(folder.open());
    let (mut pair, mut all) = ([generator(), generator()], HashSet::new());
    for step in 0..60 {
        now.set(NOW + step * 70 % 3000);
        assert!(pair.iter_mut().flat_map(|ids| take(ids, 3000)).all(|id| all.insert(id)));
    }
    // The one with the earlier reservation must not lower the mark.
    let [first, second] = pair;
    drop((second, first));
    now.set(0);
    assert!(generator().generate().unwrap() > all.into_iter().max().unwrap());
}

#[test]
fn threads_stay_within_the_reservations_of_their_generator() {
    let (folder, readings) = (Folder::new(), AtomicU64::new(0));
    let clock = || Duration::from_millis(NOW + readings.fetch_add(1, Ordering::Relaxed));
    let shared = [(); 2].map(|()| SharedV7::from_clock(clock).with_state(folder.open()));
    let runs = thread::scope(|scope| {
        let threads = [0, 0, 1, 1].map(|index| {
            let ids = &shared[index];
            scope.spawn(move || take(ids, 5000))
        });
        threads.map(|thread| thread.join().unwrap())
    });
    for ids in &runs {
        assert_rising(ids, 7);
    }
    let times = |runs: &[Vec<_>]| runs.concat().into_iter().map(millis).collect::<HashSet<_>>();
    assert!(times(&runs[..2]).is_disjoint(&times(&runs[2..])));
    drop(shared);
    assert!(folder.v7(0).generate().unwrap() > runs.concat().into_iter().max().unwrap());
}

#[test]
fn a_clock_before_1970_does_not_escape_the_file() {
    let folder = Folder::new();
    let start =
        |millis: i64| V6::from_parts(seeded(1), readings([millis])).with_state(folder.open());
    let ids = [-60_000, -60_000, 5, -60_000].map(|millis| start(millis).generate().unwrap());
    assert_rising(&ids, 6);
}

#[test]
fn a_batch_that_crosses_a_millisecond_is_reserved_whole() {
    // The clock falls far behind, so the reservation is as short as it can be.
    let mut ids = V7::from_parts(seeded(1), readings(iter::once(NOW).chain(iter::repeat(0))));
    let (mut batch, folder) = ([Uuid::nil(); 256], Folder::new());
    // Up to the last 256 values of the counter, whose high 12 bits follow the version.
    while ids.generate().unwrap().as_fields().2 != 0x7FFF {}
    let mut ids = ids.with_state(folder.open());
    ids.fill(&mut batch).unwrap();
    assert_eq!([batch[0], batch[255]].map(millis), [NOW, NOW + 1]);
    mem::forget(ids);
    assert_eq!(millis(folder.v7(0).generate().unwrap()), NOW + 2);
}

#[test]
fn timestamps_outlast_a_restart_too() {
    let folder = Folder::new();
    let name =
        |now| Timestamps::from_clock(frozen(now)).with_state(folder.open()).generate().unwrap();
    assert_eq!([name(NOW), name(5)], [NOW * 1_000_000, (NOW + 1) * 1_000_000]);
}

#[test]
fn any_damage_is_an_error_and_the_file_stays_as_it_is() {
    let (folder, good) = (Folder::new(), FORMAT_1.trim_end().as_bytes());
    let cut = (0..good.len()).map(|len| good[..len].to_vec());
    let flipped = (0..good.len() * 8).map(|bit| {
        let mut bytes = good.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    for bytes in cut.chain(flipped).chain([FORMAT_1.repeat(2).into(), vec![0; 1 << 20]]) {
        fs::write(folder.path(), &bytes).unwrap();
        let error = StateFile::open(folder.path()).unwrap_err();
        assert!(matches!(error, StateError::Damaged { .. } | StateError::NewerFormat { .. }));
        assert_eq!(fs::read(folder.path()).unwrap(), bytes);
    }
    fs::write(folder.path(), "rota-uuid-state 2").unwrap();
    let newer = StateFile::open(folder.path());
    assert!(matches!(newer, Err(StateError::NewerFormat { format: 2, .. })));
    assert!(matches!(StateFile::open(&folder.0), Err(StateError::Damaged { .. })));
    assert!(matches!(StateFile::open(folder.path().join("a")), Err(StateError::Io { .. })));
}

#[test]
fn a_file_that_is_lost_in_use_stops_the_ids_until_it_is_back() {
    let folder = Folder::new();
    let (mut owned, shared) = (folder.v7(NOW), SharedV7::new().with_state(folder.open()));
    fs::remove_file(folder.path()).unwrap();
    for _ in 0..2 {
        assert!(matches!(owned.generate(), Err(Error::State(_))));
        assert!(matches!(shared.generate(), Err(Error::State(_))));
    }
    fs::write(folder.path(), FORMAT_1).unwrap();
    assert_eq!(millis(owned.generate().unwrap()), NOW + 1000);
}

#[test]
fn a_mark_past_the_end_of_a_version_stays_an_error() {
    let folder = Folder::new();
    assert!(matches!(folder.v7((1 << 48) - 1).generate(), Err(Error::TimeOutOfRange)));
    fs::write(folder.path(), "rota-uuid-state 1 00000281474976711655 b80eccda").unwrap();
    let mut v6 = V6::from_parts(seeded(1), frozen(NOW)).with_state(folder.open());
    let shared = SharedV7::new().with_state(folder.open());
    for _ in 0..3 {
        assert!(matches!(v6.generate(), Err(Error::TimeOutOfRange)));
        assert!(matches!(shared.generate(), Err(Error::TimeOutOfRange)));
    }
}

#[test]
fn the_highest_mark_is_an_error_and_stays() {
    let (folder, text) = (Folder::new(), "rota-uuid-state 1 18446744073709551615 f215af2a\n");
    fs::write(folder.path(), text).unwrap();
    assert!(matches!(folder.v7(NOW).generate(), Err(Error::TimeOutOfRange)));
    assert_eq!(folder.text(), text);
}
