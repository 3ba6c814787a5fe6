//! Worker numbers for 63-bit ids.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Lines};
use std::ops::Range;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{env, thread};

use mutex_algos::locks::{Config, LockError, Worker, blocking};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::sleep;
use uuid_gen::snowflake::{Error, Layout, Snowflake, WorkerLease};
use uuid_gen::{IdGenerator, UnixTime};

use super::cluster::{Cluster, LEASE, TIMEOUT, until};

const HOUR_MILLIS: i128 = 3_600_000;

fn now_millis() -> i128 {
    UnixTime::from(SystemTime::now()).as_millis()
}

fn clock(offset_millis: i128) -> impl Fn() -> UnixTime {
    move || UnixTime::from_nanos((now_millis() + offset_millis) * 1_000_000)
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_differ_follow_the_voters_time_and_stop_with_their_lease() {
    let cluster = Cluster::up(3).await;
    let (locks, mut generators) = (cluster.client(), Vec::new());
    for offset in [0, -HOUR_MILLIS, HOUR_MILLIS] {
        let worker = locks.semaphore("ids", 3).acquire_worker().await.unwrap();
        generators.push(Snowflake::from_parts(Layout::DEFAULT, worker, clock(offset)).unwrap());
    }
    let start = now_millis();
    let mut numbers = BTreeSet::new();
    // Past the first reservation, which is a quarter of a lease.
    sleep(LEASE).await;
    for ids in &mut generators {
        let fields = Layout::DEFAULT.decode(ids.generate().unwrap());
        assert!((start..now_millis() + 250).contains(&fields.time.as_millis()), "{fields:?}");
        numbers.insert(fields.worker);
    }
    assert_eq!(numbers, [0, 1, 2].into());

    locks.shutdown().await;
    for ids in &mut generators {
        assert!(matches!(ids.generate(), Err(Error::Lease(LockError::Lost(_)))));
    }
}

/// Extends `used` to the times of `worker`. Returns `None` once that has lost its lease.
fn watch(worker: &mut Worker, used: &mut Range<u64>) -> Option<()> {
    worker.times().ok().map(|times| used.end = times.end)
}

#[tokio::test(flavor = "multi_thread")]
async fn no_two_holders_of_a_number_get_one_millisecond_under_seeded_faults() {
    let (mut rng, data) = (Xoshiro256PlusPlus::seed_from_u64(25), tempfile::tempdir().unwrap());
    let directory = |voter: usize| data.path().join(voter.to_string());
    let mut cluster = Cluster::down(3);
    (0..3).for_each(|voter| cluster.start(voter, |it| it.new_group().data(directory(voter))));
    let mut previous = 0..0;
    for _ in 0..12 {
        let locks = cluster.client();
        // A restart of all voters can cost the lease before there is a worker.
        let Ok(mut worker) = locks.semaphore("ids", 1).acquire_worker().await else { continue };
        let Ok(mut used) = worker.times() else { continue };
        assert!(previous.end <= used.start, "{previous:?} and {used:?}");
        for _ in 0..rng.random_range(0..3) {
            let voters = [0..1, 2..3, 0..3][rng.random_range(0..3)].clone();
            for voter in voters.clone() {
                cluster.stop(voter).await;
            }
            sleep(Duration::from_millis(rng.random_range(0..200))).await;
            voters.for_each(|voter| cluster.start(voter, |it| it.data(directory(voter))));
            watch(&mut worker, &mut used);
        }
        if rng.random() {
            let _ = cluster.client().break_lock("ids", TIMEOUT).await;
            let state = std::cell::RefCell::new((&mut worker, &mut used));
            until(async || {
                let (worker, used) = &mut *state.borrow_mut();
                watch(worker, used).is_none()
            })
            .await;
        }
        previous = used;
    }
    assert!(!previous.is_empty());
}

const ROLE: &str = "ROTA_TEST_WORKER";

/// A child that prints ids until its lease is over. Its clock runs `offset` ms from the true time.
struct Process(Child, Lines<BufReader<ChildStdout>>);

impl Process {
    fn start(voters: &str, offset: i128) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
        let mut child =
            command.env(ROLE, format!("{voters} {offset}")).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    fn ids(&mut self) -> impl Iterator<Item = u64> {
        self.1.by_ref().filter_map(|line| line.unwrap().strip_prefix("id ")?.parse().ok())
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    fn play(role: &str) {
        let (voters, offset) = role.split_once(' ').unwrap();
        let locks = blocking::Locks::connect(Config::new(voters.parse().unwrap())).unwrap();
        let worker = locks.semaphore("ids", 1).acquire_worker().unwrap();
        let mut ids =
            Snowflake::from_parts(Layout::DEFAULT, worker, clock(offset.parse().unwrap())).unwrap();
        loop {
            match ids.generate() {
                Ok(id) => println!("id {id}"),
                Err(Error::Exhausted) => {}
                Err(error) => return assert!(matches!(error, Error::Lease(LockError::Lost(_)))),
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_paused_holder_and_a_successor_whose_clock_is_behind_share_no_id() {
    if let Ok(role) = env::var(ROLE) {
        return Process::play(&role);
    }
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let cluster = runtime.block_on(Cluster::up(3));
    let voters = cluster.list(&[0, 1, 2]).to_string();

    let mut paused = Process::start(&voters, 0);
    let mut all: Vec<_> = paused.ids().take(20_000).collect();
    paused.signal(Signal::STOP);
    // By the time it has the number, this clock shows the times of the first holder's ids.
    let mut killed = Process::start(&voters, -LEASE.as_millis().cast_signed() - 100);
    let second: Vec<_> = killed.ids().take(20_000).collect();
    paused.signal(Signal::CONT);
    all.extend(paused.ids());
    assert!(paused.0.wait().unwrap().success(), "it must fail for its lease");
    killed.signal(Signal::KILL);
    all.extend(second.into_iter().chain(killed.ids()));
    all.extend(Process::start(&voters, -HOUR_MILLIS).ids().take(20_000));

    assert!(all.len() >= 60_000 && all.is_sorted_by(|a, b| a < b));
}
