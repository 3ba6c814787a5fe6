use std::time::Duration;

use name_client::wire::encode;
use name_client::{DEFAULT_SERVER, Grant};
use name_model::{CASE, Update};
use naming_core::service::Ticket;
use naming_core::{Directory, Rights};
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use protocol_core::NodeId;
use protocol_net::endpoint::{Endpoint, Options, Peer};
use tempfile::TempDir;

use super::apply::SharedDirectory;
use super::batch::{CHUNK_BYTES, LoggedUpdate};
use super::checkpoint::Checkpoint;
use super::dedup::DedupTable;
use super::format::{Entry, Import, LogId, Term};
use super::*;
use crate::ServerConfig;
use crate::storage::{Identity, Store};

struct InFolder;

impl StoreBuilder<Types, Log, StateMachine, (TempDir, Tasks)> for InFolder {
    async fn build(&self) -> Result<((TempDir, Tasks), Log, StateMachine), StorageError<Types>> {
        let (folder, config) = (tempfile::tempdir().unwrap(), ServerConfig::default());
        let (store, _) =
            Store::open(folder.path(), &Identity::new(&config, &DEFAULT_SERVER.into())).unwrap();
        let me = Peer::server(DEFAULT_SERVER);
        let endpoint = Endpoint::new(Options::new(me.clone()));
        let setup = Setup {
            config,
            me,
            endpoint,
            tokens: None,
            store,
            max_zone: usize::MAX,
            changed: tokio::sync::watch::Sender::default(),
        };
        let (queues, shared) = (Queues::new(None, naming_core::Name::root()).0, Arc::default());
        let host =
            setup.host(Replication::Raft(RaftLog::new(queues, Arc::clone(&shared))), &[]).unwrap();
        let (machine, mut tasks) =
            (StateMachine::open(&setup, host, shared, 0).await.unwrap(), Tasks::new());
        // The suite purges entries that no checkpoint covers, for which the log would wait.
        let log = Log::open(setup.store, watch::channel(u64::MAX).1, &mut tasks).await.unwrap();
        Ok(((folder, tasks), log, machine))
    }
}

#[tokio::test]
async fn the_store_passes_the_suite_of_openraft() {
    Box::pin(Suite::test_all(InFolder)).await.unwrap();
}

/// A member's state, without the log.
struct Member {
    state: AppliedState,
    directory: SharedDirectory,
    next: u64,
}

impl Member {
    fn new() -> Self {
        let directory = Arc::new(Directory::with_top("/", CASE).unwrap());
        Self { state: AppliedState::new(Checkpoint::default(), &directory, 0), directory, next: 0 }
    }

    fn apply(&mut self, payload: Payload) -> Results {
        let id = LogId { term: Term { number: 1, leader: 1 }, index: self.next };
        self.next += 1;
        let work = self.state.decode(Entry { id, payload }).unwrap();
        self.state.apply(&mut self.directory, work).unwrap()
    }

    fn apply_all(&mut self, entries: &[Payload]) -> Results {
        entries.iter().flat_map(|it| self.apply(it.clone())).collect()
    }

    fn has(&self, name: &str) -> bool {
        self.directory.view(&Rights::READ).entry(name).is_ok()
    }
}

fn logged(number: u64, position: u64, update: Update) -> Vec<u8> {
    let ticket = Some(Ticket { agent: NodeId(7), number, position });
    let revoked_by = vec!["/revoked".parse().unwrap()];
    encode(&LoggedUpdate { ticket, grant: Grant::everything(), revoked_by, update })
}

fn batch_of(updates: &[Vec<u8>]) -> Vec<Payload> {
    batch::chunks(Duration::from_secs(1), updates.iter().map(Vec::as_slice))
}

fn bind(name: &str) -> Update {
    Update::new().bind(name, "db:1".parse().unwrap()).unwrap()
}

#[test]
fn an_update_that_is_in_the_log_twice_counts_once() {
    let mut member = Member::new();
    let binding = logged(1, 0, bind("/a"));
    let first = member.apply_all(&batch_of(&[binding.clone(), binding.clone()]));
    assert!(first[0].is_ok() && first[0] == first[1], "{first:?}");

    member.apply_all(&batch_of(&[logged(2, 0, Update::new().unbind("/a").unwrap())]));
    assert_eq!(member.apply_all(&batch_of(&[binding])), first[..1]);
    assert!(!member.has("/a"));
}

