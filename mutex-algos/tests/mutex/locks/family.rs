//! Elections, readers, semaphores and multi-locks, through the API.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mutex_algos::Error;
use mutex_algos::locks::{
    Config, Denial, Guard, JoinError, LockError, Locks, Observation, Observer, Voters,
};
use tokio::task::{JoinSet, yield_now};
use tokio::time::timeout;

use super::cluster::{Cluster, TIMEOUT, denial, until};

/// The value and the token of the next leader that it shows.
async fn next_leader(observer: &mut Observer) -> (String, u64) {
    loop {
        if let Observation::Leader(leader) =
            timeout(TIMEOUT, observer.next()).await.unwrap().unwrap()
        {
            return (leader.value.as_str().unwrap().into(), leader.token.get());
        }
    }
}

#[tokio::test]
async fn an_observer_follows_values_and_leaders_until_its_node_stops() {
    let mut cluster = Cluster::up(3).await;
    let [first, second, watcher] = [(); 3].map(|()| cluster.client());
    let mut observer = watcher.observe("job").unwrap();
    assert_eq!(observer.next().await, Some(Observation::NoLeader));

    let term = first.elect("job", "a").await.unwrap();
    assert_eq!(next_leader(&mut observer).await, ("a".into(), term.token().get()));
    assert!(matches!(denial(second.try_elect("job", "b").await), Denial::Busy(_)));
    let longest = "x".repeat(4096);
    term.publish(&longest).unwrap();
    assert_eq!(next_leader(&mut observer).await, (longest, term.token().get()));

    let (next, ()) = tokio::join!(second.elect_within("job", "b", TIMEOUT), term.resign());
    let next = next.unwrap();
    assert_eq!(next_leader(&mut observer).await, ("b".into(), next.token().get()));
    cluster.stop(0).await;
    cluster.stop(1).await;
    assert_eq!(observer.next().await, Some(Observation::OutOfTouch));
    watcher.shutdown().await;
    assert_eq!((observer.next().await, observer.next().await), (None, None));
}

