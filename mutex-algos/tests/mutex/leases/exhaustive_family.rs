//! Every schedule of a few requests from two nodes. Both vote and the third voter is down, so each request
//! needs two votes that can come in any order. Any one message may be lost or repeated.
//! Each check is also run with a rule broken.

use std::collections::BTreeSet;
use std::time::Duration;

use mutex_algos::lease_quorum::{Config, Member, Storage};
use mutex_algos::named::{Command, Event, Target, Ticket, Value};
use mutex_algos::protocol_core::{Group, NodeId};
use mutex_algos::protocol_sim::exhaustive::Search;
use mutex_algos::protocol_sim::{Cluster, Scenario};

use super::invariants::Invariants;
use super::small_group::Node;
use super::tamper::Tamper;
use super::world::{FOR_EVER, LEASE, all, leadership, name, permit};

const OBSERVER: Ticket = 9;

#[derive(Clone, Copy, Default, PartialEq, Hash)]
enum Voters {
    /// Node 1 does not vote, so all its messages can be tampered with.
    One,
    #[default]
    TwoOfThree,
    /// No message is lost, and at most this many arrive.
    Three(u32),
}

/// Each node gives its commands in their order, at any time. A holder releases at any time.
#[derive(Clone, Default, Hash)]
struct Requests {
    scripts: [Vec<Command>; 3],
    voters: Voters,
    targets: Vec<Target>,
    waiting: BTreeSet<Ticket>,
    holders: BTreeSet<(NodeId, Ticket)>,
    is_observed: bool,
    /// The leader that may still change its value.
    may_publish: Option<Ticket>,
    /// The others begin once the first request has been released.
    is_warming_up: bool,
    invariants: Invariants,
}

impl Scenario<Node> for Requests {
    type Violation = &'static str;

    fn commands(&self, node: NodeId) -> impl Iterator<Item = Command> {
        let held = self.holders.iter().filter(move |(by, _)| *by == node).map(|&(_, it)| it);
        let publish = held.clone().filter(|&ticket| Some(ticket) == self.may_publish);
        let publish = publish.map(|ticket| Command::Publish(ticket, Value::default()));
        let next = self.scripts[node.index()].first().cloned();
        let is_first = |it: &Command| matches!(it, Command::Acquire { ticket: 0, .. });
        let next = next.filter(|it| !self.is_warming_up || is_first(it));
        next.into_iter().chain(held.map(Command::Release)).chain(publish)
    }

    fn on_command(&mut self, node: NodeId, command: &Command) {
        match command {
            &Command::Release(ticket) => {
                self.holders.remove(&(node, ticket));
                self.is_warming_up = false;
                self.invariants.on_end(ticket);
            }
            Command::Publish(ticket, value) => {
                self.may_publish = None;
                self.invariants.on_publish(*ticket, value);
            }
            _ => match self.scripts[node.index()].remove(0) {
                Command::Acquire { ticket, .. } => drop(self.waiting.insert(ticket)),
                _ => self.is_observed = true,
            },
        }
    }

    fn on_event(&mut self, node: NodeId, event: &Event) -> Result<(), &'static str> {
        match *event {
            Event::Granted { ticket, token, slot, .. } => {
                self.waiting.remove(&ticket);
                self.holders.insert((node, ticket));
                let request = (ticket, &self.targets[ticket as usize]);
                self.invariants.on_grant(request, (token, slot), (Duration::ZERO, Duration::MAX))
            }
            Event::Observed(ticket, ref seen) => {
                self.invariants.on_observation(ticket, &name("a"), seen)
            }
            Event::Denied(..) | Event::Lost(_) => Err("a request has failed without a fault"),
            _ => Ok(()),
        }
    }

    fn at_rest(&self, _: Cluster<'_, Node>) -> Result<(), &'static str> {
        let room = self.targets[0].permits().map_or(1, usize::from);
        if !self.waiting.is_empty() && self.holders.len() < room {
            Err("a request is never served")
        } else if self.is_observed
            && !self.invariants.is_up_to_date(OBSERVER, &name("a"), Duration::ZERO)
        {
            Err("an observer never catches up")
        } else {
            Ok(())
        }
    }
}

