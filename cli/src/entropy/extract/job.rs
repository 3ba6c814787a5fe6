//! Joining the chosen source, health tests and extractor, and running them to the end.

use entropy::health::{Checked, Claim, HealthError};
use entropy::{
    Bits, Blum, Conditioner, Elias, Error, Extraction, Extractor, IntervalComparison, LowBits,
    Peres, Rank, Sample, SettingError, Source, VonNeumann,
};

use super::checks::Checks;
use super::{Args, Method};
use crate::entropy::files::{Input, Output};
use crate::entropy::format::{Format, Noise, name};
use crate::entropy::hint::{Hinted, with_hint};
use crate::failure::{Failure, note};

pub(super) fn run(
    args: &Args,
    format: Format,
    input: &Input,
    output: Output,
) -> Result<(), Failure> {
    let mut job = Job { args, input, output, checks: &Checks::new(args) };
    let counts = match args.source.open(input, format, args.bits, !args.takes_whole_samples())? {
        Noise::Bits(bits) => job.run_source(bits, 1, "bits", |job, bits| job.on_bits(bits))?,
        Noise::Digits(digits) => {
            job.run_source(digits, 1, "bits", |job, bits| job.on_bits(bits))?
        }
        Noise::Samples(samples) => job.run_samples(samples.bits_per_sample(), samples)?,
        Noise::Flac(samples) => job.run_samples(samples.bits_per_sample(), *samples)?,
        Noise::Readings(readings) if matches!(args.method, Method::Interval | Method::Rank) => {
            job.run_source(readings, 32, "readings", |job, readings| job.on_intervals(readings))?
        }
        Noise::Readings(readings) => job.run_samples(32, readings)?,
        Noise::U32(ticks) => {
            job.run_source(ticks, 32, "intervals", |job, ticks| job.on_intervals(ticks))?
        }
        Noise::Text(text) => {
            job.run_source(text, 256, "intervals", |job, text| job.on_intervals(text))?
        }
    };
    job.output.commit()?;
    note(format_args!("{counts} (format {}, {} B written)", name(&format), counts.bytes()));
    Ok(())
}

struct Job<'a> {
    args: &'a Args,
    input: &'a Input,
    output: Output,
    checks: &'a Checks<'a>,
}

/// The noise that went in, and the bits that came out.
type Totals = (u64, u64);