#[tokio::test]
async fn the_work_of_a_term_is_dropped_when_the_term_is_lost() {
    let cluster = Cluster::up(1).await;
    let term = cluster.client().elect("job", "a").await.unwrap();
    assert_eq!(term.run(async { 7 }).await.unwrap(), 7);

    let held = Arc::new(());
    let work = {
        let held = Arc::clone(&held);
        async move { (pending::<()>().await, held) }
    };
    let (outcome, broken) =
        tokio::join!(term.run(work), cluster.voter(0).break_lock("job", TIMEOUT));
    assert_eq!(outcome.unwrap_err().to_string(), r#"the lock "job" was lost"#);
    assert_eq!((broken.unwrap().len(), Arc::strong_count(&held)), (1, 1));
    assert!(term.run(async { panic!("it runs without the lock") }).await.is_err());
    assert!(matches!(term.publish("b"), Err(LockError::Lost(_))));
}

#[tokio::test]
async fn readers_share_a_lock_and_are_listed_and_broken_together() {
    let cluster = Cluster::up(3).await;
    let (locks, other) = (cluster.client(), cluster.client());
    let readers = [locks.read("a").await.unwrap(), other.try_read("a").await.unwrap()];
    let taken = denial(locks.try_lock("a").await).to_string();
    assert!(taken.ends_with(", and by 1 more"), "{taken}");
    until(async || locks.status(TIMEOUT).await.unwrap().locks()[0].holders.len() == 2).await;

    let broken = locks.break_lock("a", TIMEOUT).await.unwrap();
    assert!(broken.len() == 2 && broken.iter().all(|holder| holder.is_reader));
    let writer = other.lock("a").await.unwrap();
    assert!(readers.iter().all(|reader| !reader.is_held() && reader.token() < writer.token()));
    assert!(matches!(denial(locks.read_within("a", TIMEOUT / 1000).await), Denial::Busy(_)));
}

#[tokio::test]
async fn a_break_ends_more_readers_than_a_voter_lists() {
    let cluster = Cluster::up(3).await;
    let (locks, mut readers) = (cluster.client(), Vec::new());
    for _ in 0..1100 {
        readers.push(locks.read("a").await.unwrap());
    }
    // The last have entered by proxy, and are about to tell the other voters.
    until(async || {
        let status = locks.status(TIMEOUT).await.unwrap();
        status.voters().all(|(_, it)| it.unwrap().listed.iter().any(|it| it.holding == 1100))
    })
    .await;
    assert_eq!(locks.break_lock("a", TIMEOUT).await.unwrap().len(), 1100);
    until(async || readers.iter().all(Guard::was_broken)).await;
}

/// A voter that took it for an expiry would skip all the tokens of its vote.
#[tokio::test]
async fn a_release_that_waits_for_the_voters_uses_up_no_tokens() {
    let cluster = Cluster::up(1).await;
    let locks = cluster.client();
    let guard = locks.lock("a").await.unwrap();
    let token = guard.token().get();
    guard.release().await;
    assert_eq!(locks.lock("a").await.unwrap().token().get(), token + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_two_tasks_have_one_slot_of_a_semaphore() {
    let cluster = Cluster::up(3).await;
    let (slots, mut tasks) = (Arc::new([(); 3].map(|()| AtomicBool::new(false))), JoinSet::new());
    for locks in [cluster.voter(0).clone(), cluster.client(), cluster.client()] {
        for _ in 0..200 {
            let (semaphore, slots) = (locks.semaphore("s", 3), Arc::clone(&slots));
            tasks.spawn(async move {
                let permit = semaphore.acquire().await.unwrap();
                assert!(!slots[permit.slot()].swap(true, Ordering::SeqCst));
                yield_now().await;
                slots[permit.slot()].store(false, Ordering::SeqCst);
            });
        }
    }
    timeout(TIMEOUT, tasks.join_all()).await.unwrap();
}

#[tokio::test]
async fn the_largest_semaphore_fills_up_and_is_listed_whole() {
    let cluster = Cluster::up(3).await;
    let locks = cluster.client();
    let (semaphore, mut permits) = (locks.semaphore("s", 1024), Vec::new());
    for slot in 0..1024 {
        permits.push(semaphore.acquire_within(TIMEOUT).await.unwrap());
        assert_eq!(permits[slot].slot(), slot);
    }
    assert!(matches!(denial(semaphore.try_acquire().await), Denial::Busy(_)));
    assert!(matches!(denial(locks.semaphore("s", 2).acquire().await), Denial::Mismatch { .. }));
    let listed = locks.status_of("s", TIMEOUT).await.unwrap().locks().remove(0);
    assert_eq!((listed.permits, listed.holding, listed.holders.len()), (Some(1024), 1024, 1024));
}

#[tokio::test]
async fn the_largest_multi_locks_are_taken_whole() {
    let cluster = Cluster::up(3).await;
    let (locks, other) = (cluster.client(), cluster.client());
    let names: Vec<_> = (0..256).map(|number| format!("{number:01024}")).collect();
    let mut tasks = JoinSet::new();
    for (locks, step) in [&locks, &other].into_iter().cycle().zip(0..20) {
        let (locks, mut names) = (locks.clone(), names.clone());
        names.rotate_left(step);
        tasks.spawn(async move { locks.lock_all(names).await.unwrap().names().len() });
    }
    assert_eq!(timeout(TIMEOUT, tasks.join_all()).await.unwrap(), [256; 20]);

    let both = locks.lock_all_within(["b", "a", "b"], TIMEOUT).await.unwrap();
    assert_eq!((both.name(), both.names().len()), ("a", 2));
    assert!(matches!(denial(other.try_lock_all(["c", "b"]).await), Denial::Busy(_)));
}

/// No voter is up, so none of these can have waited for one.
#[tokio::test]
async fn requests_past_a_limit_are_refused_at_once() {
    let locks = Cluster::down(1).client();
    let refusals = [
        (locks.elect("a", [0; 4097]).await.err(), Error::ValueLength(4097)),
        (locks.semaphore("a", 0).acquire().await.err(), Error::Permits(0)),
        (locks.semaphore("a", 1025).try_acquire().await.err(), Error::Permits(1025)),
        (locks.lock_all([""; 0]).await.err(), Error::NameCount),
        (locks.lock_all(std::iter::repeat("a")).await.err(), Error::NameCount),
        (locks.read("").await.err(), Error::NameLength(0)),
        (locks.observe("n".repeat(1025)).err(), Error::NameLength(1025)),
    ];
    for (refusal, expected) in refusals {
        assert!(
            matches!(refusal, Some(LockError::Invalid(error)) if error == expected),
            "{expected}"
        );
    }
}

#[tokio::test]
async fn bind_listens_on_the_voters_own_address_or_says_why_not() {
    let taken = Cluster::down(1);
    let in_use = Locks::bind(taken.config.clone(), taken.addresses[0].to_string()).await;
    assert!(matches!(in_use, Err(JoinError::Listen(..))));
    let unlisted = Locks::bind(taken.config.clone(), "127.0.0.1:1").await;
    assert!(matches!(unlisted, Err(JoinError::NotAVoter { .. })));

    // Another test may take the port in between.
    for _ in 0..10 {
        let address = Cluster::down(1).addresses.remove(0);
        let config = Config::new(Voters::new([&address]).unwrap()).new_group();
        if let Ok(_voter) = Locks::bind(config.clone(), address.to_string()).await {
            return assert!(Locks::connect(config).unwrap().lock("a").await.unwrap().is_held());
        }
    }
    panic!("no port was free");
}
