//! Every schedule of a small group, with a discrete clock, a crash and a restart. The numbers of
//! states are pinned, so that a search that shrinks is noticed.

use std::time::Duration;

use mutex_algos::check::{Checked, Exhaustive, Violation};
use mutex_algos::lease_quorum::{Config, Member, Record, Storage};
use mutex_algos::{FencingToken, LeaseQuorum};

/// Two ticks are one lease, and one recovery period.
fn two_nodes_with_faults() -> Exhaustive {
    Exhaustive::new(2).reorder(true).ticks(2).restart(true)
}

#[track_caller]
fn states(checked: Checked) -> u64 {
    if let Some(run) = checked.counterexample {
        panic!("{run}");
    }
    checked.states
}

fn voters(count: usize) -> Config {
    Config::new(count).unwrap()
}

#[test]
fn three_voters_without_faults() {
    assert_eq!(states(Exhaustive::new(2).run_lease_quorum(voters(3)).unwrap()), 219_253);
}

#[test]
fn one_voter_with_faults() {
    let check = two_nodes_with_faults().cancel(false);
    assert_eq!(states(check.run_lease_quorum(voters(1)).unwrap()), 382_067);
}

#[test]
fn three_voters_with_faults_and_few_deliveries() {
    let check = two_nodes_with_faults().cancel(false).deliveries(Some(2));
    assert_eq!(states(check.run_lease_quorum(voters(3)).unwrap()), 26_667);
}

#[test]
fn one_voter_with_a_disk_and_faults() {
    let first = |me| Member::in_new_group(me, voters(1), Storage::Disk(None));
    let checked = two_nodes_with_faults().cancel(false).run_with_storage(
        |group| LeaseQuorum::new(first(group.me())),
        move |me, records| {
            let record = records.last().cloned().or_else(|| first(me).record());
            LeaseQuorum::new(Member::new(me, 9, voters(1), Storage::Disk(record)))
        },
    );
    assert_eq!(states(checked.unwrap()), 346_003);
}

/// The voter's disk tells it to recover for an hour, which the check does not wait for.
#[test]
fn a_request_that_is_not_served_after_a_restart_is_caught() {
    let record = Record::without_group(FencingToken::default(), Duration::from_hours(1));
    let checked = Exhaustive::new(1).ticks(1).restart(true).run_with_storage(
        |group| LeaseQuorum::new(Member::in_new_group(group.me(), voters(1), Storage::None)),
        move |me, _| {
            LeaseQuorum::new(Member::new(me, 9, voters(1), Storage::Disk(Some(record.clone()))))
        },
    );
    let run = checked.unwrap().counterexample.unwrap();
    assert!(matches!(run.violation, Some(Violation::Unserved(_))), "{run}");
    assert!(run.to_string().contains("node 0 crashes"), "{run}");
}