impl Requests {
    fn of(requests: &[(usize, Target)]) -> Self {
        let mut scenario = Self::default();
        for (ticket, (node, target)) in (0..).zip(requests) {
            scenario.scripts[*node].push(Command::acquire(ticket, target.clone(), FOR_EVER));
            scenario.targets.push(target.clone());
        }
        scenario
    }

    /// The number of states, or what went wrong.
    fn check(&self, tamper: Option<Tamper>) -> Result<u64, String> {
        let settings = Config::new(if self.voters == Voters::One { 1 } else { 3 })
            .unwrap()
            .max_lease(LEASE)
            .unwrap();
        let nodes = 2 + usize::from(matches!(self.voters, Voters::Three(_)));
        let build = move |group: Group, _: &[_]| {
            let member = Member::in_new_group(group.me(), settings.clone(), Storage::None);
            Node { member, nodes, tamper }
        };
        let search = Search::new(nodes).unwrap().stop_at_rest(true);
        let search = if let Voters::Three(deliveries) = self.voters {
            search.message_faults(0).deliveries(Some(deliveries))
        } else {
            search
        };
        let searched = search.settle_time(2 * LEASE).run(build, self).unwrap();
        searched.counterexample.map_or(Ok(searched.states), |run| Err(run.to_string()))
    }

    #[track_caller]
    fn assert_catches(&self, tamper: Tamper, violation: &str) {
        let run = self.check(Some(tamper)).unwrap_err();
        assert!(run.contains(violation), "{run}");
    }
}

#[test]
fn two_readers_and_a_writer() {
    let (read, write) = (Target::Read(name("a")), Target::Lock(name("a")));
    let requests = Requests::of(&[(0, read.clone()), (1, write), (1, read)]);
    assert_eq!(requests.check(None), Ok(13_699));
    Requests { voters: Voters::One, ..requests }
        .assert_catches(Tamper::WritersShare, "a reader beside a writer");
}

#[test]
fn three_requests_for_two_permits() {
    let requests = Requests::of(&[0, 1, 1].map(|node| (node, permit("a", 2))));
    assert_eq!(requests.check(None), Ok(23_666));
    let remote = Requests::of(&[1, 1].map(|node| (node, permit("a", 2))));
    Requests { voters: Voters::One, ..remote }
        .assert_catches(Tamper::FirstK, "two holders of one slot");
}

#[test]
fn three_multi_locks_in_a_cycle() {
    let requests =
        Requests::of(&[(0, all(&["a", "b"])), (1, all(&["b", "c"])), (1, all(&["c", "a"]))]);
    assert_eq!(requests.check(None), Ok(11_017));
    requests.assert_catches(Tamper::NoYielding, "never served");
}

#[test]
fn two_candidates_and_an_observer() {
    let mut requests =
        Requests::of(&[(0, leadership("a", "first")), (1, leadership("a", "second"))]);
    requests.scripts[0].insert(0, Command::Observe(OBSERVER, name("a")));
    requests.may_publish = Some(1);
    assert_eq!(requests.check(None), Ok(78_004));
    requests.assert_catches(Tamper::NoVacancies, "never catches up");
}

/// With all three voters up, the two can enter through different majorities.
#[test]
fn two_permits_with_any_majorities() {
    let requests = Requests::of(&[0, 1].map(|node| (node, permit("a", 2))));
    assert_eq!(Requests { voters: Voters::Three(10), ..requests }.check(None), Ok(12_511));
}

/// The chair takes the lock again with a proxy of voter 1, while voter 2 needs only that voter's vote.
#[test]
fn a_holder_by_proxy_and_a_waiter_that_needs_no_chair() {
    let requests = Requests::of(&[0, 0, 2].map(|node| (node, Target::Lock(name("a")))));
    let requests = Requests { voters: Voters::Three(13), is_warming_up: true, ..requests };
    assert_eq!(requests.check(None), Ok(26_344));
    requests.assert_catches(Tamper::VotesBesideProxies, "two holders");
}
