//! One channel of a FLAC file.

use std::fmt;
use std::io::{self, BufReader, ErrorKind, Read};
use std::vec::Vec;

use flac_codec::decode::{FlacChannelReader, Metadata};

use super::ReadError;
use crate::Source;

/// One channel of a FLAC file. Its samples are as [`Samples`](super::Samples) gives them for the same
/// recording in WAV.
pub struct FlacSamples<R> {
    decoder: FlacChannelReader<BufReader<R>>,
    channel: usize,
    /// The samples that the header promises beyond those read, if it knows.
    left: Option<u64>,
    /// The decoder cannot go on after an error, and would repeat its last frame.
    is_broken: bool,
    chunk: Vec<u32>,
}

impl<R: Read> FlacSamples<R> {
    /// Channel `channel`, counted from 1.
    ///
    /// # Errors
    ///
    /// If the header cannot be read, or has no such channel.
    pub fn new(reader: R, channel: u16) -> Result<Self, ReadError> {
        let decoder = FlacChannelReader::new(BufReader::new(reader)).map_err(to_error)?;
        let (channels, left) = (decoder.channel_count().into(), decoder.total_samples());
        if !(1..=channels).contains(&channel) {
            return Err(ReadError::NoSuchChannel { channel, channels });
        }
        Ok(Self { decoder, channel: usize::from(channel - 1), left, is_broken: false, chunk: Vec::new() })
    }

    /// The number of bits in a sample.
    pub fn bits_per_sample(&self) -> u32 {
        self.decoder.bits_per_sample()
    }
}

impl<R: Read> Source for FlacSamples<R> {
    type Chunk = [u32];
    type Error = ReadError;

    fn next_chunk(&mut self) -> Result<Option<&[u32]>, ReadError> {
        if self.left == Some(0) {
            return Ok(None);
        } else if std::mem::replace(&mut self.is_broken, true) {
            return Err(ReadError::BadFlac(io::Error::other("it cannot be read past an error")));
        }
        // WAV has samples of 8 bits unsigned.
        let bits = self.bits_per_sample();
        let (offset, mask) = (if bits <= 8 { 1 << (bits - 1) } else { 0 }, u32::MAX >> (32 - bits));
        let channels = self.decoder.fill_buf().map_err(to_error)?;
        let samples = channels.get(self.channel).copied().unwrap_or_default();
        self.chunk.clear();
        self.chunk.extend(samples.iter().map(|sample| (sample.cast_unsigned() ^ offset) & mask));
        self.decoder.consume(self.chunk.len());
        let too_long = || ReadError::BadFlac(io::Error::other("it has more samples than it declares"));
        self.left = match (self.left, self.chunk.len() as u64) {
            (_, 0) => Some(0),
            (left, len) => left.map(|left| left.checked_sub(len).ok_or_else(too_long)).transpose()?,
        };
        self.is_broken = false;
        Ok((!self.chunk.is_empty()).then_some(&self.chunk))
    }
}

fn to_error(error: flac_codec::Error) -> ReadError {
    match error {
        flac_codec::Error::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
            ReadError::BadFlac(io::Error::other("it is cut short"))
        }
        error => ReadError::BadFlac(error.into()),
    }
}

impl<R> fmt::Debug for FlacSamples<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FlacSamples").field("left", &self.left).finish_non_exhaustive()
    }
}
