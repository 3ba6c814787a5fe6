use naming_core::service::Ticket;
use naming_core::{Directory, Rights};
use openraft::EntryPayload;
use openraft::testing::{StoreBuilder, Suite, log_id};
use protocol_core::NodeId;
use protocol_net::open::{Endpoint, Options, Peer};
use tempfile::TempDir;

use super::batch::{Order, PIECE_BYTES};
use super::checkpoint::Mark;
use super::receipts::Receipts;
use super::*;
use crate::server::store::Store;
use crate::wire::encode;
use crate::{Address, CASE, DEFAULT_SERVER, Grant, ServerConfig, Update};

struct InFolder;

impl StoreBuilder<Types, Log, Machine, TempDir> for InFolder {
    async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError> {
        let (folder, config) = (tempfile::tempdir().unwrap(), ServerConfig::default());
        let (store, _) =
            Store::open(folder.path(), &config.identity(&DEFAULT_SERVER.into())).unwrap();
        let me = Peer::server(DEFAULT_SERVER.into());
        let endpoint = Endpoint::new(Options::new(me.clone()));
        let setup = Setup { config, me, endpoint, tokens: None, store };
        let host = setup
            .host(desk::Queues::Primary(Queues::new(None, naming_core::Name::root()).0), &[])
            .unwrap();
        let machine = Machine::open(&setup, host, 0).await.unwrap();
        // The suite purges entries that no checkpoint covers, for which the log would wait.
        let log = Log::open(setup.store, watch::channel(u64::MAX).1).await.unwrap();
        Ok((folder, log, machine))
    }
}

#[test]
fn the_store_passes_the_suite_of_openraft() {
    Suite::test_all(InFolder).unwrap();
}

/// A member's state, without the log.
struct Member {
    ledger: Ledger,
    directory: Directory<Address>,
    next: u64,
}

impl Member {
    fn new() -> Self {
        let ledger = Ledger::new(Mark::default(), Receipts::default(), 0);
        Self { ledger, directory: Directory::with_top("/", CASE).unwrap(), next: 0 }
    }

    fn apply(&mut self, payload: EntryPayload<Types>) -> Results {
        let entry = Entry { log_id: log_id(1, 1, self.next), payload };
        self.next += 1;
        self.ledger.apply(&mut self.directory, entry).ok().unwrap()
    }

    fn apply_all(&mut self, pieces: &[Piece]) -> Results {
        pieces.iter().flat_map(|piece| self.apply(EntryPayload::Normal(piece.clone()))).collect()
    }

    fn has(&self, name: &str) -> bool {
        self.directory.view(&Rights::READ).entry(name).is_ok()
    }
}

fn order(number: u64, position: u64, update: Update) -> Vec<u8> {
    let ticket = Some(Ticket { agent: NodeId(7), number, position });
    let revoked_by = vec!["/revoked".parse().unwrap()];
    encode(&Order { ticket, grant: Grant::everything(), revoked_by, update })
}

fn batch_of(orders: &[Vec<u8>]) -> Vec<Piece> {
    batch::pieces(Duration::from_secs(1), orders.iter().map(Vec::as_slice))
}

fn bind(name: &str) -> Update {
    Update::new().bind(name, "db:1".parse().unwrap()).unwrap()
}

#[test]
fn an_update_that_is_in_the_log_twice_counts_once() {
    let mut member = Member::new();
    let binding = order(1, 0, bind("/a"));
    let first = member.apply_all(&batch_of(&[binding.clone(), binding.clone()]));
    assert!(first[0].is_ok() && first[0] == first[1], "{first:?}");

    member.apply_all(&batch_of(&[order(2, 0, Update::new().unbind("/a").unwrap())]));
    assert_eq!(member.apply_all(&batch_of(&[binding])), first[..1]);
    assert!(!member.has("/a"));
}

#[test]
fn a_refusal_is_repeated_although_the_name_is_free_by_then() {
    let mut member = Member::new();
    let (loser, unbind) = (order(2, 0, bind("/a")), Update::new().unbind("/a").unwrap());
    let orders = [order(1, 0, bind("/a")), loser.clone(), order(3, 0, unbind), loser];
    let results = member.apply_all(&batch_of(&orders));
    assert!(results[1].is_err() && results[1] == results[3], "{results:?}");
    assert!(!member.has("/a"));
}

#[test]
fn an_update_that_follows_the_revocation_of_its_token_is_not_applied() {
    let mut member = Member::new();
    let undo = order(2, 0, Update::new().unbind("/revoked").unwrap());
    let results = member.apply_all(&batch_of(&[order(1, 0, bind("/revoked")), undo]));
    assert_eq!(results[1], Err(service::Error::Unauthenticated));
    assert!(member.has("/revoked"));
}

#[test]
fn an_update_whose_receipt_may_be_forgotten_is_not_applied() {
    let mut receipts = Receipts::default();
    for index in 0..3 {
        receipts.add((NodeId(7), index), Ok(Revision::default()));
        let forgotten = receipts.close_entry(index, vec![(NodeId(7), index)], 2 << 20);
        assert_eq!(forgotten.is_empty(), index < 2);
    }
    let find = |number, position| receipts.find(&Ticket { agent: NodeId(7), number, position });
    assert_eq!(find(0, 0), Some(Err(Box::new(service::Error::OutcomeUnknown))));
    assert_eq!(find(1, 0), Some(Ok(Revision::default())));
    assert_eq!(find(9, 1), None);
}

#[test]
fn a_long_batch_counts_only_if_all_its_pieces_follow_each_other() {
    let names = (0..PIECE_BYTES / 8).map(|number| bind(&format!("/name-{number}")));
    let pieces = batch_of(&[order(1, 0, names.fold(Update::new(), Update::followed_by))]);
    assert!(pieces.len() > 2);

    let mut member = Member::new();
    member.apply_all(&pieces[..1]);
    member.apply(EntryPayload::Blank);
    assert_eq!(member.apply_all(&pieces[1..]), []);
    member.apply_all(&pieces[..2]);
    assert_eq!(member.apply_all(&batch_of(&[order(2, 0, bind("/other"))])).len(), 1);
    assert!(member.has("/other") && !member.has("/name-0"));

    assert!(matches!(member.apply_all(&pieces)[..], [Ok(_)]));
    assert!(member.has("/name-0"));
}
