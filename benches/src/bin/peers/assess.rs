//! The SP 800-90B assessment against NIST's own tool.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use entropy::assess::{Assessment, Recording};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::case::{Case, Failure, Unit};

pub(crate) fn cases() -> Result<Vec<Case>, Failure> {
    let tool = path("ea_non_iid, from usnistgov/SP800-90B_EntropyAssessment,", "EA_NON_IID", "")?;
    let bytes = ["entropy/assess-8bit-vs-nist", "entropy/assess-8bit-cpu-time-vs-nist"];
    let bits = ["entropy/assess-1bit-vs-nist", "entropy/assess-1bit-cpu-time-vs-nist"];
    Ok([
        measure(bytes, &tool, &sample("truerand_8bit")?, 8)?,
        measure(bits, &tool, &sample("truerand_1bit")?, 1)?,
    ]
    .concat())
}

pub(crate) fn path(
    what: &'static str,
    variable: &'static str,
    within: &str,
) -> Result<PathBuf, Failure> {
    let path = std::env::var_os(variable).map(|root| Path::new(&root).join(within));
    let path = path.map(|path| path.components().collect::<PathBuf>());
    path.filter(|path| path.is_file()).ok_or(Failure::Unset { what, variable })
}

pub(crate) fn sample(name: &str) -> Result<PathBuf, Failure> {
    path("the folder of test data", "ROTA_TEST_DATA", &format!("nist/{name}.bin"))
}

pub(crate) fn read(file: &Path, bits: u32) -> Result<Recording, Failure> {
    Recording::new(std::fs::read(file)?, Some(bits)).map_err(Failure::other)
}

pub(crate) fn output(command: &mut Command) -> Result<String, Failure> {
    Ok(String::from_utf8_lossy(&command.output()?.stdout).into())
}

/// Wall time and processor time. Ours uses all cores and NIST's tool one, so the two differ.
fn measure(
    names: [&'static str; 2],
    tool: &Path,
    file: &Path,
    bits: u32,
) -> Result<[Case; 2], Failure> {
    let expected = ours(file, bits)?;
    Case::measure_several(
        names.map(|name| (name, Unit::Cost("ms"))),
        || timed(&expected, || ours(file, bits)),
        || timed(&expected, || theirs(tool, file, bits)),
    )
}

/// The wall time and the processor time of `side`, whose figures must agree with `expected`.
pub(crate) fn timed(
    expected: &[f64],
    side: impl FnOnce() -> Result<Vec<f64>, Failure>,
) -> Result<[f64; 2], Failure> {
    let (cpu_before, start) = (cpu_millis()?, Instant::now());
    let figures = side()?;
    let millis = [start.elapsed().as_secs_f64() * 1e3, cpu_millis()? - cpu_before];
    let agree = figures.len() == expected.len()
        && figures.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6);
    let differ = || Failure::WrongAnswer(format!("{figures:?} against {expected:?}"));
    agree.then_some(millis).ok_or_else(differ)
}

/// The user and system time so far of all threads of this process, and of its finished children.
pub(crate) fn cpu_millis() -> Result<f64, Failure> {
    let micros = |who| {
        let usage = getrusage(who).map_err(Failure::other)?;
        Ok::<_, Failure>((usage.user_time() + usage.system_time()).num_microseconds())
    };
    Ok((micros(UsageWho::RUSAGE_SELF)? + micros(UsageWho::RUSAGE_CHILDREN)?) as f64 / 1e3)
}

/// Every estimate, in rising order.
fn ours(file: &Path, bits: u32) -> Result<Vec<f64>, Failure> {
    let estimates = Assessment::of(&read(file, bits)?).estimates;
    Ok(sorted(estimates.literal.into_values().chain(estimates.bitstring.into_values())))
}

fn theirs(tool: &Path, file: &Path, bits: u32) -> Result<Vec<f64>, Failure> {
    let text = output(Command::new(tool).arg("-vv").arg(file).arg(bits.to_string()))?;
    let estimate = |line: &str| line.split_once("Estimate: min entropy = ")?.1.parse().ok();
    Ok(sorted(text.lines().filter_map(estimate)))
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}
