//! The flags that say how noise is stored, and the source that reads it.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use entropy::read::{
    BinaryDigits, Decimal, FlacSamples, HexDump, PackedBits, Samples, TextIntervals, TextReadings,
    U32Intervals,
};

use super::files::Input;
use super::header::{ShowHeader, show_header};
use super::recognise::{Content, has_signs};
use crate::failure::Failure;

#[derive(Debug, clap::Args)]
pub(super) struct InputArgs {
    /// The noise, or - for standard input
    pub(super) input: PathBuf,
    /// How the input is stored [default: by its first bytes or its extension (wav, flac, u32be, u32le,
    /// txt, csv, tsv); else samples for assess or with --bits or --channels, text for interval and rank, and bits]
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
    /// Round each interval of text to whole ticks of this length, in the unit of the values, such as 1e-6
    #[arg(long, value_name = "R", value_parser = resolution)]
    resolution: Option<Decimal>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    /// Packed bits, most significant first
    Bits,
    /// Bits as text: the digits 0 and 1, in rows of any length
    Digits,
    /// One sample a byte
    Samples,
    /// Bytes as hex digits. The methods on bits take all their bits, or with --bits the low one
    Hex,
    /// Integer PCM audio, also as RF64
    Wav,
    /// Lossless audio
    Flac,
    /// Whole numbers as text or CSV, one a row, which may be negative
    Readings,
    /// Intervals as big-endian 32-bit integers
    U32be,
    /// Intervals as little-endian 32-bit integers
    U32le,
    /// Intervals or clock times as text or CSV, one a row
    Text,
}

pub(super) const INTERVALS: &[Format] = &[Format::U32be, Format::U32le, Format::Text];
const TABLES: &[Format] = &[Format::Text, Format::Readings];

