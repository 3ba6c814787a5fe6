//! The flags that say how noise is stored, and the source that reads it.

use std::error::Error;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use entropy::read::{PackedBits, Samples, TextError, TextIntervals, U32Intervals};

use super::files::Input;
use crate::failure::Failure;

#[derive(Debug, clap::Args)]
pub(super) struct Storage {
    /// The noise, or - for standard input
    pub(super) input: PathBuf,
    /// How the input is stored [default: by its extension (wav, u32be, u32le, txt, csv, tsv);
    /// else samples for assess or with --bits or --channels, text for interval and rank, and bits]
    #[arg(long, value_name = "F", ignore_case = true)]
    format: Option<Format>,
    /// The audio channel, counted from 1 [default: 1]
    #[arg(long, value_name = "K")]
    channel: Option<u16>,
    /// How many channels a headerless file of samples interleaves [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    channels: Option<u16>,
    /// The column of text: its name in the header, or its number counted from 1
    #[arg(long, value_name = "C")]
    column: Option<String>,
    /// Every comma in the text is a decimal mark
    #[arg(long)]
    decimal_comma: bool,
    /// The values are the times of events, not the intervals between them
    #[arg(long)]
    timestamps: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    /// Packed bits, most significant first
    Bits,
    /// One sample a byte
    Samples,
    /// Integer PCM audio
    Wav,
    /// Intervals as big-endian 32-bit integers
    U32be,
    /// Intervals as little-endian 32-bit integers
    U32le,
    /// Intervals as text or CSV, one a row
    Text,
}

pub(super) const INTERVALS: &[Format] = &[Format::U32be, Format::U32le, Format::Text];

pub(super) enum Noise<R> {
    Bits(PackedBits<R>),
    Samples(Samples<R>),
    Ticks(U32Intervals<R>),
    Text(Box<TextIntervals<R>>),
}

impl Storage {
    /// The format that is given, or shown by the extension or the flags, or else `usual`.
    pub(super) fn format(&self, usual: Format) -> Result<Format, Failure> {
        let extension = self.input.extension().unwrap_or_default().to_ascii_lowercase();
        let format = self.format.unwrap_or(match extension.to_str() {
            Some("wav") => Format::Wav,
            Some("u32be") => Format::U32be,
            Some("u32le") => Format::U32le,
            Some("txt" | "csv" | "tsv") => Format::Text,
            _ if usual == Format::Bits && self.channels.is_some() => Format::Samples,
            _ => usual,
        });
        require(
            "--format",
            &format,
            &[
                ("--channel", self.channel.is_some(), &[Format::Samples, Format::Wav]),
                ("--channels", self.channels.is_some(), &[Format::Samples]),
                ("--column", self.column.is_some(), &[Format::Text]),
                ("--decimal-comma", self.decimal_comma, &[Format::Text]),
                ("--timestamps", self.timestamps, INTERVALS),
            ],
        )?;
        Ok(format)
    }

    /// Whether a flag says what the input holds.
    pub(super) fn is_described(&self) -> bool {
        self.format.is_some() || self.channels.is_some()
    }

    /// The arguments, quoted for a POSIX shell, that read `path` as `format` in this way.
    pub(super) fn as_arguments(&self, path: &Path, format: Format, bits: u32) -> String {
        let path = path.to_string_lossy();
        let folder = if path.starts_with('-') && path != "-" { "./" } else { "" };
        let mut words = vec![format!("{folder}{path}"), "--format".into(), name(&format)];
        for (flag, value) in [
            ("--bits", (format == Format::Samples).then(|| bits.to_string())),
            ("--channels", self.channels.map(|channels| channels.to_string())),
            ("--channel", self.channel.map(|channel| channel.to_string())),
            ("--column", self.column.clone()),
        ] {
            match value {
                Some(value) if value.starts_with('-') => words.push(format!("{flag}={value}")),
                Some(value) => words.extend([flag.into(), value]),
                None => {}
            }
        }
        words.extend(self.decimal_comma.then(|| "--decimal-comma".into()));
        words.extend(self.timestamps.then(|| "--timestamps".into()));
        shlex::try_join(words.iter().map(String::as_str)).expect("no argument holds a NUL")
    }

