//! One comparison: ours and the peer in turn, several times, and the median.

use std::error::Error;
use std::sync::Barrier;
use std::thread;

/// Odd, so that the median is a pair that really ran.
const PAIRS: usize = 7;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{program} is missing; the package {package} provides it")]
    Missing { program: &'static str, package: &'static str },
    #[error("{what} is missing; set {variable} to its path")]
    Unset { what: &'static str, variable: &'static str },
    #[error("wrong answer: {0}")]
    WrongAnswer(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Other(Box<dyn Error + Send + Sync>),
}

impl Failure {
    pub(crate) fn other(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Other(cause.into())
    }
}

/// The pair of runs with the median ratio.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Case {
    pub(crate) name: &'static str,
    pub(crate) unit: Unit,
    pub(crate) ours: f64,
    pub(crate) theirs: f64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Unit {
    /// More is better.
    Rate(&'static str),
    /// Less is better.
    Cost(&'static str),
}

impl Case {
    /// Each side does the work once a call, checks its answer, and returns its rate.
    pub(crate) fn measure(
        name: &'static str,
        unit: &'static str,
        mut ours: impl FnMut() -> Result<f64, Failure>,
        mut theirs: impl FnMut() -> Result<f64, Failure>,
    ) -> Result<Self, Failure> {
        let [case] = Self::measure_several(
            [(name, Unit::Rate(unit))],
            || Ok([ours()?]),
            || Ok([theirs()?]),
        )?;
        Ok(case)
    }

    /// Like [`measure`](Self::measure), where one run gives a figure for each of several cases.
    pub(crate) fn measure_several<const N: usize>(
        cases: [(&'static str, Unit); N],
        mut ours: impl FnMut() -> Result<[f64; N], Failure>,
        mut theirs: impl FnMut() -> Result<[f64; N], Failure>,
    ) -> Result<[Self; N], Failure> {
        let mut pair = || Ok((ours()?, theirs()?));
        let _warm_up = pair()?;
        let pairs = (0..PAIRS).map(|_| pair()).collect::<Result<Vec<_>, Failure>>()?;
        Ok(std::array::from_fn(|index| {
            let (name, unit) = cases[index];
            let case = |(ours, theirs): &([f64; N], [f64; N])| Self {
                name,
                unit,
                ours: ours[index],
                theirs: theirs[index],
            };
            let mut runs: Vec<_> = pairs.iter().map(case).collect();
            runs.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
            runs[PAIRS / 2]
        }))
    }

    /// Above 1 where ours is better.
    pub(crate) fn ratio(&self) -> f64 {
        match self.unit {
            Unit::Rate(_) => self.ours / self.theirs,
            Unit::Cost(_) => self.theirs / self.ours,
        }
    }
}

/// The joint rate of two threads.
pub(crate) fn on_two_threads(
    run: impl Fn() -> Result<f64, Failure> + Sync,
) -> Result<f64, Failure> {
    let start = Barrier::new(2);
    let run = || {
        start.wait();
        run()
    };
    thread::scope(|scope| {
        let other = scope.spawn(run);
        Ok(run()? + other.join().map_err(|_| Failure::other("a thread panicked"))??)
    })
}
