//! What can be wrong with a binary file.

use std::io;
use std::path::PathBuf;

/// Why a binary file could not be read as noise.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The file could not be opened.
    #[error("cannot open {}", path.display())]
    Open {
        /// The path as given.
        path: PathBuf,
        /// The operating system's error.
        source: io::Error,
    },
    /// The reader failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The input ends inside a value, or inside a frame of several channels.
    #[error("the last record has {extra} of its {size} bytes: cut short, or another format?")]
    PartialRecord {
        /// Bytes after the last whole record.
        extra: usize,
        /// Bytes in a record.
        size: usize,
    },
    /// The chosen channel does not exist.
    #[error("there is no channel {channel}: the input has {channels}, counted from 1")]
    NoSuchChannel {
        /// The channel asked for.
        channel: u16,
        /// The number of channels in the input.
        channels: u16,
    },
    /// The header is not that of a WAV file with samples in it.
    #[error("not a usable WAV file: {0}")]
    BadWav(&'static str),
    /// A FLAC file is damaged, or could not be read.
    #[error("not a usable FLAC file")]
    BadFlac(#[source] io::Error),
    /// The WAV file holds floating-point samples.
    #[error(
        "the WAV file has floating-point samples, whose low bit comes from scaling and rounding, \
         not from the converter's noise; record integer PCM instead"
    )]
    FloatWav,
    /// The WAV file is compressed or companded.
    #[error(
        "the WAV file has encoding {format_tag:#06x}, which does not keep the converter's low \
         bit; record integer PCM instead"
    )]
    EncodedWav {
        /// The encoding's number in the header.
        format_tag: u16,
    },
    /// The WAV file is shorter than its header says.
    #[error("the WAV file is cut short: {missing} bytes of samples are missing")]
    TruncatedWav {
        /// Bytes promised and not there.
        missing: u64,
    },
    /// A sample uses bits that its header or its user declared to be unused.
    #[error("sample {position} is wider than the {bits} {} declared", if *bits == 1 { "bit" } else { "bits" })]
    WideSample {
        /// The sample's position in its channel, counted from 1.
        position: u64,
        /// The declared width.
        bits: u32,
    },
    /// A timestamp is lower than the one before it.
    #[error("timestamp {position} goes backwards: {time} follows {previous}")]
    Backwards {
        /// The timestamp's position, counted from 1.
        position: u64,
        /// The timestamp that goes backwards.
        time: u32,
        /// The timestamp before it.
        previous: u32,
    },
}
