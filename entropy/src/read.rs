//! Sources that read files and pipes.
//!
//! Each takes any [`Read`](std::io::Read), buffers it, never seeks, and passes on what a slow
//! pipe has delivered without waiting for more. Channels, columns, lines and positions count
//! from 1.

mod error;
#[cfg(feature = "flac")]
mod flac;
mod format;
mod packed;
mod records;
mod samples;
#[cfg(feature = "text")]
mod text;
mod u32_intervals;
mod wav;

pub use self::error::ReadError;
#[cfg(feature = "flac")]
pub use self::flac::FlacSamples;
pub use self::packed::PackedBits;
pub use self::samples::Samples;
#[cfg(feature = "text")]
pub use self::text::{
    BinaryDigits, Column, Decimal, HeaderLine, HexDump, ParseDecimalError, TextError,
    TextIntervals, TextReadings,
};
pub use self::u32_intervals::U32Intervals;
