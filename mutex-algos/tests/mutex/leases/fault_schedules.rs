//! Random faults and operators' mistakes, after which the network heals and every request must be served.
//!
//! `ROTA_SCHEDULES=N` runs that many, and `ROTA_SEED=S` prints every step of one.

mod operator;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use mutex_algos::lease_quorum::Member;
use mutex_algos::named::{Denial, Event, Names, Observation, Target, Ticket, Value, Wait};
use mutex_algos::protocol_sim::Config;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::host::Do;
use super::tamper::Tamper;
use super::world::{DRIFT, FOR_EVER, LEASE, World, all, ms, name, permit};

const STEPS: usize = 100;

/// How often each kind of thing has happened.
type Counts = BTreeMap<&'static str, u64>;

#[test]
fn exclusion_and_tokens_hold_and_progress_returns() {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    if let Some(seed) = setting("ROTA_SEED") {
        return assert!(play(seed, true, &mut Counts::new()));
    }
    let schedules = setting("ROTA_SCHEDULES").unwrap_or(1000);
    let threads = thread::available_parallelism().unwrap().get();
    let share = |first| {
        let mut counts = Counts::new();
        let failed =
            (first..schedules).step_by(threads).filter(|&it| !play(it, false, &mut counts));
        assert_eq!(failed.take(10).collect::<Vec<_>>(), [0; 0], "replay one with ROTA_SEED");
        counts
    };
    let mut counts = Counts::new();
    thread::scope(|scope| {
        let shares: Vec<_> = (0..threads as u64).map(|it| scope.spawn(move || share(it))).collect();
        for (what, count) in shares.into_iter().flat_map(|share| share.join().unwrap()) {
            *counts.entry(what).or_default() += count;
        }
    });
    println!("{schedules} schedules: {counts:#?}");
    assert!(counts.len() == 17 && counts.values().all(|&count| count > schedules / 20));
    assert!(counts["locks"] > 3 * counts["leases lost"]);
}

#[test]
fn the_schedules_catch_a_break_of_each_rule() {
    for (tamper, violation) in [
        (Tamper::WritersShare, "a reader beside a writer"),
        (Tamper::FirstK, "two holders of one slot"),
        (Tamper::FirstNameOnly, "two holders at"),
        (Tamper::NoVersions, "a leader or a value that never was"),
        (Tamper::ProxiesAreVotes, "two holders"),
        (Tamper::SilentSurrender, "two holders"),
        (Tamper::NoVacancies, "never served"),
    ] {
        let is_caught = |seed| {
            let mut counts = Counts::new();
            let mut schedule = Schedule::new(seed, false, &mut counts);
            for node in 0..schedule.nodes {
                schedule.world.set_flags(node, |flags| flags.tamper = Some(tamper));
                schedule.restart(node);
            }
            let panic = catch_unwind(AssertUnwindSafe(|| schedule.play())).err();
            panic.is_some_and(|it| {
                it.downcast_ref().is_some_and(|it: &String| it.starts_with(violation))
            })
        };
        assert!((0..1000).any(is_caught), "{tamper:?} was not caught");
    }
}

/// Returns whether all went well.
fn play(seed: u64, trace: bool, counts: &mut Counts) -> bool {
    let mut schedule = Schedule::new(seed, trace, counts);
    let outcome = catch_unwind(AssertUnwindSafe(|| schedule.play()));
    print!("{}", schedule.world.sim.trace());
    outcome
        .inspect_err(|_| eprintln!("that was ROTA_SEED={seed}, with {:?}", schedule.kind))
        .is_ok()
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    /// Any fault, with or without disks. The voters and their flags stay as they are.
    Faults,
    /// Any fault and any mistake, with disks.
    FaultsAndMistakes,
    /// Any mistake, without disks. The voters can always reach each other.
    Mistakes,
}