#[test]
fn a_refusal_is_repeated_although_the_name_is_free_by_then() {
    let mut member = Member::new();
    let (loser, unbind) = (logged(2, 0, bind("/a")), Update::new().unbind("/a").unwrap());
    let updates = [logged(1, 0, bind("/a")), loser.clone(), logged(3, 0, unbind), loser];
    let results = member.apply_all(&batch_of(&updates));
    assert!(results[1].is_err() && results[1] == results[3], "{results:?}");
    assert!(!member.has("/a"));
}

#[test]
fn an_update_that_follows_the_revocation_of_its_token_is_not_applied() {
    let mut member = Member::new();
    let undo = logged(2, 0, Update::new().unbind("/revoked").unwrap());
    let results = member.apply_all(&batch_of(&[logged(1, 0, bind("/revoked")), undo]));
    assert_eq!(results[1], Err(service::Error::Unauthenticated));
    assert!(member.has("/revoked"));
}

#[test]
fn an_update_whose_result_may_be_forgotten_is_not_applied() {
    let mut dedup = DedupTable::default();
    for index in 0..3 {
        dedup.add((NodeId(7), index), Ok(Revision::default()));
        let forgotten = dedup.close_entry(index, vec![(NodeId(7), index)], 2 << 20);
        assert_eq!(forgotten.is_empty(), index < 2);
    }
    let find = |number, position| dedup.find(&Ticket { agent: NodeId(7), number, position });
    assert_eq!(find(0, 0), Some(Err(Box::new(service::Error::OutcomeUnknown))));
    assert_eq!(find(1, 0), Some(Ok(Revision::default())));
    assert_eq!(find(9, 1), None);
}

#[test]
fn a_long_batch_counts_only_if_all_its_chunks_follow_each_other() {
    let names = (0..CHUNK_BYTES / 8).map(|number| bind(&format!("/name-{number}")));
    let chunks = batch_of(&[logged(1, 0, names.fold(Update::new(), Update::followed_by))]);
    assert!(chunks.len() > 2);

    let mut member = Member::new();
    member.apply_all(&chunks[..1]);
    member.apply(Payload::Blank);
    assert_eq!(member.apply_all(&chunks[1..]), []);
    member.apply_all(&chunks[..2]);
    assert_eq!(member.apply_all(&batch_of(&[logged(2, 0, bind("/other"))])).len(), 1);
    assert!(member.has("/other") && !member.has("/name-0"));

    assert!(matches!(member.apply_all(&chunks)[..], [Ok(_)]));
    assert!(member.has("/name-0"));
}

#[test]
fn staged_parts_count_only_together_and_only_under_the_leader_that_staged_them() {
    let part = |index, name| Payload::Part { import: 9, index, bytes: encode(&bind(name)).into() };
    let (time, grant) = (Duration::from_secs(1), Grant::everything());
    let import =
        Payload::Import(Import { id: 9, parts: 2, time, grant, revoked_by: Vec::new() }.into());

    let mut member = Member::new();
    let results = member.apply_all(&[part(0, "/a"), Payload::Blank, part(1, "/b"), import.clone()]);
    assert_eq!(results, [Err(service::Error::Unavailable)]);
    member.apply_all(&[part(1, "/b"), part(0, "/a")]);
    member.apply_all(&batch_of(&[logged(1, 0, bind("/between"))]));
    assert_eq!([member.has("/between"), member.has("/a")], [true, false]);
    assert_eq!(member.apply(import)[0].as_ref().map(|it| it.number), Ok(2));
    assert!(member.has("/a") && member.has("/b"));
}

#[test]
fn an_update_that_was_refused_for_the_size_stays_refused() {
    let (mut member, ticket) = (Member::new(), Ticket { agent: NodeId(7), number: 1, position: 0 });
    let refusal = member.apply(Payload::ZoneFull { ticket, limit: 5 });
    assert!(refusal[0].is_err());
    assert_eq!(member.apply_all(&batch_of(&[logged(1, 0, bind("/a"))])), refusal);
}
