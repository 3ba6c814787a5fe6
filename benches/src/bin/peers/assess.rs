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
    let samples = |name| path("the folder of test data", "ROTA_TEST_DATA", name);
    let bytes = ["entropy/assess-8bit-vs-nist", "entropy/assess-8bit-cpu-time-vs-nist"];
    let bits = ["entropy/assess-1bit-vs-nist", "entropy/assess-1bit-cpu-time-vs-nist"];
    Ok([
        measure(bytes, &tool, &samples("nist/truerand_8bit.bin")?, 8)?,
        measure(bits, &tool, &samples("nist/truerand_1bit.bin")?, 1)?,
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

/// Wall time and processor time. Ours uses all cores and NIST's tool one, so the two differ.
fn measure(
    names: [&'static str; 2],
    tool: &Path,
    file: &Path,
    bits: u32,
) -> Result<[Case; 2], Failure> {
    let expected = ours(file, bits)?;
    let timed = |side: &dyn Fn() -> Result<Vec<f64>, Failure>| {
        let (cpu_before, start) = (cpu_millis()?, Instant::now());
        let estimates = side()?;
        let millis = [start.elapsed().as_secs_f64() * 1e3, cpu_millis()? - cpu_before];
        let agree = estimates.len() == expected.len()
            && estimates.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-6);
        let differ = || Failure::WrongAnswer(format!("{estimates:?} against {expected:?}"));
        agree.then_some(millis).ok_or_else(differ)
    };
    Case::measure_several(
        names.map(|name| (name, Unit::Cost("ms"))),
        || timed(&|| ours(file, bits)),
        || timed(&|| theirs(tool, file, bits)),
    )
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
    let recording = Recording::new(std::fs::read(file)?, Some(bits)).map_err(Failure::other)?;
    let estimates = Assessment::of(&recording).estimates;
    Ok(sorted(estimates.literal.into_values().chain(estimates.bitstring.into_values())))
}

fn theirs(tool: &Path, file: &Path, bits: u32) -> Result<Vec<f64>, Failure> {
    let output = Command::new(tool).arg("-vv").arg(file).arg(bits.to_string()).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let estimate = |line: &str| line.split_once("Estimate: min entropy = ")?.1.parse().ok();
    Ok(sorted(text.lines().filter_map(estimate)))
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}
