//! The header of a WAV file, also in its forms for over 4 GiB, RF64 and BW64.
//!
//! It is read here because the low bit must be exactly the converter's: `hound` takes the padding
//! of 24 bits stored in 32 for data. It also loses its place after a chunk of odd length, and
//! refuses the lengths that recorders write to a pipe.

use std::io::{self, ErrorKind, Read};

use super::ReadError;
use super::format::{End, Format, Padding};

const MOST_CHUNKS: usize = 1024;

const PCM: u16 = 0x0001;
const FLOAT: u16 = 0x0003;
const EXTENSIBLE: u16 = 0xFFFE;

/// Reads up to the first sample. Tells how the samples are stored, and where they stop.
pub(super) fn read_header(reader: &mut impl Read) -> Result<(Format, End), ReadError> {
    let (container, _) = read_chunk_start(reader)?;
    if ![b"RIFF", b"RF64", b"BW64"].contains(&&container) || &read_array(reader)? != b"WAVE" {
        return Err(ReadError::BadWav("it does not start with RIFF and WAVE"));
    }
    let (mut format, mut long_len) = (None, None);
    for _ in 0..MOST_CHUNKS {
        let (id, len) = read_chunk_start(reader)?;
        if &id == b"data" {
            let format = format.ok_or(ReadError::BadWav("no format precedes the samples"))?;
            let end = match long_len.filter(|_| len == u32::MAX) {
                // A recorder that cannot seek back leaves this length empty.
                Some(0 | u64::MAX) => End::Anywhere,
                Some(len) => End::After(len),
                None => data_end(len)?,
            };
            return Ok((format, end));
        }
        let mut body = reader.take(u64::from(len).next_multiple_of(2));
        if &id == b"fmt " {
            format = Some(read_format(&mut body)?);
        } else if &id == b"ds64" {
            let _file_len: [u8; 8] = read_array(&mut body)?;
            long_len = Some(u64::from_le_bytes(read_array(&mut body)?));
        }
        io::copy(&mut body, &mut io::sink())?;
    }
    Err(ReadError::BadWav("there are no samples in its first 1024 chunks"))
}

fn read_format(body: &mut impl Read) -> Result<Format, ReadError> {
    let mut format_tag = read_u16(body)?;
    let channels = read_u16(body)?;
    let _rates: [u8; 8] = read_array(body)?;
    let frame_size = read_u16(body)?;
    let mut bits = read_u16(body)?;
    let is_plain = format_tag == PCM;
    if format_tag == EXTENSIBLE {
        let _extension_len = read_u16(body)?;
        match read_u16(body)? {
            0 => {}
            valid_bits => bits = valid_bits,
        }
        let _speakers: [u8; 4] = read_array(body)?;
        // The subformat's GUID starts with the tag that it stands for.
        format_tag = read_u16(body)?;
    }
    match format_tag {
        PCM => {}
        FLOAT => return Err(ReadError::FloatWav),
        _ => return Err(ReadError::EncodedWav { format_tag }),
    }
    if channels == 0 || !frame_size.is_multiple_of(channels) {
        return Err(ReadError::BadWav("its frame size does not fit its number of channels"));
    }
    let width = frame_size / channels;
    if width > 4 || !(1..=width * 8).contains(&bits) {
        return Err(ReadError::BadWav("its samples are not 1 to 32 bits in up to 4 bytes"));
    }
    let padding =
        if is_plain && (width, bits) == (4, 24) { Padding::Unknown } else { Padding::Low };
    Ok(Format { channels, width: width.into(), bits: bits.into(), padding })
}

fn data_end(declared: u32) -> Result<End, ReadError> {
    match declared {
        // Whatever follows may be metadata, and must not pass for noise.
        0 => Err(ReadError::BadWav("its header declares no samples; was the recording finished?")),
        // A recorder that cannot seek back declares about 2 GiB, or 4.
        0x7FFF_0000..=0x8000_0000 | u32::MAX => Ok(End::Anywhere),
        len => Ok(End::After(len.into())),
    }
}

fn read_chunk_start(reader: &mut impl Read) -> Result<([u8; 4], u32), ReadError> {
    Ok((read_array(reader)?, u32::from_le_bytes(read_array(reader)?)))
}

fn read_u16(reader: &mut impl Read) -> Result<u16, ReadError> {
    read_array(reader).map(u16::from_le_bytes)
}

fn read_array<const N: usize>(reader: &mut impl Read) -> Result<[u8; N], ReadError> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => ReadError::BadWav("its header is cut short"),
        _ => error.into(),
    })?;
    Ok(bytes)
}
