//! Processes that contend for one lock, and how often it changes owner.
//!
//! Each records when it enters and leaves the critical section, which is otherwise empty. The merged
//! records show each change of owner, and any violation of mutual exclusion.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::case::Failure;
use crate::workers::{Role, Workers, report_ready};

/// The unit of [`Turns::rate`].
pub(crate) const HANDOFFS: &str = "changes of owner/s";

pub(crate) const WARM_UP: Duration = Duration::from_millis(200);
pub(crate) const MEASURED: Duration = Duration::from_secs(1);

/// Who takes part in a race.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub(crate) processes: usize,
    /// All but this many stop asking after one turn.
    pub(crate) contenders: usize,
    /// How many may be in the critical section at once.
    pub(crate) permits: usize,
}

impl Field {
    pub(crate) const THREE: Self = Self::of(3);

    pub(crate) const fn of(processes: usize) -> Self {
        Self { processes, contenders: processes, permits: 1 }
    }
}

/// The critical sections that began in the measured time, in order.
pub(crate) struct Turns(Vec<Turn>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    entered: Duration,
    left: Duration,
    /// Since this owner last left, so it includes that release.
    waited: Duration,
    owner: usize,
}

pub(crate) fn race(role: Role, setting: &str) -> Result<Turns, Failure> {
    race_of(Field::THREE, role, setting)
}

/// Races each kind of client in turn, and returns the most changes of owner a second.
pub(crate) fn best_rate(field: Field, roles: &[Role], setting: &str) -> Result<f64, Failure> {
    roles.iter().try_fold(0.0, |best, &role| Ok(race_of(field, role, setting)?.rate().max(best)))
}

pub(crate) fn race_of(field: Field, role: Role, setting: &str) -> Result<Turns, Failure> {
    let mut workers = Workers::spawn(role, field.processes)?;
    workers.set_up(setting)?;
    let start = now() + WARM_UP;
    // A lone contender must not be the voter with the first address, which would need no network.
    let mut by_address: Vec<_> = workers.addresses.split(',').zip(&workers.members).collect();
    by_address.sort_by_key(|&(address, _)| address);
    for (number, (_, worker)) in by_address.into_iter().rev().enumerate() {
        let end = if number < field.contenders { start + MEASURED } else { Duration::ZERO };
        worker.send(&end.as_nanos().to_string())?;
    }
    let mut turns = Vec::new();
    for (owner, worker) in workers.members.iter_mut().enumerate() {
        let mut last_left = start.saturating_sub(WARM_UP);
        while let Some((entered, left)) = worker.line()?.split_once(' ') {
            let (entered, left) = (parse_time(entered)?, parse_time(left)?);
            turns.push(Turn { entered, left, waited: entered.saturating_sub(last_left), owner });
            last_left = left;
        }
    }
    turns.sort_unstable();
    let mut inside = Vec::new();
    for turn in &turns {
        inside.retain(|&left| left > turn.entered);
        inside.push(turn.left);
        if inside.len() > field.permits {
            return Err(Failure::WrongAnswer(format!("{} had too many holders", role.0)));
        }
    }
    turns.retain(|turn| (start..start + MEASURED).contains(&turn.entered));
    Ok(Turns(turns))
}

impl Turns {
    /// Changes of owner a second.
    pub(crate) fn rate(&self) -> f64 {
        let handoffs = self.0.array_windows().filter(|[before, after]| before.owner != after.owner);
        handoffs.count() as f64 / MEASURED.as_secs_f64()
    }

    /// Entries a second, whoever makes them.
    pub(crate) fn entries(&self) -> f64 {
        self.0.len() as f64 / MEASURED.as_secs_f64()
    }

    /// A percentile of the time to acquire the lock, in microseconds.
    pub(crate) fn wait(&self, percentile: usize) -> f64 {
        let mut waits: Vec<_> = self.0.iter().map(|turn| turn.waited).collect();
        waits.sort_unstable();
        waits
            .get((waits.len() * percentile).div_ceil(100).saturating_sub(1))
            .unwrap_or(&MEASURED)
            .as_secs_f64()
            * 1e6
    }
}

/// A contender's side of the measurement.
pub(crate) struct Race {
    end: Duration,
    turns: Vec<(Duration, Duration)>,
}

impl Race {
    /// Waits until all contenders have called this.
    pub(crate) fn start() -> Result<Self, Failure> {
        Ok(Self { end: parse_time(&report_ready()?)?, turns: Vec::with_capacity(1 << 18) })
    }

    /// The critical section. Returns whether the race is still on.
    pub(crate) fn take_turn(&mut self) -> bool {
        let turn = (now(), now());
        self.turns.push(turn);
        turn.1 < self.end
    }

    pub(crate) fn report(self) -> io::Result<()> {
        let mut out = BufWriter::new(io::stdout());
        for (from, to) in self.turns {
            writeln!(out, "{} {}", from.as_nanos(), to.as_nanos())?;
        }
        writeln!(out, "done")?;
        out.flush()
    }
}

fn parse_time(nanos: &str) -> Result<Duration, Failure> {
    nanos.parse().map(Duration::from_nanos).map_err(Failure::other)
}

/// Unlike `Instant`, this can be compared between processes.
fn now() -> Duration {
    clock_gettime(ClockId::Monotonic).try_into().expect("monotonic time is not negative")
}