struct Schedule<'a> {
    world: World,
    rng: Xoshiro256PlusPlus,
    kind: Kind,
    nodes: u64,
    /// The nodes below this may be started as voters.
    servers: u64,
    has_disks: bool,
    /// Requests follow each other within milliseconds, so that voters give proxies.
    is_brisk: bool,
    /// Whether each request that has not ended holds its lock.
    requests: BTreeMap<Ticket, bool>,
    observers: Vec<Ticket>,
    /// The kinds of request that this schedule makes, so that some are crowded with one kind.
    targets: Vec<Target>,
    changes: Vec<Ticket>,
    counts: &'a mut Counts,
}

impl<'a> Schedule<'a> {
    fn new(seed: u64, trace: bool, counts: &'a mut Counts) -> Self {
        use Kind::{Faults, FaultsAndMistakes, Mistakes};
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(!seed);
        let kind =
            pick(&[Faults, Faults, FaultsAndMistakes, FaultsAndMistakes, Mistakes], &mut rng);
        let voters = pick(if kind == Mistakes { &[3] } else { &[1, 3, 3, 5] }, &mut rng);
        let servers = if kind == Faults { voters } else { pick(&[4, 5, 6], &mut rng).max(voters) };
        let has_disks = kind == FaultsAndMistakes || (kind == Faults && rng.random());
        let nodes = servers + rng.random_range(1..=3);
        let skew =
            if has_disks { Duration::from_hours(1) } else { pick(&[ms(0), LEASE], &mut rng) };
        let is_brisk = rng.random_bool(0.3);
        let delays = if is_brisk { [200, 1000, 3000] } else { [1000, 10_000, 60_000] };
        let config = Config::new(nodes)
            .seed(seed)
            .delay(Duration::ZERO..=Duration::from_micros(pick(&delays, &mut rng)))
            .reorder(rng.random())
            .loss(if kind == Mistakes { 0.0 } else { pick(&[0.0, 0.02, 0.2], &mut rng) })
            .duplication(pick(&[0.0, 0.1], &mut rng))
            .drift(pick(&[0.0, DRIFT], &mut rng))
            .wall_skew(skew)
            .write_delay(ms(pick(&[1, 300], &mut rng)))
            .trace(trace);
        let world = World::start(config, voters, has_disks);
        let (nodes, servers, requests, changes) =
            (nodes as u64, servers as u64, [].into(), [].into());
        let targets = (0..pick(&[1, 2, 4, 12], &mut rng)).map(|_| any_target(&mut rng)).collect();
        let observers = Vec::new();
        Self {
            world,
            rng,
            kind,
            nodes,
            servers,
            has_disks,
            is_brisk,
            requests,
            observers,
            targets,
            changes,
            counts,
        }
    }

    fn play(&mut self) {
        let fault_chance = pick(&[0.03, 0.1, 0.3], &mut self.rng);
        // Otherwise the faults begin while the group is being founded.
        if self.kind == Kind::Mistakes || self.rng.random_bool(0.7) {
            self.pass(3 * LEASE);
        }
        for _ in 0..STEPS {
            if !self.rng.random_bool(fault_chance) {
                self.act();
            } else if self.kind == Kind::Mistakes || self.rng.random() {
                self.operate();
            } else {
                self.inject_fault();
            }
            if self.is_brisk && self.rng.random_bool(0.8) {
                (0..self.rng.random_range(0..4)).for_each(|_| self.take_turns());
            } else {
                let span = ms(pick(&[0, 1, 5, 30, 100, 400], &mut self.rng));
                self.pass(span);
            }
        }
        self.recover();
    }

    /// Most holders release and ask again, and a moment passes.
    fn take_turns(&mut self) {
        for ticket in self.holders() {
            let (node, target) = (self.world.node_of(ticket), self.world.target_of(ticket).clone());
            if self.rng.random_bool(0.9) {
                self.release(ticket);
                self.requests.insert(self.world.acquire(node, target, FOR_EVER), false);
            }
        }
        let span = ms(pick(&[1, 1, 2, 4], &mut self.rng));
        self.pass(span);
    }

    fn holders(&self) -> Vec<Ticket> {
        self.requests.iter().filter(|(_, holds)| **holds).map(|(&ticket, _)| ticket).collect()
    }

