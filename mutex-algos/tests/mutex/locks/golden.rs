//! What voters and resources of each release have stored.

use std::fs;
use std::time::Duration;

use mutex_algos::locks::{Config, LockSummary, Locks, NotReady, Voters};
use mutex_algos::named::Recovery;
use mutex_algos::protocol_net::ServerAddress;
use mutex_algos::{Fenced, FencingToken};

use super::cluster::{Cluster, TIMEOUT};

/// The mark in `golden/reservation`.
const MARK: u64 = 1_798_512_416_577_011_595;

async fn first_token_from(reservations: &[&[u8]]) -> u64 {
    let (folder, mut cluster) = (tempfile::tempdir().unwrap(), Cluster::down(reservations.len()));
    for (voter, bytes) in reservations.iter().enumerate() {
        let directory = folder.path().join(voter.to_string());
        fs::create_dir(&directory).unwrap();
        fs::write(directory.join("reservation"), bytes).unwrap();
        cluster.start(voter, |config| config.data(directory));
    }
    cluster.client().lock_within("a", TIMEOUT).await.unwrap().token().get()
}

#[tokio::test]
async fn a_voter_continues_from_a_reservation_of_format_1() {
    let released = include_bytes!("golden/reservation");
    assert!(first_token_from(&[released]).await > MARK);

    // A mark that is far ahead of the wall clock shows that it counts.
    let mut ahead = released[..27].to_vec();
    ahead[11..19].copy_from_slice(&(2 * MARK).to_be_bytes());
    ahead.extend(crc32fast::hash(&ahead).to_be_bytes());
    assert_eq!(first_token_from(&[&ahead]).await, 2 * MARK + 1);
}

#[tokio::test]
async fn three_voters_continue_from_their_directories_of_format_1() {
    // The lowest of the three marks. The last token that the group issued was below it.
    const LOWEST: u64 = 0x18f5_d7cc_9f8b_1c6d;
    let token = first_token_from(&[
        include_bytes!("golden/voters/1/reservation"),
        include_bytes!("golden/voters/2/reservation"),
        include_bytes!("golden/voters/3/reservation"),
    ]);
    assert!(token.await > LOWEST);
}

/// The only voter is at 127.0.0.1:1, and has leases of an hour.
async fn start_after(clean_stop: &[u8]) -> (Vec<LockSummary>, Recovery) {
    let (folder, cluster) = (tempfile::tempdir().unwrap(), Cluster::down(1));
    fs::write(folder.path().join("reservation"), clean_stop).unwrap();
    let me: ServerAddress = "127.0.0.1:1".parse().unwrap();
    let config = Config::new(Voters::new([&me]).unwrap()).data(folder.path());
    let voter = Locks::join(config, &me, cluster.listener(0)).unwrap();

    let status = voter.status(TIMEOUT).await.unwrap();
    assert_eq!(status.membership().unwrap().max_lease(), Duration::from_hours(1));
    match voter.health().await.unwrap().not_ready {
        Some(NotReady::Recovering { cause, .. }) => (status.locks(), cause),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_voter_continues_from_a_clean_stop_in_format_2_or_3_as_after_a_crash() {
    for stored in
        [&include_bytes!("golden/clean-stop-2")[..], include_bytes!("golden/clean-stop-3")]
    {
        assert_eq!(start_after(stored).await, (vec![], Recovery::Crash));
    }
}

#[tokio::test]
async fn a_voter_continues_from_a_clean_stop_in_format_4() {
    let (locks, cause) = start_after(include_bytes!("golden/clean-stop-4")).await;
    assert!(matches!(cause, Recovery::CleanStop | Recovery::LongStop));
    let describe = |lock: &LockSummary| {
        let holder = &lock.holders[0];
        (lock.name.to_string(), lock.holding, lock.permits, holder.is_reader, holder.is_broken)
    };
    let expected = [
        ("all-1", 1, None, false, false),
        ("all-2", 1, None, false, false),
        ("broken", 1, None, false, true),
        ("leader", 1, None, false, false),
        ("permits", 2, Some(3), false, false),
        ("readers", 2, None, true, false),
    ];
    let expected = expected.map(|(name, a, b, c, d)| (name.to_owned(), a, b, c, d));
    assert_eq!(locks.iter().map(describe).collect::<Vec<_>>(), expected);
}

#[test]
fn a_released_fenced_value_opens_with_its_fence() {
    let mut expected = Fenced::new(7_u8);
    expected.access(FencingToken::try_from(300).unwrap()).unwrap();
    assert_eq!(postcard::from_bytes::<Fenced<u8>>(&[0xac, 2, 7]).unwrap(), expected);
    assert_eq!(serde_json::from_str::<Fenced<u8>>(r#"{"fence":300,"data":7}"#).unwrap(), expected);
}

#[test]
fn a_fence_is_stored_as_it_was_until_a_reader_raises_it() {
    let token = |number: u64| FencingToken::try_from(number).unwrap();
    let mut fenced = Fenced::new(7_u8);
    fenced.access(token(300)).unwrap();
    let forms: [(_, &[u8]); 2] = [
        (r#"{"fence":300,"data":7}"#, b"\xac\x02\x07"),
        (
            r#"{"fence":301,"data":7,"written":300}"#,
            b"\xad\x82\x80\x80\x80\x80\x80\x80\x80\x01\x07\xac\x02",
        ),
    ];
    for (json, bytes) in forms {
        assert_eq!(serde_json::to_string(&fenced).unwrap(), json);
        assert_eq!(serde_json::from_str::<Fenced<u8>>(json).unwrap(), fenced);
        assert_eq!(postcard::to_stdvec(&fenced).unwrap(), bytes);
        // What follows it in a file stays unread.
        assert_eq!(postcard::from_bytes(&[bytes, &[9]].concat()), Ok((fenced, 9_u8)));
        fenced.read(token(301)).unwrap();
    }
    for damaged in
        [r#"{"fence":1,"data":7,"written":2}"#, r#"{"fence":9223372036854775808,"data":7}"#]
    {
        assert!(serde_json::from_str::<Fenced<u8>>(damaged).is_err());
    }
}
