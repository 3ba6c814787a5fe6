//! One channel of interleaved samples.

use std::io::{Read, Take};
use std::vec::Vec;

use super::format::{End, Format, Padding};
use super::records::Records;
use super::{ReadError, wav};
use crate::Source;
use crate::setting::{SettingError, within};

/// One channel of a recording. Wrap it in [`LowBits`](crate::LowBits) to extract from it.
///
/// A sample is its bit pattern as stored, without padding or sign extension.
#[derive(Debug)]
pub struct Samples<R> {
    frames: Records<Take<R>>,
    format: Format,
    /// At most `format.bits`.
    bits: u32,
    /// Where the channel's sample starts in a frame.
    offset: usize,
    end: End,
    chunk: Vec<u32>,
}

impl<R: Read> Samples<R> {
    /// Channel `channel`, counted from 1, of a WAV file of integer PCM with up to 32 bits a
    /// sample. A recorder that writes to a pipe cannot know the length; its output is read to
    /// the last whole frame.
    ///
    /// # Errors
    ///
    /// If the header cannot be read, describes any other encoding, or has no such channel.
    pub fn wav(mut reader: R, channel: u16) -> Result<Self, ReadError> {
        let (format, end) = wav::read_header(&mut reader)?;
        Self::new(reader, format, end, channel)
    }

    /// Channel `channel`, counted from 1, of a headerless file with one sample a byte and
    /// `channels` interleaved channels.
    ///
    /// # Errors
    ///
    /// If there is no such channel.
    pub fn bytes(reader: R, channel: u16, channels: u16) -> Result<Self, ReadError> {
        Self::new(
            reader,
            Format { channels, width: 1, bits: 8, padding: Padding::Low },
            End::WholeFrame,
            channel,
        )
    }

    /// Declares that samples use only their low `bits` bits. A wider one is then an error.
    ///
    /// # Errors
    ///
    /// If `bits` is 0, or more than a sample holds.
    pub fn with_bits(self, bits: u32) -> Result<Self, SettingError> {
        Ok(Self { bits: within("the bits of a sample", 1..=self.format.bits, bits)?, ..self })
    }

    /// The number of significant bits in a sample.
    pub fn bits_per_sample(&self) -> u32 {
        self.bits
    }

    fn new(reader: R, format: Format, end: End, channel: u16) -> Result<Self, ReadError> {
        if !(1..=format.channels).contains(&channel) {
            return Err(ReadError::NoSuchChannel { channel, channels: format.channels });
        }
        let len = if let End::After(len) = end { len } else { u64::MAX };
        Ok(Self {
            frames: Records::new(reader.take(len), format.frame_size()),
            format,
            bits: format.bits,
            offset: usize::from(channel - 1) * format.width,
            end,
            chunk: Vec::new(),
        })
    }

    /// Noise sets the low byte of nearly every sample, unless that is padding.
    fn find_padding(&mut self) -> Result<(), ReadError> {
        const FRAMES: usize = 64;
        self.frames.fill_with(FRAMES)?;
        let bytes = self.frames.bytes().iter().take(FRAMES * self.format.frame_size());
        let uses_low_byte = bytes.step_by(4).any(|&byte| byte != 0);
        self.format.padding = if uses_low_byte { Padding::High } else { Padding::Low };
        Ok(())
    }

    /// Decodes the buffered frames, up to the first sample that is too wide.
    fn decode<const WIDTH: usize>(&mut self) {
        let frames = self.frames.bytes().chunks_exact(self.format.frame_size());
        self.chunk.clear();
        self.chunk.extend(frames.map(|frame| {
            let mut stored = [0; 4];
            stored[..WIDTH].copy_from_slice(&frame[self.offset..][..WIDTH]);
            u32::from_le_bytes(stored)
        }));
        if self.format.padding == Padding::High {
            self.chunk.iter_mut().for_each(|sample| *sample <<= 8);
        }
        let padding = WIDTH as u32 * 8 - self.format.bits;
        if self.bits < WIDTH as u32 * 8 {
            let unused = !(u32::MAX >> (32 - self.bits) << padding);
            let valid = self.chunk.iter().take_while(|&sample| sample & unused == 0).count();
            self.chunk.truncate(valid);
            self.chunk.iter_mut().for_each(|sample| *sample >>= padding);
        }
    }
}

impl<R: Read> Source for Samples<R> {
    type Chunk = [u32];
    type Error = ReadError;

    fn next_chunk(&mut self) -> Result<Option<&[u32]>, ReadError> {
        let filled = self.frames.fill();
        if self.frames.bytes().is_empty() {
            let missing = self.frames.reader().limit();
            return match (self.end, filled) {
                (End::After(_), Ok(()) | Err(ReadError::PartialRecord { .. })) if missing > 0 => {
                    Err(ReadError::TruncatedWav { missing })
                }
                (End::Anywhere, Err(ReadError::PartialRecord { .. })) | (_, Ok(())) => Ok(None),
                (_, Err(error)) => Err(error),
            };
        }
        if self.format.padding == Padding::Unknown {
            let frames = self.frames.bytes().chunks(self.format.frame_size());
            let silent = frames.take_while(|frame| frame.iter().all(|&byte| byte == 0)).count();
            if silent > 0 {
                self.chunk = std::vec![0; silent];
                self.frames.consume(silent);
                return Ok(Some(&self.chunk));
            }
            self.find_padding()?;
        }
        match self.format.width {
            1 => self.decode::<1>(),
            2 => self.decode::<2>(),
            3 => self.decode::<3>(),
            _ => self.decode::<4>(),
        }
        if self.chunk.is_empty() {
            let position = self.frames.position();
            return Err(ReadError::WideSample { position, bits: self.bits });
        }
        self.frames.consume(self.chunk.len());
        Ok(Some(&self.chunk))
    }
}