    fn act(&mut self) {
        let holders = self.holders();
        let all: Vec<_> = self.requests.keys().copied().collect();
        let leaver = match self.rng.random_range(0..10) {
            0..4 => holders.choose(&mut self.rng),
            4 => all.choose(&mut self.rng),
            _ => None,
        };
        let node = self.rng.random_range(0..self.nodes);
        if self.rng.random_bool(0.1) {
            // What comes meanwhile is handled as one batch.
            self.world.tell(node, Do::Pause(ms(8)));
        }
        if let Some(&ticket) = leaver {
            self.release(ticket);
        } else if self.rng.random_bool(0.1) {
            self.observe_or_publish(node, &holders);
        } else if all.len() < 8 && self.is_up(node) {
            let target = self.targets.choose(&mut self.rng).unwrap().clone();
            let wait = pick(&[FOR_EVER, FOR_EVER, Wait::Try, Wait::AtMost(LEASE)], &mut self.rng);
            self.requests.insert(self.world.acquire(node, target, wait), false);
        }
    }

    fn observe_or_publish(&mut self, node: u64, holders: &[Ticket]) {
        let leads = |&&it: &&Ticket| matches!(self.world.target_of(it), Target::Leadership(..));
        if let Some(&leader) = holders.iter().find(leads) {
            self.world.publish(leader, &self.rng.random::<u16>().to_string());
        }
        if self.observers.len() == 2 {
            self.world.release(self.observers.remove(0));
        } else if self.is_up(node) {
            self.observers.push(self.world.observe(node, "a"));
        }
    }

    fn inject_fault(&mut self) {
        let node = self.rng.random_range(0..self.nodes);
        let span = self.rng.random_range(Duration::ZERO..2 * LEASE);
        match self.rng.random_range(0..12) {
            0 => self.crash(node),
            1 | 2 => self.restart(node),
            3 => (0..self.nodes).for_each(|node| self.restart(node)),
            4 | 5 => {
                let side: Vec<_> = (0..self.nodes).filter(|_| self.rng.random_bool(0.4)).collect();
                self.world.cut_off(&side);
            }
            6 | 7 => self.world.heal(),
            8 => self.world.tell(node, Do::Pause(span)),
            9 => self.world.tell(node, Do::Lag(span / 2)),
            10 => self.world.tell(node, Do::Lag(Duration::ZERO)),
            _ if self.has_disks => self.world.tell(node, Do::SetWallBehind(span * 1000)),
            _ => self.world.tell(node, Do::SetWallBehind(span / 4)),
        }
    }

    /// Links stay as lossy as they were.
    fn recover(&mut self) {
        self.world.heal();
        // Those that were told to stop have done so by then.
        self.pass(3 * LEASE);
        self.repair();
        for node in 0..self.nodes {
            self.world.tell(node, Do::Lag(Duration::ZERO));
            let target = self.targets.choose(&mut self.rng).unwrap().clone();
            self.requests.insert(self.world.acquire(node, target, FOR_EVER), false);
        }
        for _ in 0..1000 {
            // Holders stay until every observer has caught up with them.
            let (invariants, now) = (&self.world.invariants, self.world.sim.now());
            let done = self
                .observers
                .extract_if(.., |&mut it| invariants.is_up_to_date(it, &name("a"), now));
            let mut leavers: Vec<_> = done.collect();
            leavers.extend(self.holders().into_iter().filter(|_| self.observers.is_empty()));
            for ticket in leavers {
                self.release(ticket);
            }
            let is_joint = (0..self.servers).any(|node| {
                let membership = self.world.member(node).and_then(Member::membership);
                membership.is_some_and(|it| it.next_voters().iter().any(|it| it.node().0 == node))
            });
            let is_served = self.requests.is_empty() && self.observers.is_empty();
            if is_served && self.changes.is_empty() && !is_joint {
                // A voter with no seat keeps asking for one.
                if self.kind == Kind::Faults {
                    self.pass(5 * LEASE);
                    assert_eq!(self.world.next_within(1000 * LEASE), None);
                    assert_eq!(self.world.sim.next_event(), Ok(None), "it must come to rest");
                }
                return;
            }
            self.pass(LEASE / 10);
        }
        panic!(
            "never served: {:?}",
            (&self.requests, &self.observers, &self.changes, &self.world.membership)
        );
    }

