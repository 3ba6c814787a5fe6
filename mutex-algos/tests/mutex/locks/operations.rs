//! What an operator does to a running group.

use std::time::Duration;

use mutex_algos::locks::{ChangeError, Config, Denial, JoinError, LockError, Locks, NotReady};
use tempfile::{TempDir, tempdir};
use tokio::time::timeout;

use super::cluster::{Cluster, LEASE, TIMEOUT, denial, until};

/// Starts `voter` on its own directory, with these voters as its list.
fn start(cluster: &mut Cluster, data: &TempDir, voter: usize, list: &[usize], lease: Duration) {
    let config = Config::new(cluster.list(list)).max_lease(lease).new_group();
    cluster.start(voter, |_| config.data(data.path().join(voter.to_string())));
}

/// The first three of five voters are a group.
async fn durable(lease: Duration) -> (Cluster, TempDir) {
    let (mut cluster, data) = (Cluster::down(5), tempdir().unwrap());
    cluster.config = Config::new(cluster.list(&[0, 1, 2])).max_lease(lease);
    (0..3).for_each(|voter| start(&mut cluster, &data, voter, &[0, 1, 2], lease));
    for voter in 0..3 {
        cluster.until_ready(voter).await;
    }
    (cluster, data)
}

#[tokio::test]
async fn voters_are_replaced_under_a_holder_and_a_waiter() {
    let (mut cluster, data) = durable(LEASE).await;
    let (locks, idle) = (cluster.client(), cluster.client());
    let guard = locks.lock("a").await.unwrap();
    idle.voters(TIMEOUT).await.unwrap();
    let waiter = tokio::spawn({
        let locks = cluster.client();
        async move { locks.lock("a").await.unwrap().token() }
    });
    for (next, gone) in [(&[2, 3, 4][..], &[0, 1][..]), (&[4], &[2, 3])] {
        if next.len() == 3 {
            for voter in [3, 4] {
                start(&mut cluster, &data, voter, next, LEASE);
            }
        }
        locks.set_voters(&cluster.list(next)).await.unwrap();
        for &voter in gone {
            cluster.stop(voter).await;
        }
        assert_eq!(idle.voters(TIMEOUT).await.unwrap(), cluster.list(next));
    }
    assert!(timeout(2 * LEASE, guard.lost()).await.is_err() && !waiter.is_finished());
    let token = guard.token();
    drop(guard);
    assert!(waiter.await.unwrap() > token);
}

#[tokio::test]
async fn any_spelling_of_any_voter_leads_to_the_group() {
    let (mut cluster, data) = durable(LEASE).await;
    let alias =
        |cluster: &Cluster, voter: usize| format!("localhost:{}", cluster.addresses[voter].port());
    let locks = Locks::connect(Config::new(alias(&cluster, 0).parse().unwrap())).unwrap();
    let _guard = locks.lock("a").await.unwrap();
    assert!(matches!(denial(cluster.client().try_lock("a").await), Denial::Busy(_)));

    start(&mut cluster, &data, 3, &[0, 1, 3], LEASE);
    let twice = format!("{},{},{}", cluster.addresses[0], alias(&cluster, 0), cluster.addresses[3]);
    let error = locks.set_voters(&twice.parse().unwrap()).await.unwrap_err();
    assert!(
        matches!(&error, LockError::NotChanged(it) if matches!(**it, ChangeError::ListedTwice(_)))
    );
    let next = [0, 1, 3].map(|voter| alias(&cluster, voter)).join(",");
    locks.set_voters(&next.parse().unwrap()).await.unwrap();
    assert_eq!(locks.voters(TIMEOUT).await.unwrap(), cluster.list(&[0, 1, 3]));
}

/// A recovery period would outlast the test.
#[tokio::test]
async fn a_rolling_restart_needs_no_recovery_and_loses_no_lock() {
    let (mut cluster, data) = durable(10 * TIMEOUT).await;
    let guard = cluster.client().lock("a").await.unwrap();
    for voter in [0, 1, 2, 0] {
        cluster.stop(voter).await;
        start(&mut cluster, &data, voter, &[0, 1, 2], 10 * TIMEOUT);
        cluster.until_ready(voter).await;
    }
    assert!(matches!(denial(cluster.client().try_lock("a").await), Denial::Busy(_)));
    guard.release().await;
    drop(cluster.client().try_lock("a").await.unwrap());
}

#[tokio::test]
async fn a_directory_refuses_another_list_and_another_voter() {
    let (mut cluster, data) = durable(LEASE).await;
    cluster.stop(0).await;
    let join = |voter: usize, list: &[usize]| {
        let config = Config::new(cluster.list(list)).data(data.path().join("0"));
        Locks::join(config, &cluster.addresses[voter], cluster.listener(voter)).unwrap_err()
    };
    let known = cluster.list(&[0, 1, 2]);
    assert!(
        matches!(join(0, &[0, 1, 3]), JoinError::DataOfOtherGroup { voters, .. } if voters == known)
    );
    assert!(matches!(join(3, &[0, 1, 3]), JoinError::DataOfOtherVoter { .. }));

    cluster.start(0, |config| config);
    let not_ready = async || cluster.voter(0).health().await.unwrap().not_ready;
    until(async || not_ready().await == Some(NotReady::OtherDirectory)).await;
    cluster.client().set_voters(&known).await.unwrap();
    cluster.until_ready(0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_try_after_a_release_succeeds_and_of_three_tries_one_does() {
    let (cluster, _data) = durable(TIMEOUT).await;
    let nodes = [cluster.voter(0).clone(), cluster.client(), cluster.client()];
    for turn in 0..300 {
        nodes[turn % 3].try_lock("a").await.unwrap().release().await;
    }
    for round in 0..100 {
        let attempt = |node: usize| nodes[node].try_lock(round.to_string());
        let outcomes = <[_; 3]>::from(tokio::join!(attempt(0), attempt(1), attempt(2)));
        assert_eq!(outcomes.iter().flatten().count(), 1, "{outcomes:?}");
    }
}

#[tokio::test]
async fn a_holder_is_shown_by_its_label_and_can_be_broken() {
    let cluster = Cluster::up(3).await;
    let operator = cluster.client();
    assert_eq!(operator.break_lock("a", TIMEOUT).await.unwrap(), []);
    let hung = Locks::connect(cluster.config.clone().label("the night job")).unwrap();
    let guard = hung.lock("a").await.unwrap();
    let taken = operator.try_lock("a").await.unwrap_err().to_string();
    assert!(taken.starts_with(r#"the lock is taken by "the night job""#), "{taken}");

    let broken = operator.break_lock("a", TIMEOUT).await.unwrap().remove(0);
    assert_eq!((&*broken.label, Some(broken.request)), ("the night job", guard.id()));
    let mut end = Duration::ZERO;
    while let Some(later) = guard.lease_end(end).await {
        end = later;
    }
    assert!(guard.was_broken() && !guard.is_held());
    guard.release().await;
    let _next = operator.lock("a").await.unwrap();
    assert!(mutex_algos::protocol_net::monotonic() >= end);
    let label = &operator.status_of("a", TIMEOUT).await.unwrap().locks()[0].holders[0].label;
    assert!(label.ends_with(&format!(":{}", std::process::id())), "{label}");
}