impl Job<'_> {
    fn run_samples<T: Sample + Into<i128>>(
        &mut self,
        width: u32,
        samples: impl Source<Chunk = [T], Error: Send + Sync>,
    ) -> Result<Counts, Failure> {
        let unit = if self.args.takes_whole_samples() { "samples" } else { "bits" };
        self.run_source(samples, width, unit, |job, samples| job.on_bits(LowBits::new(samples)))
    }

    /// Puts `source` behind the health tests if they are asked for, and gives it to a hash
    /// or to `debias`. Its samples have `width` bits, and what the method takes is called `unit`.
    fn run_source<S: Source<Chunk: entropy::Noise, Error: Send + Sync>>(
        &mut self,
        source: S,
        width: u32,
        unit: &'static str,
        debias: impl FnOnce(&mut Self, &mut MaybeChecked<S>) -> Result<Totals, Failure>,
    ) -> Result<Counts, Failure> {
        let claim = self.claim(width)?;
        let mut source = match claim {
            Some(claim) => MaybeChecked::Checked(Checked::new(source, claim)),
            None => MaybeChecked::Plain(source),
        };
        let totals = match (claim, self.args.method) {
            (Some(claim), Method::Sha256) => self.extract(&mut source, Conditioner::new(claim)),
            (Some(claim), Method::Toeplitz) => {
                let toeplitz = self.args.toeplitz(claim, self.input)?;
                let block_bits = toeplitz.output_bits();
                let totals = self.extract(&mut source, toeplitz);
                totals.inspect(|(_, bits_out)| {
                    self.args.note_error(bits_out / block_bits, self.input);
                })
            }
            _ => debias(self, &mut source),
        };
        self.input.clear_progress();
        if let MaybeChecked::Checked(source) = &source
            && source.report().samples > 0
        {
            note(format_args!("{}", source.report()));
        }
        let (noise_in, bits_out) = totals?;
        let counts = Counts { noise_in, unit, bits_out };
        if noise_in == 0 {
            Err(self.input.error(format!("there are no {unit} in it")))
        } else if counts.bytes() == 0 {
            Err(Failure::negative(format!("{counts}: too little for a byte")))
        } else {
            Ok(counts)
        }
    }

    fn claim(&self, width: u32) -> Result<Option<Claim>, Failure> {
        let Some(min_entropy) = self.args.min_entropy else { return Ok(None) };
        let claim = Claim::new(width, min_entropy).map_err(Failure::input)?;
        let claim = set(claim, Claim::with_false_alarm_exponent, self.args.false_alarm_exponent)?;
        if claim.proportion_cutoff() > claim.window() {
            note(format_args!(
                "warning: with so little entropy claimed, the adaptive proportion test cannot fail"
            ));
        }
        Ok(Some(claim))
    }

    fn on_bits<E: std::error::Error + Send + Sync + 'static>(
        &mut self,
        bits: impl Source<Chunk = Bits, Error = HealthError<E>>,
    ) -> Result<Totals, Failure> {
        let Args { method, block, depth, .. } = *self.args;
        let bits = self.checks.watch_bits(bits);
        match method {
            Method::Peres => {
                let peres = set(Peres::new(), Peres::with_block, block)?;
                self.extract(bits, set(peres, Peres::with_depth, depth)?)
            }
            Method::Elias => self.extract(bits, set(Elias::new(), Elias::with_block, block)?),
            Method::Markov => {
                let blum = Blum::new(self.args.markov_order()).map_err(Failure::input)?;
                self.extract(bits, set(blum, Blum::with_block, block)?)
            }
            _ => self.extract(bits, VonNeumann::new()),
        }
    }

    fn on_intervals<T: Sample + Ord, E: std::error::Error + Send + Sync + 'static>(
        &mut self,
        intervals: impl Source<Chunk = [T], Error = HealthError<E>>,
    ) -> Result<Totals, Failure> {
        let Args { method, block, no_reverse, .. } = *self.args;
        match method {
            Method::Rank => {
                let intervals = self.checks.watch_intervals(intervals);
                self.extract(intervals, set(Rank::new(), Rank::with_block, block)?)
            }
            // Comparison tolerates a slow drift, and any other dependence shows in its output.
            _ => self.extract(intervals, IntervalComparison::new().with_reversal(!no_reverse)),
        }
    }

    fn extract<S: Source<Error = HealthError<E>>, E: std::error::Error + Send + Sync + 'static>(
        &mut self,
        source: S,
        extractor: impl Extractor<Chunk = S::Chunk>,
    ) -> Result<Totals, Failure> {
        let to_failure = |error| match error {
            Error::Source(HealthError::Source(error)) => with_hint(self.input, Box::new(error)),
            Error::Source(HealthError::Alarm(alarm)) => Failure::negative(alarm),
            Error::Source(error) => self.input.error(error),
            Error::Stuck { .. } => {
                Failure::negative(Hinted::new(error, "--stall-limit allows a longer silence"))
            }
            _ => Failure::negative(error),
        };
        let mut extraction =
            Extraction::new(source, extractor).with_stall_limit(self.args.stall_limit);
        while let Some(bytes) = extraction.next_bytes().map_err(to_failure)? {
            if !self.checks.admit(bytes) {
                // A pipe may be slow, or never end.
                let reads_on = || self.input.is_regular_file() && self.checks.wants_more();
                while reads_on() && matches!(extraction.next_bytes(), Ok(Some(_))) {}
                break;
            }
            self.output.write(bytes)?;
        }
        self.checks.verdict()?;
        Ok((extraction.extractor().noise_in(), extraction.extractor().bits_out()))
    }
}

/// Applies a flag, if it is given.
fn set<T>(
    usual: T,
    with: fn(T, u32) -> Result<T, SettingError>,
    flag: Option<u32>,
) -> Result<T, Failure> {
    flag.into_iter().try_fold(usual, with).map_err(Failure::input)
}

enum MaybeChecked<S: Source<Chunk: entropy::Noise>> {
    Plain(S),
    Checked(Checked<S>),
}

impl<S: Source<Chunk: entropy::Noise>> Source for MaybeChecked<S> {
    type Chunk = S::Chunk;
    type Error = HealthError<S::Error>;

    fn next_chunk(&mut self) -> Result<Option<&S::Chunk>, Self::Error> {
        match self {
            Self::Plain(source) => source.next_chunk().map_err(HealthError::Source),
            Self::Checked(source) => source.next_chunk(),
        }
    }

    fn has_failed(&self) -> bool {
        matches!(self, Self::Checked(source) if source.has_failed())
    }
}

struct Counts {
    noise_in: u64,
    unit: &'static str,
    bits_out: u64,
}

impl Counts {
    fn bytes(&self) -> u64 {
        self.bits_out / 8
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} in, {} bits out", self.noise_in, self.unit, self.bits_out)
    }
}
