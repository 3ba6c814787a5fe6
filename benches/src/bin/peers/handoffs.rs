//! Processes that contend for one lock, and how often it changes owner.
//!
//! Each notes when it is inside the critical section, which is otherwise empty. Merging the notes
//! shows each change of owner, and any overlap.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::case::Failure;
use crate::team::{Role, Team, await_orders};

/// The unit of [`Turns::rate`].
pub(crate) const HANDOFFS: &str = "changes of owner/s";

const PROCESSES: usize = 3;
const WARM_UP: Duration = Duration::from_millis(200);
const MEASURED: Duration = Duration::from_secs(1);

/// Those that began in the measured time, in order.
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
    race_of(PROCESSES, role, setting)
}

/// All but the first `contenders` processes stop asking after one turn.
pub(crate) fn race_of(contenders: usize, role: Role, setting: &str) -> Result<Turns, Failure> {
    let mut team = Team::spawn(role, PROCESSES)?;
    team.brief(setting)?;
    let start = now() + WARM_UP;
    for (number, player) in team.players.iter().enumerate() {
        let end = if number < contenders { start + MEASURED } else { Duration::ZERO };
        player.tell(&end.as_nanos().to_string())?;
    }
    let mut turns = Vec::new();
    for (owner, player) in team.players.iter_mut().enumerate() {
        let mut last_left = start.saturating_sub(WARM_UP);
        while let Some((entered, left)) = player.line()?.split_once(' ') {
            let (entered, left) = (parse_time(entered)?, parse_time(left)?);
            turns.push(Turn { entered, left, waited: entered.saturating_sub(last_left), owner });
            last_left = left;
        }
    }
    turns.sort_unstable();
    if turns.array_windows().any(|[before, after]| after.entered < before.left) {
        return Err(Failure::WrongAnswer(format!("{} had two holders", role.0)));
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

    /// In microseconds.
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
        Ok(Self { end: parse_time(&await_orders()?)?, turns: Vec::with_capacity(1 << 18) })
    }

    /// The critical section. Says whether to go on.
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
    nanos.parse().map(Duration::from_nanos).map_err(Failure::broken)
}

/// Unlike `Instant`, this can be compared between processes.
fn now() -> Duration {
    clock_gettime(ClockId::Monotonic).try_into().expect("monotonic time is not negative")
}