    fn pass(&mut self, span: Duration) {
        let end = self.world.sim.now() + span;
        while let Some(event) = self.world.next_within(end.saturating_sub(self.world.sim.now())) {
            match event {
                Event::Granted { ticket, .. } => {
                    self.count(match self.world.target_of(ticket) {
                        Target::Read(_) => "reads",
                        Target::Permit(..) => "permits",
                        Target::All(_) => "multi-locks",
                        Target::Leadership(..) => "terms",
                        Target::Time(_) => "times",
                        _ => "locks",
                    });
                    self.requests.entry(ticket).and_modify(|holds| *holds = true);
                }
                Event::Denied(_, denial @ Denial::LeaseTooLong { .. })
                    if self.kind == Kind::Faults =>
                {
                    panic!("{denial}")
                }
                Event::Denied(ticket, denial) => {
                    let is_mismatch = matches!(denial, Denial::Mismatch { .. });
                    self.count(if is_mismatch { "mismatches" } else { "other denials" });
                    self.requests.remove(&ticket);
                }
                Event::Observed(_, seen) => self.count(match seen {
                    Observation::Leader(_) => "leaders seen",
                    Observation::NoLeader => "vacancies seen",
                    Observation::OutOfTouch => "observers out of touch",
                }),
                Event::Lost(ticket) if self.requests.remove(&ticket).is_some() => {
                    self.count("leases lost");
                }
                Event::Broken(ticket) if self.requests.remove(&ticket).is_some() => {
                    self.count("breaks");
                }
                Event::VotersSet(ticket, outcome) => {
                    self.changes.retain(|&other| other != ticket);
                    self.count(if outcome.is_ok() { "changes made" } else { "changes refused" });
                }
                Event::Stopped(ticket) => {
                    self.count("clean restarts");
                    self.restart(self.world.node_of(ticket));
                }
                _ => {}
            }
        }
    }

    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn release(&mut self, ticket: Ticket) {
        self.requests.remove(&ticket);
        self.world.release(ticket);
    }

    fn crash(&mut self, node: u64) {
        self.requests.retain(|&ticket, _| self.world.node_of(ticket) != node);
        self.observers.retain(|&ticket| self.world.node_of(ticket) != node);
        self.changes.retain(|&ticket| self.world.node_of(ticket) != node);
        self.world.crash(node);
    }

    fn restart(&mut self, node: u64) {
        self.crash(node);
        let lease = pick(&[None, None, Some(LEASE * 7 / 10)], &mut self.rng);
        self.world.set_flags(node, |flags| flags.lease = lease);
        self.world.restart(node);
        if !self.is_up(node) {
            self.count("starts refused");
        }
    }

    fn is_up(&self, node: u64) -> bool {
        self.world.member(node).is_some()
    }
}

pub(super) fn any_target(rng: &mut Xoshiro256PlusPlus) -> Target {
    let lock = name(pick(&["a", "a", "b"], rng));
    match rng.random_range(0..11) {
        0 if rng.random() => Target::Time(lock),
        0..3 => Target::Lock(lock),
        3 | 4 => Target::Read(lock),
        5 | 6 => permit("s", pick(&[2, 2, 2, 3], rng)),
        7 | 8 => all(pick(&[&["a", "b"][..], &["c", "b"], &["c", "a"], &["b", "c", "a"]], rng)),
        9 if rng.random_bool(0.2) => Target::Lock(name("s")),
        _ => {
            let names = Names::new(pick(&[&["a"][..], &["a"], &["a", "b"]], rng)).unwrap();
            Target::Leadership(names, Value::new([rng.random()]).unwrap())
        }
    }
}

fn pick<T: Copy>(choices: &[T], rng: &mut Xoshiro256PlusPlus) -> T {
    *choices.choose(rng).unwrap()
}
