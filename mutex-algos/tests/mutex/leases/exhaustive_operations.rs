//! Every schedule of two nodes around one operation. Voters have disks, node 2 is down, and a tick is half
//! a lease.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mutex_algos::FencingToken;
use mutex_algos::lease_quorum::{Config, Member, Membership, Record, Storage};
use mutex_algos::named::{Command, Ending, Event, Notice, RequestId, Target};
use mutex_algos::protocol_core::{Group, NodeId};
use mutex_algos::protocol_sim::exhaustive::Search;
use mutex_algos::protocol_sim::{Cluster, Scenario};

use super::small_group::Node;
use super::world::{FOR_EVER, LEASE, contacts};

#[derive(Clone, Copy, PartialEq, Hash)]
enum Act {
    /// Ask for the lock, and release it at any time, or never.
    Lock,
    Break,
    Stop,
    Set(&'static [u64]),
}

/// Each node does each of its acts once, at any time.
#[derive(Clone, Default, Hash)]
struct Operations {
    left: Vec<(u64, Act)>,
    waiting: Vec<NodeId>,
    holder: Option<NodeId>,
    is_broken: bool,
    is_stopped: bool,
    token: FencingToken,
    memberships: BTreeMap<u64, Arc<Membership>>,
}

/// That of ticket 0, in the node's first run.
fn request_of(node: NodeId) -> RequestId {
    Member::new(node, node.0, Config::new(1).unwrap(), Storage::None).request_id(0)
}

impl Operations {
    fn command(&self, act: Act) -> Option<Command> {
        let name = "a".parse().unwrap();
        Some(match act {
            Act::Lock => Command::acquire(0, Target::Lock(name), FOR_EVER),
            Act::Break => Command::End(1, vec![request_of(self.holder?)], Ending::Break),
            Act::Stop => Command::Stop(2),
            Act::Set(voters) => Command::SetVoters(3, contacts(voters), Duration::MAX),
        })
    }
}

impl Scenario<Node> for Operations {
    type Violation = &'static str;

    fn commands(&self, node: NodeId) -> impl Iterator<Item = Command> {
        let acts = self.left.iter().filter(move |&&(by, _)| by == node.0);
        let release = (self.holder == Some(node) && !self.is_broken).then_some(Command::Release(0));
        acts.filter_map(|&(_, act)| self.command(act)).chain(release)
    }

    fn on_command(&mut self, node: NodeId, command: &Command) {
        let is_it =
            |&(by, act): &(u64, Act)| by == node.0 && self.command(act).as_ref() == Some(command);
        match self.left.iter().position(is_it).map(|at| self.left.remove(at).1) {
            Some(Act::Lock) => self.waiting.push(node),
            Some(Act::Stop) => self.is_stopped = true,
            Some(_) => {}
            None => self.holder = None,
        }
        self.waiting.sort_unstable();
    }

    fn on_event(&mut self, node: NodeId, event: &Event) -> Result<(), &'static str> {
        match event {
            Event::Granted { .. } if self.holder.is_some() => return Err("two holders"),
            Event::Granted { token, .. } if *token <= self.token => return Err("a stale token"),
            Event::Granted { token, .. } => {
                self.waiting.retain(|&waiter| waiter != node);
                (self.holder, self.token) = (Some(node), *token);
            }
            Event::Broken(_) => self.is_broken = true,
            Event::Lost(_) => (self.holder, self.is_broken) = (None, false),
            Event::Notice(Notice::Membership(news))
                if self.memberships.entry(news.epoch()).or_insert(news.clone()) != news =>
            {
                return Err("two memberships in one epoch");
            }
            _ => {}
        }
        Ok(())
    }

    fn on_crash(&mut self, node: NodeId) {
        self.waiting.retain(|&waiter| waiter != node);
        self.is_stopped &= node != NodeId(0);
        if self.holder == Some(node) {
            (self.holder, self.is_broken) = (None, false);
        }
    }

    fn at_rest(&self, _: Cluster<'_, Node>) -> Result<(), &'static str> {
        let is_served = self.waiting.is_empty() || self.holder.is_some() || self.is_stopped;
        if is_served { Ok(()) } else { Err("a request is never served") }
    }
}

/// The first `voters` nodes are a group. Each of the `newcomers` starts blank, and lists nodes 0 to 2.
fn states(search: Search, voters: usize, newcomers: &'static [u64], acts: &[(u64, Act)]) -> u64 {
    let settings = move |node: NodeId| {
        let listed = if newcomers.contains(&node.0) { 3 } else { voters };
        Config::new(listed).unwrap().max_lease(LEASE).unwrap().new_group()
    };
    let first = move |me: NodeId| {
        if newcomers.contains(&me.0) {
            Member::new(me, me.0, settings(me), Storage::Disk(None))
        } else {
            Member::in_new_group(me, settings(me), Storage::Disk(None))
        }
    };
    let again = move |group: Group, records: &[Record]| {
        let (me, record) = (group.me(), records.last().cloned());
        Node::of_two(Member::new(
            me,
            9,
            settings(me),
            Storage::Disk(record.or_else(|| first(me).record())),
        ))
    };
    let scenario = Operations { left: acts.to_vec(), ..Operations::default() };
    let search = search.message_faults(0).stop_at_rest(true).settle_time(10 * LEASE);
    let searched =
        search.run_with_rebuild(|group| Node::of_two(first(group.me())), again, &scenario).unwrap();
    if let Some(run) = searched.counterexample {
        panic!("{run}");
    }
    searched.states
}

fn search(ticks: u8) -> Search {
    Search::new(2).unwrap().ticks(ticks, LEASE / 2)
}

#[test]
fn a_break() {
    let acts = [(1, Act::Lock), (0, Act::Lock), (0, Act::Break)];
    assert_eq!(states(search(3), 1, &[], &acts), 127_833);
}

#[test]
fn a_clean_stop_or_a_crash_at_any_point() {
    let acts = [(1, Act::Lock), (0, Act::Lock), (0, Act::Stop)];
    assert_eq!(states(search(1).restarts(1), 1, &[], &acts), 97_986);
}

#[test]
fn a_change_from_one_voter_to_another() {
    let acts = [(1, Act::Lock), (0, Act::Lock), (0, Act::Set(&[1]))];
    assert_eq!(states(search(0).deliveries(Some(16)), 1, &[1], &acts), 55_142);
}

#[test]
fn two_changes_at_once() {
    let acts = [(0, Act::Set(&[0])), (1, Act::Set(&[1]))];
    assert_eq!(states(search(0).deliveries(Some(24)), 3, &[], &acts), 26_531);
}

#[test]
fn a_blank_voter_that_lists_a_running_one() {
    let acts = [(0, Act::Lock), (1, Act::Lock)];
    assert_eq!(states(search(1).restarts(1), 1, &[1], &acts), 17_216);
}
