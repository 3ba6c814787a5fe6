//! What the first bytes of an input say about its format.

use std::io::Read;

use entropy::Source;
use entropy::read::{BinaryDigits, HexDump, TextIntervals};

/// Files that hold noise in another form, by the bytes at an offset.
const CONTAINERS: &[(usize, &[u8], &str)] = &[
    (0, b"riff\x2e\x91\xcf\x11", "W64"),
    (0, b"RIFX", "big-endian WAV"),
    (8, b"AIFF", "AIFF"),
    (8, b"AIFC", "AIFF-C"),
    (8, b"8SVX", "8SVX"),
    (0, b"Creative Voice", "VOC"),
    (0, b"\x64\xa3\x01\0", "IRCAM"),
    (0, b"\x64\xa3\x02\0", "IRCAM"),
    (0, b"\x64\xa3\x03\0", "IRCAM"),
    (0, b"\x64\xa3\x04\0", "IRCAM"),
    (0, b"2BIT", "AVR"),
    (0, b" paf", "PAF"),
    (0, b"fap ", "PAF"),
    (20, b"samplerate\0", "MATLAB"),
    (0, b".snd", "Sun AU"),
    (0, b"caff", "CAF"),
    (0, b"OggS", "Ogg"),
    (0, b"ID3\x03", "MP3 or ID3"),
    (0, b"ID3\x04", "MP3 or ID3"),
    (4, b"ftyp", "MP4"),
    (0, b"\x1a\x45\xdf\xa3", "Matroska"),
    (0, b"wvpk", "WavPack"),
    (0, b"NIST_1A", "NIST SPHERE"),
    (0, b"\x1f\x8b\x08\0", "gzip"),
    (0, b"\x1f\x8b\x08\x08", "gzip"),
    (4, b"1AY&SY", "bzip2"),
    (0, b"\xfd7zXZ\0", "xz"),
    (0, b"\x28\xb5\x2f\xfd", "zstd"),
    (0, b"7z\xbc\xaf", "7z"),
    (0, b"PK\x03\x04", "ZIP or spreadsheet"),
    (257, b"ustar", "tar"),
    (0, b"\x93NUMPY", "NumPy"),
    (0, b"\x89HDF", "HDF5"),
    (0, b"MATLAB ", "MATLAB"),
    (0, b"\x89PNG", "PNG"),
    (6, b"JFIF", "JPEG"),
    (6, b"Exif", "JPEG"),
];

/// With fewer, a short log of decimal numbers could pass for bits, or raw noise for text.
const ENOUGH_DIGITS: u64 = 32;
const ENOUGH_TEXT: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Wav,
    Flac,
    /// A container format that cannot be read, with its name.
    Container(&'static str),
    BinaryDigits,
    /// Binary digits in several columns, which may be several sources.
    BinaryColumns,
    Hex,
    Text,
    Unknown,
}

/// Whether more of a slow pipe is worth waiting for.
pub(super) fn needs_more(start: &[u8]) -> bool {
    start.len() < 16 || start.len() < 4096 && is_text(start) && rows(start).count() < 100
}

pub(super) fn recognise(start: &[u8]) -> Content {
    let has = |offset, magic| start.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    if [b"RIFF", b"RF64", b"BW64"].iter().any(|magic| has(0, &magic[..])) && has(8, b"WAVE") {
        Content::Wav
    } else if has(0, b"fLaC") {
        Content::Flac
    } else if let Some((.., name)) = CONTAINERS.iter().find(|(at, magic, _)| has(*at, magic)) {
        Content::Container(name)
    } else if !is_text(start) {
        Content::Unknown
    } else if binary_digits(start) >= ENOUGH_DIGITS {
        let has_cells = |row: &&[u8]| row.trim_ascii().iter().any(|byte| b",;|\t".contains(byte));
        let is_table = rows(start).filter(has_cells).count() as u64 >= ENOUGH_DIGITS / 2;
        if is_table { Content::BinaryColumns } else { Content::BinaryDigits }
    } else if is_hex(start) {
        Content::Hex
    } else if start.len() >= ENOUGH_TEXT {
        Content::Text
    } else {
        Content::Unknown
    }
}

/// Whether many of the first values are negative. A few among intervals are more likely faults.
pub(super) fn has_signs(text: TextIntervals<&[u8]>) -> bool {
    let (mut readings, mut all, mut negative) = (text.into_readings(), 0, 0);
    while let Ok(Some(chunk)) = readings.next_chunk() {
        all += chunk.len();
        negative += chunk.iter().filter(|&&reading| reading < 0).count();
    }
    negative >= 4 && 5 * negative >= all
}

/// Decimal numbers are hex digits too, so many must be letters, other than an exponent's.
fn is_hex(start: &[u8]) -> bool {
    let mut bytes = Vec::new();
    // The last row may be cut. An error before that shows when the input is read.
    _ = HexDump::new(start).read_to_end(&mut bytes);
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    bytes.len() >= 16
        && 4 * digits.filter(|&digit| digit > 9 && digit != 0xE).count() >= bytes.len()
}

/// The rows that are not comments.
fn rows(start: &[u8]) -> impl Iterator<Item = &[u8]> {
    start.split(|&byte| byte == b'\n').filter(|row| !row.starts_with(b"#"))
}

/// A title may have a few letters beyond ASCII, and a serial line adds stray bytes. In UTF-16, every
/// second byte is zero.
fn is_text(start: &[u8]) -> bool {
    let zeros = start.iter().map(|&byte| usize::from(byte == 0)).sum::<usize>();
    let plain = start.iter().filter(|it| it.is_ascii_graphic() || it.is_ascii_whitespace()).count();
    zeros <= start.len() / 2 + 3 && start.len() - zeros - plain <= 3 + plain / 16
}

/// The number of binary digits in `start`, or 0 if anything else follows them.
fn binary_digits(start: &[u8]) -> u64 {
    // An odd byte could be half a character.
    let (mut digits, mut count) = (BinaryDigits::new(&start[..start.len() & !1]), 0);
    loop {
        match digits.next_chunk() {
            Ok(Some(bits)) => count += bits.len(),
            Ok(None) => return count,
            Err(_) => return 0,
        }
    }
}
