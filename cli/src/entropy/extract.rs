//! `rota entropy extract`: its flags.

mod checks;
mod job;
mod toeplitz;

use std::path::PathBuf;

use clap::ValueEnum;

use super::files::{Input, Output};
use super::format::{Format, InputArgs, name, require};
use crate::failure::Failure;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    source: InputArgs,
    /// How to remove the bias. The methods on bits take the low bit of a sample
    #[arg(long, value_name = "M", ignore_case = true)]
    method: Method,
    /// The bits of a sample in a headerless file; a wider one is an error [default: 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=8))]
    bits: Option<u32>,
    /// How many earlier bits a bit may depend on, for markov [default: 8]
    #[arg(long, value_name = "K")]
    order: Option<u32>,
    /// The bits or intervals in a block. Longer blocks yield more bits, but delay the first ones
    /// [default: 8388608 for peres, 64 for elias and rank, 2 for markov]. For toeplitz, the samples in a block
    #[arg(long, value_name = "N", required_if_eq("method", "toeplitz"))]
    block: Option<u32>,
    /// Raw random bytes that are independent of the noise, for toeplitz. They may be public
    #[arg(long, value_name = "FILE", required_if_eq("method", "toeplitz"))]
    seed_file: Option<PathBuf>,
    /// Let a block of toeplitz be up to 2^-K from uniform, at a cost of 2K bits [default: 64]
    #[arg(long, value_name = "K")]
    error_exponent: Option<u32>,
    /// The depth of the recursion, for peres [default: 16]
    #[arg(long, value_name = "D")]
    depth: Option<u32>,
    /// Do not reverse every second bit (reversal hides a steady bias, and adds no entropy)
    #[arg(long)]
    no_reverse: bool,
    /// Run the health tests, with this claim of bits for each raw sample or interval
    #[arg(
        long,
        value_name = "H",
        required_if_eq_any([("method", "sha256"), ("method", "toeplitz")]),
        allow_negative_numbers = true
    )]
    min_entropy: Option<f64>,
    /// Let the health tests raise false alarms at the rate 2^-N [default: 40]
    #[arg(long, value_name = "N", requires = "min_entropy")]
    false_alarm_exponent: Option<u32>,
    /// Write the method's exact output, even where the source does not fit the method
    #[arg(long)]
    unchecked: bool,
    /// Give up on the source after this many bits or intervals in a row that yield nothing
    #[arg(long, value_name = "N", default_value_t = entropy::DEFAULT_STALL_LIMIT)]
    stall_limit: u64,
    /// Where to write, or - for standard output (the default). A file is replaced only if the run
    /// succeeds; until then the bits are in a hidden file beside it
    #[arg(short, long)]
    output: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Method {
    /// On independent bits: 01 gives 0, 10 gives 1
    VonNeumann,
    /// On independent bits: von Neumann iterated, which keeps nearly all the entropy
    Peres,
    /// On independent bits: the most that short blocks can give
    Elias,
    /// On bits that depend on the last few: Blum's method
    Markov,
    /// On intervals: a shorter then a longer gives 0, a longer then a shorter gives 1
    Interval,
    /// On intervals: the order of a block, which yields more and is more sensitive to drift
    Rank,
    /// On anything: 256 bits for every 320 that --min-entropy claims
    Sha256,
    /// On anything, with a proof: what --min-entropy claims for a block, less 128 bits
    Toeplitz,
}

pub(super) fn run(args: &Args) -> Result<(), Failure> {
    let mut input = Input::open(&args.source.input)?;
    let format = args.checked_format(&mut input)?;
    let output = Output::create(args.output.as_deref(), &input)?;
    job::run(args, format, &input, output)
}

impl Args {
    fn markov_order(&self) -> u32 {
        if self.method == Method::Markov { self.order.unwrap_or(8) } else { 0 }
    }

    fn takes_whole_samples(&self) -> bool {
        matches!(self.method, Method::Sha256 | Method::Toeplitz)
    }

    fn checked_format(&self, input: &mut Input) -> Result<Format, Failure> {
        use Format::{Bits, Digits, Flac, Hex, Readings, Samples, Text, U32be, U32le, Wav};
        use Method::{Elias, Interval, Markov, Peres, Rank, Sha256, Toeplitz};
        require(
            "--method",
            &self.method,
            &[
                ("--order", self.order.is_some(), &[Markov]),
                ("--block", self.block.is_some(), &[Peres, Elias, Markov, Rank, Toeplitz]),
                ("--seed-file", self.seed_file.is_some(), &[Toeplitz]),
                ("--error-exponent", self.error_exponent.is_some(), &[Toeplitz]),
                ("--depth", self.depth.is_some(), &[Peres]),
                ("--no-reverse", self.no_reverse, &[Interval]),
            ],
        )?;
        let on_intervals = matches!(self.method, Interval | Rank);
        let format = self.source.format(
            input,
            match self.bits {
                _ if on_intervals => Text,
                Some(_) => Samples,
                None => Bits,
            },
        )?;
        let method = format!("--method {}", name(&self.method));
        if self.method == Toeplitz {
            // To compare them with the seed.
            input.first_bytes(16)?;
        }
        let is_in_doubt = format == Bits
            && !self.source.is_described()
            && match (self.method, self.min_entropy) {
                (Toeplitz, Some(claim)) => !toeplitz::suits_bits(claim, input)?,
                _ => self.method == Sha256,
            };
        if is_in_doubt {
            return Err(Failure::input(format!(
                "{method} credits each sample with --min-entropy, so say what a sample is: \
                 --format samples for a byte, as `assess` reads it, or --format bits",
            )));
        }
        let is_one_digit = format == Digits && self.bits == Some(1);
        let on_bits = !on_intervals && !self.takes_whole_samples();
        require(
            "--format",
            &format,
            &[
                (&method, on_bits, &[Bits, Digits, Samples, Hex, Wav, Flac, Readings]),
                (&method, on_intervals, &[U32be, U32le, Text, Readings]),
                ("--bits", self.bits.is_some() && !is_one_digit, &[Samples, Hex]),
            ],
        )?;
        Ok(format)
    }
}
