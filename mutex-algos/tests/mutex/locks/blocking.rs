//! The blocking API, from threads that have no runtime.

use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use mutex_algos::locks::blocking::Locks;
use mutex_algos::locks::{Config, Denial, JoinError, Observation, Voters};

use super::cluster::{LEASE, TIMEOUT, denial};

/// The only voter, and the settings of its clients.
fn voter(lease: Duration) -> (Locks, Config) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let me = listener.local_addr().unwrap().into();
    let config = Config::new(Voters::new([&me]).unwrap()).max_lease(lease);
    (Locks::join(config.clone().new_group(), &me, listener).unwrap(), config)
}

#[test]
fn a_lock_is_renewed_while_its_thread_is_busy() {
    let (voter, config) = voter(LEASE);
    let guard = Locks::connect(config).unwrap().lock("a").unwrap();
    thread::sleep(2 * LEASE);
    assert!(guard.check().is_ok() && !guard.lost_within(Duration::ZERO));
    assert!(matches!(denial(voter.try_lock("a")), Denial::Busy(_)));

    voter.call(async |locks| locks.break_lock("a", TIMEOUT).await).unwrap();
    assert!(guard.lost_within(TIMEOUT) && guard.was_broken() && guard.check().is_err());
}

/// A lease outlasts the test, so only releases can free the locks.
#[test]
fn the_last_handle_to_be_dropped_delivers_all_releases() {
    let (voter, config) = voter(10 * TIMEOUT);
    let client = Locks::connect(config).unwrap();
    let guards: Vec<_> = (0..5000).map(|name| client.lock(name.to_string()).unwrap()).collect();
    drop(client);
    drop(guards);
    for name in ["0", "4999"] {
        assert!(voter.lock_within(name, TIMEOUT).is_ok());
    }
}

#[test]
fn each_kind_of_lock_has_its_blocking_form() {
    let (voter, config) = voter(LEASE);
    let client = Locks::connect(config.clone()).unwrap();
    let mut observer = voter.observe("job").unwrap();
    assert_eq!(observer.next(), Some(Observation::NoLeader));
    let term = client.elect("job", "a").unwrap();
    term.publish("b").unwrap();
    assert!(observer.any(|seen| seen.leader().is_some_and(|it| it.value.as_bytes() == b"b")));
    assert!(voter.try_elect("job", "c").is_err());
    term.resign();
    assert_eq!(observer.next_within(TIMEOUT), Some(Observation::NoLeader));

    let _readers = [client.read("r").unwrap(), voter.try_read("r").unwrap()];
    assert!(client.try_lock_all(["q", "r"]).is_err());
    assert_eq!(client.lock_all(["q", "p"]).unwrap().names().len(), 2);
    let semaphore = client.semaphore("s", 2);
    let permits = [semaphore.acquire().unwrap(), semaphore.try_acquire().unwrap()];
    assert_eq!([permits[0].slot(), permits[1].slot()], [0, 1]);
    thread::scope(|scope| {
        let waiter = scope.spawn(|| semaphore.acquire_within(TIMEOUT).unwrap().slot());
        let [_kept, released] = permits;
        released.release();
        assert_eq!(waiter.join().unwrap(), 1);
    });
    voter.shutdown();
    assert_eq!(observer.next(), None);
    assert!(matches!(Locks::bind(config, "nonsense"), Err(JoinError::ServerAddress(_))));
}

/// More calls than a task's budget allows between two yields.
#[tokio::test]
async fn a_blocking_call_works_in_an_async_task() {
    let (voter, _) = voter(10 * TIMEOUT);
    for _ in 0..300 {
        let guard = voter.lock("a").unwrap();
        assert!(!guard.lost_within(Duration::ZERO));
    }
}

/// A lease outlasts the test, so only the release can free the lock.
#[test]
fn an_async_main_that_ends_without_a_shutdown_still_releases() {
    use tokio::runtime::Builder;
    let (voter, config) = voter(10 * TIMEOUT);
    for mut runtime in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        runtime.enable_all().build().unwrap().block_on(async {
            let locks = mutex_algos::locks::Locks::connect(config.clone()).unwrap();
            let _guard = locks.lock("a").await.unwrap();
        });
        assert!(voter.lock_within("a", TIMEOUT).is_ok());
    }
}
