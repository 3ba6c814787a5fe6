//! What `assess` and `restart` share: reading their samples, and the choice of track.

use entropy::assess::{Recording, RecordingError};

use super::files::Input;
use super::format::{Format, InputArgs, Noise, require};
use super::hint::with_hint;
use crate::failure::{Failure, note};

#[derive(Debug, clap::Args)]
pub(super) struct RecordArgs {
    #[command(flatten)]
    pub(super) source: InputArgs,
    /// The bits of a sample. A wider byte is an error; of audio, readings and intervals, this many low
    /// bits are taken [default: the fewest that hold every sample, and at most 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=8))]
    bits: Option<u32>,
}

#[derive(Debug, clap::Args)]
pub(super) struct IidArgs {
    /// Test whether the samples are independent and identically distributed, and if so estimate that way
    #[arg(long)]
    iid: bool,
    /// The seed of the IID tests' shuffles [default: 0]
    #[arg(long, value_name = "S", requires = "iid")]
    seed: Option<u64>,
}

impl IidArgs {
    /// `None` unless the IID track is asked for.
    pub(super) fn seed(&self) -> Option<u64> {
        self.iid.then(|| self.seed.unwrap_or(0))
    }
}

impl RecordArgs {
    pub(super) fn format(&self, input: &mut Input) -> Result<Format, Failure> {
        use Format::{Flac, Hex, Readings, Samples, Text, U32be, U32le, Wav};
        let format = self.source.format(input, Samples)?;
        let wide = [Samples, Hex, Wav, Flac, Readings, U32be, U32le, Text];
        require("--format", &format, &[("--bits above 1", self.bits > Some(1), &wide)])?;
        Ok(format)
    }

    pub(super) fn record(&self, format: Format, input: &Input) -> Result<Recording, Failure> {
        let bits = self.bits;
        let (whole_bits, recording) = match self.source.open(input, format, bits, false)? {
            Noise::Bits(source) => (1, Recording::from_bits(source)),
            Noise::Digits(source) => (1, Recording::from_bits(source)),
            Noise::Samples(source) => {
                (source.bits_per_sample(), Recording::from_low_bits(source, bits))
            }
            Noise::Flac(source) => {
                (source.bits_per_sample(), Recording::from_low_bits(*source, bits))
            }
            Noise::Readings(source) => (32, Recording::from_low_bits(source, bits)),
            Noise::U32(source) => (32, Recording::from_intervals(source, bits)),
            Noise::Text(source) => (u32::MAX, Recording::from_intervals(source, bits)),
        };
        input.clear_progress();
        let recording = recording.map_err(|error| match error {
            RecordingError::Source(error) => with_hint(input, error),
            error => input.error(error),
        })?;
        match bits.unwrap_or(8) {
            taken if taken >= whole_bits => {}
            1 => note(format_args!("assessing the low bit of each value")),
            taken => note(format_args!("assessing the low {taken} bits of each value")),
        }
        Ok(recording)
    }
}
