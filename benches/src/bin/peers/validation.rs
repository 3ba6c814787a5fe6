//! The IID track and the restart tests against NIST's `ea_iid` and `ea_restart`, by processor time.

use std::process::Command;

use entropy::assess::{Iid, Restart};

use crate::assess::{output, path, read, sample, timed};
use crate::case::{Case, Failure, Unit};

/// The peer takes under a minute for this much of the ring oscillator.
const FAILING_SAMPLES: usize = 20_000;

pub(crate) fn iid() -> Result<Vec<Case>, Failure> {
    let tool = path("ea_iid, from usnistgov/SP800-90B_EntropyAssessment,", "EA_IID", "")?;
    let short = tempfile::NamedTempFile::new()?;
    std::fs::write(&short, &std::fs::read(sample("ringOsc-nist")?)?[..FAILING_SAMPLES])?;
    let cases = [
        ("entropy/iid-8bit-vs-nist", sample("truerand_8bit")?, 8),
        ("entropy/iid-1bit-vs-nist", sample("truerand_1bit")?, 1),
        ("entropy/iid-failing-vs-nist", short.path().into(), 1),
    ];
    let measure = |(name, file, bits): (_, std::path::PathBuf, u32)| {
        // The peer's shuffles differ from run to run, and so must ours.
        let mut seeds = 0..;
        let ours = || {
            let iid = Iid::of(&read(&file, bits)?, seeds.next().unwrap_or_default());
            let statistics = iid.tests[3..].iter().map(|it| it.statistic);
            Ok(statistics.chain([f64::from(iid.passed)]).collect())
        };
        let theirs = || {
            let text = output(Command::new(&tool).arg("-vvv").arg(&file).arg(bits.to_string()))?;
            let statistics = values(&text, "Permutation testing: Unpermuted", "= ");
            Ok(statistics.chain([f64::from(!text.contains("Failed"))]).collect())
        };
        compare(name, ours, theirs)
    };
    cases.into_iter().map(measure).collect()
}

pub(crate) fn restart() -> Result<Vec<Case>, Failure> {
    let tool = path("ea_restart, from usnistgov/SP800-90B_EntropyAssessment,", "EA_RESTART", "")?;
    let file = sample("truerand_8bit")?;
    let ours = || {
        let restart = Restart::of(&read(&file, 8)?, 7.2).map_err(Failure::other)?;
        Ok([restart.h_rows, restart.h_columns].into_iter().flatten().collect())
    };
    let theirs = || {
        let text = output(Command::new(&tool).arg(&file).args(["8", "7.2"]))?;
        Ok(values(&text, "H_r:", " ").chain(values(&text, "H_c:", " ")).collect())
    };
    Ok(vec![compare("entropy/restart-vs-nist", ours, theirs)?])
}

/// The number after the last `mark` in each line that begins with `start`.
fn values(text: &str, start: &str, mark: &str) -> impl Iterator<Item = f64> {
    let lines = text.lines().filter(move |line| line.starts_with(start));
    lines.filter_map(move |line| line.rsplit_once(mark)?.1.parse().ok())
}

/// Each side returns its figures, which must agree.
fn compare(
    name: &'static str,
    mut ours: impl FnMut() -> Result<Vec<f64>, Failure>,
    mut theirs: impl FnMut() -> Result<Vec<f64>, Failure>,
) -> Result<Case, Failure> {
    let expected = ours()?;
    let cpu_time = |[_, cpu]: [f64; 2]| [cpu];
    let cases = [(name, Unit::Cost("ms"))];
    Ok(Case::measure_several(
        cases,
        || timed(&expected, &mut ours).map(cpu_time),
        || timed(&expected, &mut theirs).map(cpu_time),
    )?[0])
}
