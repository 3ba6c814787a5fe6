//! `rota entropy assess`.

use std::path::{Path, PathBuf};

use entropy::assess::{Advice, Assessment, Estimates, Iid, SHUFFLES};

use super::files::{Input, Output, progress_bar};
use super::format::{Format, InputArgs};
use super::record::{IidArgs, RecordArgs};
use crate::failure::{Failure, note};
use crate::output::{print_json, print_line, takes_stdout};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    samples: RecordArgs,
    #[command(flatten)]
    iid: IidArgs,
    /// Print the estimates as one JSON object
    #[arg(long)]
    json: bool,
    /// Also write a page with the histogram, the autocorrelation and the estimates
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

pub(super) fn run(args: &Args) -> Result<(), Failure> {
    let source = &args.samples.source;
    let mut input = Input::open(&source.input)?;
    let format = args.samples.format(&mut input)?;
    let report =
        args.report.as_deref().map(|path| Output::create(Some(path), &input)).transpose()?;
    let recording = args.samples.record(format, &input)?;

    let bar = progress_bar(None, "{wide_bar} {pos} of {len} steps, {elapsed}");
    let mut assessment = Assessment::with_progress(&recording, |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    drop(bar);
    if let Some(seed) = args.iid.seed() {
        let bar = progress_bar(
            Some(SHUFFLES.into()),
            "{wide_bar} {pos} of at most {len} shuffles, {elapsed}",
        );
        assessment.iid =
            Some(Iid::with_progress(&recording, seed, |done| bar.set_position(done.into())));
    }

    for warning in &assessment.warnings {
        note(format_args!("warning: {warning}"));
    }
    let commands = |path| commands(&assessment, source, format, path);
    if let Some(mut report) = report {
        // A report gets shared, so it shows the file's name without its folders.
        let file = Path::new(source.input.file_name().unwrap_or_default());
        let title = input.name().file_name().unwrap_or_default().to_string_lossy();
        report.write(assessment.to_html(&title, &commands(file)).as_bytes())?;
        report.commit()?;
    }
    let iid = assessment.iid.as_ref();
    let has_stdout = !takes_stdout(args.report.as_deref());
    if has_stdout && args.json {
        print_json(&Json { estimates: &assessment.estimates, iid })?;
    } else if has_stdout {
        print_line(&assessment)?;
        commands(&source.input).iter().try_for_each(|line| print_line(format!("  {line}")))?;
    }
    if iid.is_none_or(|iid| iid.passed) { Ok(()) } else { Err(Failure::Status(1)) }
}

#[derive(serde::Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    estimates: &'a Estimates,
    #[serde(skip_serializing_if = "Option::is_none")]
    iid: Option<&'a Iid>,
}

/// The `extract` commands that follow the advice. They spell out how the file was read, since a claim
/// for a byte would be eight times too much for a bit.
fn commands(
    assessment: &Assessment,
    source: &InputArgs,
    format: Format,
    path: &Path,
) -> Vec<String> {
    let exact = match assessment.advice {
        Advice::Peres => Some("peres".into()),
        Advice::Blum { order } => Some(format!("markov --order {order}")),
        Advice::Rank => Some("rank".into()),
        Advice::Conditioner => None,
        _ => return Vec::new(),
    };
    let input = source.as_arguments(path, format, assessment.estimates.bits_per_symbol);
    let claim = assessment.safe_claim();
    let command = |method| {
        format!(
            "rota entropy extract {input} --method {method} --min-entropy {claim} -o random.bin"
        )
    };
    exact.into_iter().chain(["sha256".into()]).map(command).collect()
}
