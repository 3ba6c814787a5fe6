//! The calls between members, byte for byte. The entries in them are also what the log stores.

use std::collections::BTreeSet;
use std::time::Duration;

use name_client::Grant;
use name_client::wire::encode;
use naming_core::service::Ticket;
use protocol_core::NodeId;

use super::super::batch;
use super::super::checkpoint::Row;
use super::super::clock::Reading;
use super::super::format::{Entry, Import, LogId, LoggedMembers, Members, Payload, Term, Vote};
use super::messages::{Append, Appended, Candidacy, Identity, Page, Request, Response, Rpc};

const SERVER: &str = "ns.example:7353";

/// A golden file has a label and the bytes in hexadecimal on each line.
#[track_caller]
fn assert_golden<T: serde::Serialize, const N: usize>(file: &str, values: [(&str, T); N]) {
    let line =
        |(label, value)| format!("{label} {}", base16ct::lower::encode_string(&encode(&value)));
    assert_eq!(file.lines().collect::<Vec<_>>(), values.map(line));
}

const TIME: Duration = Duration::new(7, 8);
const VOTE: Vote = Vote { term: Term { number: 3, leader: 301 }, is_committed: true };

fn log_id(index: u64) -> LogId {
    LogId { term: Term { number: 2, leader: 300 }, index }
}

#[test]
fn every_request_of_a_member_stays_as_it_is() {
    let addresses = [(300, SERVER.into()), (301, "[::1]:7353".into())].into();
    let members = Members { voters: vec![BTreeSet::from([300])], addresses };
    let append = |payload| {
        Rpc::Append(Append {
            vote: VOTE,
            previous: Some(log_id(5)),
            entries: vec![Entry { id: log_id(6), payload }],
            committed: Some(log_id(4)),
            clock: Reading::Steady(-9, VOTE.term),
            current_at: Some(TIME),
        })
    };
    let page = |rows: Option<Vec<Row>>| {
        let members = LoggedMembers { id: Some(log_id(4)), members: members.clone() };
        let rows = rows.map(|rows| encode(&rows).into());
        Rpc::Snapshot(Page { vote: VOTE, last: Some(log_id(5)), members, index: 6, rows })
    };
    let revoked_by = vec!["/.revoked/1".parse().unwrap()];
    let import = Import { id: 1, parts: 2, time: TIME, grant: Grant::everything(), revoked_by };
    let ticket = Ticket { agent: NodeId(7), number: 8, position: 9 };
    let candidacy =
        Candidacy { vote: VOTE, last: Some(log_id(5)), chosen_by: Some(VOTE), is_trial: true };
    let requests = [
        ("append-blank", append(Payload::Blank)),
        ("append-chunk", append(batch::chunks(TIME, [&b"orders"[..]].into_iter()).remove(0))),
        ("append-members", append(Payload::Members(members.clone()))),
        ("append-part", append(Payload::Part { import: 1, index: 2, bytes: "part".into() })),
        ("append-import", append(Payload::Import(import.into()))),
        ("append-abort", append(Payload::Abort)),
        ("append-zone-full", append(Payload::ZoneFull { ticket, limit: 10 })),
        ("append-clock", append(Payload::Clock { offset: -1, time: TIME })),
        ("vote", Rpc::Vote(candidacy)),
        ("snapshot", page(Some(vec![(b"key".into(), b"value".into())]))),
        ("snapshot-end", page(None)),
        ("hand-over", Rpc::HandOver { from: VOTE, to: 302, last: Some(log_id(5)) }),
    ];
    let requests = requests.map(|(label, rpc)| (label, Request::To(302, rpc)));
    assert_golden(include_str!("golden/requests.txt"), requests);
}

#[test]
fn every_response_of_a_member_stays_as_it_is() {
    let (zone, group) = ("/eu".parse().unwrap(), BTreeSet::from([SERVER.parse().unwrap()]));
    let append = |outcome| Response::Append { outcome, promise: TIME, time: TIME, max_zone: 9 };
    let clock = Reading::Wall(TIME);
    let responses = [
        (
            "identity",
            Response::Identity(Identity {
                id: 300,
                zone,
                group,
                has_joined: true,
                branch: 9,
                max_zone: 7,
            }),
        ),
        ("stored", append(Appended::Stored)),
        ("conflict", append(Appended::Conflict(Some(vec![log_id(5)])))),
        ("higher-vote", append(Appended::HigherVote(VOTE))),
        ("vote", Response::Vote { vote: VOTE, last: Some(log_id(5)), is_granted: true, clock }),
        ("snapshot", Response::Snapshot(None)),
        ("snapshot-end", Response::Snapshot(Some(VOTE))),
        ("done", Response::Done),
    ];
    assert_golden(include_str!("golden/responses.txt"), responses);
}
