//! The faults. A seed picks which kinds occur, and then when, where and for how long.

use std::rc::Rc;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use tokio::sync::Notify;
use turmoil::Sim;

use crate::clients::Journal;
use crate::run::{FAULTS_END, HOSTS, LATENCY};
use crate::world::{MACHINES, SERVERS, count, ip};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Crash,
    /// The server is told to stop, as by SIGTERM.
    Stop,
    /// A server is cut off from the others, and perhaps from some clients.
    Isolation,
    /// Some links are cut, so that the sides may overlap.
    Partition,
    SlowLinks,
    HungDisk,
    ClockStep,
}

/// What ends a fault.
enum Repair {
    Restart(usize),
    Release(Vec<[usize; 2]>),
    SpeedUp(Vec<[usize; 2]>),
    SetClock(usize),
}

pub(crate) struct Faults {
    rng: StdRng,
    kinds: Vec<Kind>,
    next_at: Duration,
    repairs: Vec<(Duration, Repair)>,
    /// Tells each server to stop.
    pub(crate) stops: [Rc<Notify>; SERVERS],
    journal: Rc<Journal>,
}

impl Faults {
    pub(crate) fn new(mut rng: StdRng, journal: Rc<Journal>) -> Self {
        use Kind::{ClockStep, Crash, HungDisk, Isolation, Partition, SlowLinks, Stop};
        let all = [Crash, Stop, Isolation, Partition, SlowLinks, HungDisk, ClockStep];
        let kinds = all.into_iter().filter(|_| rng.random_ratio(2, 3)).collect();
        let next_at = Duration::from_millis(rng.random_range(300..1500));
        Self { rng, kinds, next_at, repairs: Vec::new(), stops: Default::default(), journal }
    }

    /// Call this before each step.
    pub(crate) fn update(&mut self, sim: &mut Sim<'_>) {
        let now = sim.elapsed();
        for (_, repair) in self.repairs.extract_if(.., |(at, _)| *at <= now) {
            match repair {
                Repair::Restart(server) => sim.bounce(ip(server)),
                Repair::Release(links) => {
                    for &[a, b] in &links {
                        sim.release(ip(a), ip(b));
                    }
                }
                Repair::SpeedUp(links) => {
                    for &[a, b] in &links {
                        sim.set_link_latency(ip(a), ip(b), LATENCY);
                    }
                }
                Repair::SetClock(server) => MACHINES.state().all[server].clock_step = 0,
            }
        }
        if now >= self.next_at
            && now < FAULTS_END
            && let Some(&kind) = self.kinds.choose(&mut self.rng)
        {
            self.next_at = now + Duration::from_millis(self.rng.random_range(50..1500));
            let end = FAULTS_END.min(now + Duration::from_millis(self.rng.random_range(20..4500)));
            let repair = self.start(kind, end, sim);
            self.repairs.extend(repair.map(|it| (end, it)));
        }
    }

    fn start(&mut self, kind: Kind, end: Duration, sim: &mut Sim<'_>) -> Option<Repair> {
        let rng = &mut self.rng;
        let server = rng.random_range(0..SERVERS);
        let links = (0..HOSTS).flat_map(|a| (0..a.min(SERVERS)).map(move |b| [a, b]));
        let links: Vec<_> = match kind {
            Kind::Isolation => links
                .filter(|it| it.contains(&server) && (it[0] < SERVERS || rng.random()))
                .collect(),
            Kind::Partition | Kind::SlowLinks => links.filter(|_| rng.random_ratio(1, 3)).collect(),
            _ => Vec::new(),
        };
        self.journal.trace(format_args!("{kind:?} of {} until {end:?}, {links:?}", ip(server)));
        match kind {
            Kind::Crash => {
                count("crashes");
                sim.crash(ip(server));
                return Some(Repair::Restart(server));
            }
            Kind::Stop => {
                count("stops");
                self.stops[server].notify_waiters();
            }
            Kind::Isolation | Kind::Partition => {
                count("partitions");
                // TCP sends again what was lost, so what is cut off arrives late.
                for &[a, b] in &links {
                    sim.hold(ip(a), ip(b));
                }
                return Some(Repair::Release(links));
            }
            Kind::SlowLinks => {
                count("slow links");
                let latency = Duration::from_millis(rng.random_range(20..500));
                for &[a, b] in &links {
                    sim.set_link_latency(ip(a), ip(b), latency);
                }
                return Some(Repair::SpeedUp(links));
            }
            Kind::HungDisk => {
                count("hung disks");
                MACHINES.state().all[server].disk_hangs_until = end;
            }
            Kind::ClockStep => {
                count("clock steps");
                MACHINES.state().all[server].clock_step =
                    *[-86_400, -60, -2, 2, 60, 31_536_000].choose(rng)?;
                return Some(Repair::SetClock(server));
            }
        }
        None
    }
}