pub(super) enum Noise<'a, R: Read> {
    Bits(PackedBits<R>),
    Digits(ShowHeader<'a, BinaryDigits<R>>),
    Samples(Samples<R>),
    Flac(Box<FlacSamples<R>>),
    Readings(ShowHeader<'a, TextReadings<R>>),
    U32(U32Intervals<R>),
    Text(ShowHeader<'a, TextIntervals<R>>),
}

impl InputArgs {
    /// The format that is given, or shown by the input or the flags, or else `usual`.
    pub(super) fn format(&self, input: &mut Input, usual: Format) -> Result<Format, Failure> {
        let format = self.format.map_or_else(|| self.find_format(input, usual), Ok)?;
        if format == Format::Hex {
            // To show its titles.
            input.content()?;
        }
        require(
            "--format",
            &format,
            &[
                (
                    "--channel",
                    self.channel.is_some(),
                    &[Format::Samples, Format::Hex, Format::Wav, Format::Flac],
                ),
                ("--channels", self.channels.is_some(), &[Format::Samples, Format::Hex]),
                ("--column", self.column.is_some(), TABLES),
                ("--decimal-comma", self.decimal_comma, TABLES),
                ("--resolution", self.resolution.is_some(), &[Format::Text]),
                ("--timestamps", self.timestamps, INTERVALS),
            ],
        )?;
        Ok(format)
    }

    fn find_format(&self, input: &mut Input, usual: Format) -> Result<Format, Failure> {
        let extension = self.input.extension().unwrap_or_default().to_ascii_lowercase();
        let named = match extension.to_str() {
            Some("wav") => Format::Wav,
            Some("flac") => Format::Flac,
            Some("u32be") => Format::U32be,
            Some("u32le") => Format::U32le,
            Some("txt" | "csv" | "tsv") => Format::Text,
            _ if usual == Format::Bits && self.channels.is_some() => Format::Samples,
            _ => usual,
        };
        let has_times = self.timestamps || self.resolution.is_some();
        match input.content()? {
            _ if input.start().is_empty() => Err(input.error("it is empty")),
            Content::Wav => Ok(Format::Wav),
            Content::Flac => Ok(Format::Flac),
            Content::Hex if self.column.is_none() => Ok(Format::Hex),
            Content::Text if !has_times && has_signs(self.text(input.start())) => Ok(Format::Readings),
            Content::BinaryDigits | Content::BinaryColumns if self.column.is_some() => Ok(Format::Text),
            Content::BinaryDigits => Ok(Format::Digits),
            Content::BinaryColumns => Err(input.error(
                "this has several columns of the digits 0 and 1; give --format digits to read them \
                 row by row, or cut one out and pipe it in",
            )),
            Content::Container(kind) => Err(input.error(format!(
                "this is in the {kind} format, which cannot be read; unpack it, or if it is \
                 lossless audio, convert it to FLAC or to WAV"
            ))),
            Content::Text if !matches!(named, Format::Text | Format::Wav | Format::Flac) => {
                Err(input.error(format!(
                    "this looks like text; give --format text for intervals, readings for a converter's numbers, \
                     digits for rows of 0 and 1, hex for a hex dump, or --format {} if it is raw noise",
                    name(&named)
                )))
            }
            Content::Text | Content::Hex | Content::Unknown => Ok(named),
        }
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
            ("--bits", matches!(format, Format::Samples | Format::Hex).then(|| bits.to_string())),
            ("--channels", self.channels.map(|channels| channels.to_string())),
            ("--channel", self.channel.map(|channel| channel.to_string())),
            ("--column", self.column.clone()),
            ("--resolution", self.resolution.map(|it| it.to_string())),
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

    /// `bits` is the width of a sample of a headerless file. With `wants_bits`, a hex dump is packed bits
    /// unless a flag speaks of samples.
    pub(super) fn open<'a>(
        &self,
        input: &'a Input,
        format: Format,
        bits: Option<u32>,
        wants_bits: bool,
    ) -> Result<Noise<'a, Box<dyn Read + 'a>>, Failure> {
        let mut reader: Box<dyn Read> = Box::new(input.reader());
        if format == Format::Hex {
            let mut first = HexDump::new(input.start());
            _ = first.read(&mut [0]);
            show_header(&first.header(), input);
            reader = Box::new(HexDump::new(reader));
        }
        let (channel, to_failure) = (self.channel.unwrap_or(1), |error| input.error(error));
        let is_packed = wants_bits && bits.is_none() && self.channels.or(self.channel).is_none();
        let ticks = |ticks: U32Intervals<_>| Noise::U32(ticks.with_timestamps(self.timestamps));
        Ok(match format {
            Format::Bits => Noise::Bits(PackedBits::new(reader)),
            Format::Hex if is_packed => Noise::Bits(PackedBits::new(reader)),
            Format::Digits => Noise::Digits(ShowHeader::new(BinaryDigits::new(reader), input)),
            Format::Samples | Format::Hex => {
                let samples = Samples::bytes(reader, channel, self.channels.unwrap_or(1))
                    .map_err(to_failure)?;
                Noise::Samples(samples.with_bits(bits.unwrap_or(8)).map_err(Failure::input)?)
            }
            Format::Wav => Noise::Samples(Samples::wav(reader, channel).map_err(to_failure)?),
            Format::Flac => {
                Noise::Flac(FlacSamples::new(reader, channel).map_err(to_failure)?.into())
            }
            Format::Readings => {
                Noise::Readings(ShowHeader::new(self.text(reader).into_readings(), input))
            }
            Format::U32be => ticks(U32Intervals::big_endian(reader)),
            Format::U32le => ticks(U32Intervals::little_endian(reader)),
            Format::Text => Noise::Text(ShowHeader::new(self.text(reader), input)),
        })
    }

    fn text<R: Read>(&self, reader: R) -> TextIntervals<R> {
        let text = TextIntervals::new(reader)
            .with_binary_digits_refused(self.format.is_none())
            .with_timestamps(self.timestamps)
            .with_decimal_comma(self.decimal_comma)
            .with_resolution(self.resolution.unwrap_or_default());
        self.column.iter().fold(text, |text, column| text.with_column(column.as_str()))
    }
}

fn resolution(text: &str) -> Result<Decimal, String> {
    let resolution = text.parse::<Decimal>().map_err(|error| error.to_string())?;
    (resolution != Decimal::default()).then_some(resolution).ok_or("it must be above zero".into())
}

/// Refuses a flag that would have no effect, since the user must have meant something else. A rule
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
