//! Every schedule of a small group. The numbers of states are pinned, so that a search that
//! shrinks is noticed.

use mutex_algos::check::{Exhaustive, Violation};
use mutex_algos::protocol_core::NodeId;
use mutex_algos::protocol_sim::exhaustive::Error;
use mutex_algos::{Builtin, FencingToken, GroupFailure, Mutex};

use super::broken::{Livelocked, Scripted, grant_on_acquire};

fn states(algorithm: Builtin, nodes: usize, entries: u8) -> u64 {
    let check = Exhaustive::new(nodes).entries(entries).reorder(!algorithm.needs().fifo());
    let checked = algorithm.check(&check).unwrap();
    if let Some(run) = checked.counterexample {
        panic!("{algorithm}:\n{run}");
    }
    checked.states
}

#[test]
fn three_nodes_that_ask_once() {
    let all: Vec<_> = Builtin::ALL.iter().map(|&algorithm| states(algorithm, 3, 1)).collect();
    assert_eq!(all, [820, 530_570, 18_817, 2763, 8089, 3115, 623, 663, 2593, 14_647]);
}

#[test]
fn two_nodes_that_ask_three_times() {
    // The lease quorum has too many states here. The larger checks have it ask twice.
    let quick = Builtin::ALL.iter().filter(|&&algorithm| algorithm != Builtin::LeaseQuorum);
    let all: Vec<_> = quick.map(|&algorithm| states(algorithm, 2, 3)).collect();
    assert_eq!(all, [5649, 60_213, 8102, 2189, 31_874, 2137, 2137, 2137, 30_070]);
}

/// `rota mutex check --algorithm lamport --nodes 2 --reorder` prints this transcript.
#[test]
fn lamport_has_two_holders_on_reordering_links() {
    let counterexample = |nodes| {
        Builtin::Lamport
            .check(&Exhaustive::new(nodes).reorder(true))
            .unwrap()
            .counterexample
            .unwrap()
    };
    assert_eq!(counterexample(2).to_string(), include_str!("lamport_reordered.txt"));
    assert!(matches!(counterexample(3).violation, Some(Violation::TwoHolders { .. })));
}

#[test]
fn each_kind_of_violation_is_found() {
    let find = |nodes, rule| {
        let checked =
            Exhaustive::new(nodes).entries(2).run(|group| Mutex::new(Scripted(group, rule)));
        checked.unwrap().counterexample.unwrap().violation.unwrap()
    };
    assert!(matches!(find(2, grant_on_acquire), Violation::TwoHolders { .. }));
    assert!(matches!(find(1, grant_on_acquire), Violation::StaleToken { .. }));
    assert_eq!(find(1, |_, _| ()), Violation::Unserved(NodeId(0)));
    assert!(matches!(find(2, |cx, _| cx.broadcast(&())), Violation::Rejected { .. }));
    assert!(matches!(find(2, |cx, _| cx.send(NodeId(9), ())), Violation::Misaddressed { .. }));
    let faulty = Violation::Failed(GroupFailure::Faulty(NodeId(0)));
    assert_eq!(find(1, |cx, _| cx.grant(FencingToken::default())), faulty);
}

#[test]
fn a_livelock_is_found() {
    let checked = Exhaustive::new(2).run(|group| Mutex::new(Livelocked(group))).unwrap();
    let violation = checked.counterexample.unwrap().violation;
    assert!(matches!(violation, Some(Violation::Livelock(_))), "{violation:?}");

    let checked = Exhaustive::new(1).run(|group| Mutex::new(Livelocked(group))).unwrap();
    let faulty = Violation::Failed(GroupFailure::Faulty(NodeId(0)));
    assert_eq!(checked.counterexample.unwrap().violation, Some(faulty));
}

#[test]
fn a_search_that_is_cut_short_is_no_proof() {
    let with_limit =
        |limit| Builtin::Central.check(&Exhaustive::new(3).reorder(true).max_states(limit));
    assert_eq!(with_limit(819), Err(Error::TooManyStates(819)));
    assert_eq!(with_limit(820).unwrap().counterexample, None);
    for nodes in [0, 17, usize::MAX] {
        assert_eq!(Builtin::Raymond.check(&Exhaustive::new(nodes)), Err(Error::Nodes(nodes)));
    }
}

#[test]
fn an_algorithm_that_needs_reliable_links_is_not_blamed_for_what_a_tick_loses() {
    let checked = Builtin::RicartAgrawala.check(&Exhaustive::new(2).ticks(1)).unwrap();
    assert_eq!(checked.counterexample, None);
}
