use std::time::Duration;

use mutex_algos::locks::{Config, JoinError, LockError, Locks, Voters};
use mutex_algos::named::Denial;
use mutex_algos::protocol_core::{Broadcast, Group, NodeId};
use mutex_algos::protocol_net::{self, Node, ServerAddress, Tls, guest_id, make_certificates};
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;

use super::cluster::{Cluster, LEASE, TIMEOUT, denial};

#[tokio::test]
async fn the_first_release_and_this_one_refuse_each_other() {
    // What its voters and clients are to the network.
    let old = |me, address: &ServerAddress| {
        let name = format!("the lock voters {address} (rota-locks/1)");
        protocol_net::Config::new(me, [(NodeId(0), address)]).group_name(name).max_guests(9)
    };
    let machine = || Broadcast::<u8>::new(Group::new(NodeId(0), 1).unwrap());

    let cluster = Cluster::down(1);
    let _voter = Node::start(machine(), cluster.listener(0), old(NodeId(0), &cluster.addresses[0]));
    let error = cluster.client().lock_within("a", TIMEOUT).await.unwrap_err();
    assert!(
        matches!(error, LockError::Refused { .. }) && error.to_string().contains("rota-locks/1")
    );

    let cluster = Cluster::up(1).await;
    let client =
        Node::start(machine(), None, old(guest_id().unwrap(), &cluster.addresses[0])).unwrap();
    let failures = client.troubles().wait_for(|it| !it.is_empty()).await.unwrap().clone();
    assert!(
        failures[&NodeId(0)].is_refusal && failures[&NodeId(0)].reason.contains("rota-locks/5")
    );
}

#[tokio::test]
async fn a_lease_above_the_maximum_is_refused_and_the_default_gives_way() {
    let cluster = Cluster::up(3).await;
    let greedy = Locks::connect(cluster.config.clone().lease(TIMEOUT)).unwrap();
    assert_eq!(denial(greedy.lock("a").await), Denial::LeaseTooLong { lease: TIMEOUT, max: LEASE });
    let unaware = Locks::connect(cluster.config.clone().max_lease(TIMEOUT)).unwrap();
    let guard = unaware.lock("a").await.unwrap();
    assert!(matches!(denial(unaware.lock_within("a", LEASE).await), Denial::Busy(_)));
    assert!(guard.is_held());
}

#[tokio::test]
async fn a_voter_behind_two_addresses_has_one_vote() {
    let mut cluster = Cluster::up(3).await;
    cluster.stop(1).await;
    cluster.stop(2).await;
    let (alias, real) = (cluster.listener(1), cluster.addresses[0].to_string());
    tokio::spawn(async move {
        while let Ok((mut near, _)) = alias.accept().await {
            let mut far = TcpStream::connect(&real).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut near, &mut far).await });
        }
    });
    let outcome = cluster.client().lock_within("a", 2 * LEASE).await;
    assert_eq!(denial(outcome), Denial::NoMajority { answering: 1, voters: 3 });
}

#[tokio::test]
async fn a_second_process_that_joins_as_the_same_voter_stops() {
    let (cluster, elsewhere) = (Cluster::up(3).await, Cluster::down(1));
    for (voter, address) in cluster.addresses.iter().enumerate() {
        let duplicate =
            Locks::join(cluster.config.clone(), address, elsewhere.listener(0)).unwrap();
        let error = duplicate.lock_within("a", TIMEOUT).await.unwrap_err();
        assert!(matches!(&error, LockError::DuplicateVoter(at) if at == address), "{error}");
        drop(cluster.voter(voter).lock("a").await.unwrap());
    }
}

#[tokio::test]
async fn with_tls_only_the_groups_certificates_get_in() {
    let [ours, theirs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    for folder in [&ours, &theirs] {
        make_certificates(folder.path(), ["127.0.0.1"]).unwrap();
    }
    let mut cluster = Cluster::down(3);
    for voter in 0..3 {
        cluster
            .start(voter, |config| config.tls(Tls::load_host(ours.path(), "127.0.0.1").unwrap()));
    }
    let guest =
        |folder| Locks::connect(cluster.config.clone().tls(Tls::load_guest(folder).unwrap()));
    assert!(guest(ours.path()).unwrap().lock("a").await.unwrap().is_held());
    for stranger in [guest(theirs.path()).unwrap(), cluster.client()] {
        let error = stranger.lock_within("b", TIMEOUT).await.unwrap_err();
        assert!(error.to_string().contains("TLS"), "{error}");
    }
}

#[tokio::test]
async fn bad_settings_and_names_are_errors() {
    for (text, cause) in [
        ("", "1, 3 or 5"),
        ("a:1,b:1,A:1", "a:1 is listed twice"),
        ("a:0", "port"),
        ("a", "HOST:PORT"),
    ] {
        let error = text.parse::<Voters>().unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
    assert_eq!("c:1, A:1,b:1,".parse::<Voters>().unwrap().to_string(), "a:1,b:1,c:1");

    let (cluster, other) = (Cluster::down(1), Cluster::down(1));
    let outsider = Locks::join(cluster.config.clone(), &other.addresses[0], other.listener(0));
    assert!(matches!(outsider, Err(JoinError::NotAVoter { .. })));
    let two = Config::new(Voters::new([&cluster.addresses[0], &other.addresses[0]]).unwrap());
    let even = Locks::join(two, &other.addresses[0], other.listener(0));
    assert!(even.unwrap_err().to_string().contains("1, 3 or 5"));
    let no_lease = Locks::connect(cluster.config.clone().lease(Duration::ZERO));
    assert!(matches!(no_lease, Err(JoinError::Setting(_))));
    for name in [String::new(), "x".repeat(1025)] {
        assert!(matches!(cluster.client().lock(&name).await, Err(LockError::Invalid(_))));
    }
}