    /// `bits` is the width of a sample of a headerless file.
    pub(super) fn open(
        &self,
        input: &Input,
        format: Format,
        bits: Option<u32>,
    ) -> Result<Noise<impl Read>, Failure> {
        let (mut reader, channel) = (BufReader::new(input.reader()), self.channel.unwrap_or(1));
        if self.format.is_none() && matches!(format, Format::Bits | Format::Samples) {
            let start = reader.fill_buf().map_err(|error| input.blame(error))?;
            if let Some(likely) = recognise(start) {
                let (likely, usual) = (name(&likely), name(&format));
                return Err(input.blame(format!(
                    "this looks like {likely}; give --format {likely}, or --format {usual} if it \
                     is raw noise"
                )));
            }
        }
        let ticks = |ticks: U32Intervals<_>| Noise::Ticks(ticks.with_timestamps(self.timestamps));
        Ok(match format {
            Format::Bits => Noise::Bits(PackedBits::new(reader)),
            Format::Samples => {
                let samples = Samples::bytes(reader, channel, self.channels.unwrap_or(1));
                let samples = samples.map_err(|error| input.blame(error))?;
                Noise::Samples(samples.with_bits(bits.unwrap_or(8)).map_err(Failure::input)?)
            }
            Format::Wav => {
                Noise::Samples(Samples::wav(reader, channel).map_err(|error| input.blame(error))?)
            }
            Format::U32be => ticks(U32Intervals::big_endian(reader)),
            Format::U32le => ticks(U32Intervals::little_endian(reader)),
            Format::Text => {
                let mut text = TextIntervals::new(reader)
                    .with_timestamps(self.timestamps)
                    .with_decimal_comma(self.decimal_comma);
                if let Some(column) = &self.column {
                    text = text.with_column(column.as_str());
                }
                Noise::Text(Box::new(text))
            }
        })
    }
}

/// The format of a file that starts so, if it is plainly not raw noise.
fn recognise(start: &[u8]) -> Option<Format> {
    let is_log = |text: &str| {
        text.lines().count() > 20
            && text.contains(|c: char| c.is_ascii_digit())
            && !text.contains(|c: char| c.is_control() && !c.is_whitespace())
    };
    if start.starts_with(b"RIFF") && start.get(8..12) == Some(b"WAVE") {
        Some(Format::Wav)
    } else {
        start.utf8_chunks().next().filter(|text| is_log(text.valid())).map(|_| Format::Text)
    }
}

/// Refuses a flag that would have no effect: whoever gave it has something else in mind. A rule
/// is a flag, whether it is given, and the values of `option` that it goes with.
pub(super) fn require<T: ValueEnum + PartialEq>(
    option: &str,
    value: &T,
    rules: &[(&str, bool, &[T])],
) -> Result<(), Failure> {
    let broken = rules.iter().find(|(_, is_given, values)| *is_given && !values.contains(value));
    broken.map_or(Ok(()), |(flag, _, values)| {
        let values = values.iter().map(name).collect::<Vec<_>>().join(" or ");
        Err(Failure::input(format!("{flag} needs {option} {values}, not {}", name(value))))
    })
}

pub(super) fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

/// Adds the flag that mends a source's error, which the library cannot know.
pub(super) fn explain(input: &Input, error: Box<dyn Error + Send + Sync>) -> Failure {
    let hint = match error.downcast_ref() {
        Some(TextError::SeveralColumns { .. }) => {
            "choose one with --column, or give --decimal-comma if that is one number"
        }
        Some(TextError::WideRow { .. } | TextError::AmbiguousComma { .. }) => {
            "give --decimal-comma for decimal commas, and save numbers without grouping"
        }
        Some(TextError::LongRow { .. } | TextError::NoValues { .. }) => {
            "if the input is binary, give --format u32be or u32le"
        }
        _ => return input.blame(error),
    };
    input.blame(format!("{error}; {hint}"))
}
