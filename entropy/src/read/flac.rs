//! One channel of a FLAC file.

use std::fmt;
use std::io::{self, ErrorKind, Read};
use std::vec::Vec;

use claxon::{FlacReader, FlacReaderOptions};

use super::ReadError;
use crate::Source;

/// One channel of a FLAC file of up to 24 bits. Its samples are as [`Samples`](super::Samples) gives them
/// for the same recording in WAV.
pub struct FlacSamples<R: Read> {
    decoder: FlacReader<R>,
    channel: u32,
    /// The samples that the header promises beyond those read, if it knows.
    left: Option<u64>,
    /// After an error, the decoder is somewhere within a frame.
    is_broken: bool,
    frame: Vec<i32>,
    chunk: Vec<u32>,
}

impl<R: Read> FlacSamples<R> {
    /// Channel `channel`, counted from 1.
    ///
    /// # Errors
    ///
    /// If the header cannot be read, or has no such channel.
    pub fn new(reader: R, channel: u16) -> Result<Self, ReadError> {
        let options = FlacReaderOptions { metadata_only: false, read_vorbis_comment: false };
        let decoder = FlacReader::new_ext(reader, options).map_err(to_error)?;
        let (channels, left) = (decoder.streaminfo().channels as u16, decoder.streaminfo().samples);
        if decoder.streaminfo().bits_per_sample > 24 {
            return Err(bad("it has over 24 bits a sample; convert it to WAV"));
        } else if !(1..=channels).contains(&channel) {
            return Err(ReadError::NoSuchChannel { channel, channels });
        }
        let (channel, (frame, chunk)) = (u32::from(channel - 1), Default::default());
        Ok(Self { decoder, channel, left, is_broken: false, frame, chunk })
    }

    /// The number of bits in a sample.
    pub fn bits_per_sample(&self) -> u32 {
        self.decoder.streaminfo().bits_per_sample
    }

    /// Returns false at the end.
    fn decode(&mut self) -> Result<bool, ReadError> {
        let block = self.decoder.blocks().read_next_or_eof(std::mem::take(&mut self.frame));
        if self.left == Some(0) {
            return match block {
                Ok(None) => Ok(false),
                Err(claxon::Error::IoError(error)) => Err(to_error(error.into())),
                _ => Err(bad("something follows its last frame, such as a second file or a tag")),
            };
        }
        let Some(block) = block.map_err(to_error)? else {
            return self.left.map_or(Ok(false), |_| Err(bad("it is cut short")));
        };
        let len = u64::from(block.duration());
        if len == 0
            || block.channels() != self.decoder.streaminfo().channels
            || self.left.is_some_and(|left| left < len)
        {
            return Err(bad("a frame does not fit its header"));
        }
        // WAV has samples of 8 bits unsigned.
        let bits = self.bits_per_sample();
        let (offset, mask) = (if bits <= 8 { 1 << (bits - 1) } else { 0 }, u32::MAX >> (32 - bits));
        self.chunk.clear();
        self.chunk.extend(
            block.channel(self.channel).iter().map(|it| (it.cast_unsigned() ^ offset) & mask),
        );
        (self.left, self.frame) = (self.left.map(|left| left - len), block.into_buffer());
        Ok(true)
    }
}

impl<R: Read> Source for FlacSamples<R> {
    type Chunk = [u32];
    type Error = ReadError;

    fn next_chunk(&mut self) -> Result<Option<&[u32]>, ReadError> {
        if self.is_broken {
            return Err(bad("it cannot be read past an error"));
        }
        Ok(self.decode().inspect_err(|_| self.is_broken = true)?.then_some(&self.chunk))
    }
}

fn bad(cause: &'static str) -> ReadError {
    ReadError::BadFlac(io::Error::other(cause))
}

fn to_error(error: claxon::Error) -> ReadError {
    match error {
        claxon::Error::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            bad("it is cut short")
        }
        claxon::Error::IoError(error) => error.into(),
        claxon::Error::FormatError(cause) | claxon::Error::Unsupported(cause) => bad(cause),
    }
}

impl<R: Read> fmt::Debug for FlacSamples<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FlacSamples").field("left", &self.left).finish_non_exhaustive()
    }
}
