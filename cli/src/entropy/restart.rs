//! `rota entropy restart`.

use entropy::assess::{Restart, RestartError};

use super::files::Input;
use super::record::{IidArgs, RecordArgs};
use crate::failure::Failure;
use crate::output::{print_json, print_line};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    samples: RecordArgs,
    /// The estimate to test, in bits a sample, as `assess` found it for a long recording
    #[arg(long, value_name = "H", allow_negative_numbers = true)]
    min_entropy: f64,
    #[command(flatten)]
    iid: IidArgs,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<(), Failure> {
    let mut input = Input::open(&args.samples.source.input)?;
    let format = args.samples.format(&mut input)?;
    let recording = args.samples.record(format, &input)?;
    let restart = match args.iid.seed() {
        Some(seed) => Restart::of_iid(&recording, args.min_entropy, seed),
        None => Restart::of(&recording, args.min_entropy),
    };
    let restart = restart.map_err(|error| match error {
        RestartError::Setting(_) => Failure::input(error),
        _ => input.error(error),
    })?;
    if args.json { print_json(&restart) } else { print_line(&restart) }?;
    if restart.passed { Ok(()) } else { Err(Failure::Status(1)) }
}
