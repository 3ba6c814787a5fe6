//! Bytes written in hexadecimal.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::fmt;
use std::io::{self, BufRead, Read};
use std::string::String;
use std::vec::Vec;

use super::error::excerpt;
use super::layout::MAX_HEADER_LINES;
use super::rows::{Decoded, decoded};
use super::{HeaderLine, TextError};
use crate::DEFAULT_STALL_LIMIT;

/// A longer line is taken in pieces.
const PIECE: usize = 1024;

/// The bytes of a hex dump, as a reader to give to [`Samples::bytes`](crate::read::Samples::bytes) or
/// [`PackedBits`](crate::read::PackedBits).
///
/// It takes pairs of digits in rows of any length, with or without separators and `0x`, and the
/// output of `xxd`, `hexdump -Cv` and `od -v -tx1`. Blank rows, `#` comments and titles are skipped. Any
/// other row is an I/O error whose source is a [`TextError`].
///
/// ```
/// use std::io::Read;
///
/// let mut bytes = Vec::new();
/// entropy::read::HexDump::new(&b"Run 7\n68 3C a5\n0x1c\n"[..]).read_to_end(&mut bytes)?;
/// assert_eq!(bytes, [0x68, 0x3C, 0xA5, 0x1C]);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct HexDump<R> {
    text: Decoded<R>,
    piece: Vec<u8>,
    /// Whether the piece's line began as a comment or a title.
    is_skipped: bool,
    after_carriage_return: bool,
    lines: u64,
    /// Whether rows begin with an offset, once the first row has shown it.
    has_offsets: Option<bool>,
    /// The first offset and the latest.
    offsets: Option<(u64, u64)>,
    /// The latest row, and how often a row was above the one before it, less 8 for each that was below.
    last_row: Vec<u8>,
    rises: u32,
    bytes: VecDeque<u8>,
    header: Vec<HeaderLine>,
}

impl<R: Read> HexDump<R> {
    /// Decodes all of `reader`.
    pub fn new(reader: R) -> Self {
        let text = decoded(reader);
        let (piece, last_row, bytes, header) = Default::default();
        Self {
            text,
            piece,
            is_skipped: false,
            after_carriage_return: false,
            lines: 0,
            has_offsets: None,
            offsets: None,
            last_row,
            rises: 0,
            bytes,
            header,
        }
    }

    /// The rows above the bytes that were skipped, other than blank rows and comments.
    pub fn header(&self) -> Vec<HeaderLine> {
        self.header.clone()
    }

    /// Takes a line or a piece of one. Returns false at the end.
    fn advance(&mut self) -> Result<bool, TextError> {
        while self.piece.len() < PIECE {
            let Some(&byte) = self.text.fill_buf()?.first() else {
                return Ok(!self.piece.is_empty() && self.end_line().map(|()| true)?);
            };
            self.text.consume(1);
            match (byte, std::mem::replace(&mut self.after_carriage_return, byte == b'\r')) {
                (b'\n', true) => {}
                (b'\n' | b'\r', _) => return self.end_line().map(|()| true),
                _ => self.piece.push(byte),
            }
        }
        let last_separator = self.piece.iter().rposition(|&byte| is_separator(byte.into()));
        self.decode(last_separator.map_or(PIECE, |at| at + 1)).map(|()| true)
    }

    fn end_line(&mut self) -> Result<(), TextError> {
        self.decode(self.piece.len())?;
        (self.lines, self.is_skipped) = (self.lines + 1, false);
        Ok(())
    }

    /// Offsets rise, or start again with a new dump. Any other may be bytes, which must not be dropped.
    fn follows(&mut self, offset: u64, is_alone: bool) -> bool {
        let (first, last) = self.offsets.get_or_insert((offset, offset));
        let last = std::mem::replace(last, offset);
        // An offset alone ends a dump. Read as hex, the next octal one is at most just over twice the last.
        let is_near = !is_alone || offset <= last.saturating_mul(3).saturating_add(PIECE as u64);
        (offset > last && is_near) || offset == *first || offset == 0
    }

    /// Noise rises as often as it falls, and so never reaches this count.
    fn check_order(&mut self, row: &[u8], line: u64) -> Result<(), TextError> {
        self.rises = match row.cmp(&self.last_row) {
            Ordering::Greater => self.rises + 1,
            Ordering::Equal => self.rises,
            Ordering::Less => self.rises.saturating_sub(8),
        };
        self.last_row = row.to_vec();
        if self.rises < 32 { Ok(()) } else { Err(TextError::RisingRows { line }) }
    }

    fn decode(&mut self, len: usize) -> Result<(), TextError> {
        let (row, line) =
            (String::from_utf8_lossy(&self.piece[..len]).into_owned(), self.lines + 1);
        self.is_skipped |= row.trim_start().starts_with('#');
        if !self.is_skipped && !row.chars().all(is_separator) {
            let has_offsets = self.has_offsets.unwrap_or_else(|| begins_with_offset(&row));
            match split(&row, has_offsets) {
                Some((Some(offset), bytes)) if !self.follows(offset, bytes.is_empty()) => {
                    return Err(TextError::BadOffset { line, row: excerpt(&row) });
                }
                Some((_, bytes)) => {
                    self.check_order(&bytes, line)?;
                    self.bytes.extend(bytes);
                    self.has_offsets = Some(has_offsets);
                }
                None if self.has_offsets.is_none() && line <= MAX_HEADER_LINES && !has_offsets => {
                    self.header.push(HeaderLine { line, text: excerpt(&row) });
                    self.is_skipped = true;
                }
                None => return Err(TextError::NotHex { line, row: excerpt(&row) }),
            }
        }
        self.piece.drain(..len);
        Ok(())
    }
}

impl<R: Read> Read for HexDump<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let to_io = |error| match error {
            TextError::Io(error) => error,
            error => io::Error::new(io::ErrorKind::InvalidData, error),
        };
        for _ in 0..DEFAULT_STALL_LIMIT {
            if !self.bytes.is_empty() {
                return self.bytes.read(buffer);
            } else if !self.advance().map_err(to_io)? {
                let is_empty = self.has_offsets.is_some() || self.header.is_empty();
                return if is_empty {
                    Ok(0)
                } else {
                    Err(to_io(TextError::NoValues { lines: self.lines }))
                };
            }
        }
        Err(to_io(TextError::NoValues { lines: self.lines }))
    }
}

fn is_separator(c: char) -> bool {
    c.is_ascii_whitespace() || matches!(c, ',' | ';' | ':' | '"')
}

fn without_prefix(group: &str) -> &str {
    group.strip_prefix("0x").or_else(|| group.strip_prefix("0X")).unwrap_or(group)
}

/// As `00000000:`, or as a group that is longer than the next.
fn begins_with_offset(row: &str) -> bool {
    let mut words = row.split_whitespace().map(without_prefix);
    let (Some(first), Some(second)) = (words.next(), words.next()) else { return false };
    let digits = first.trim_end_matches(':');
    digits.len() >= 4
        && [digits, second].concat().bytes().all(|byte| byte.is_ascii_hexdigit())
        && (first.ends_with(':') || digits.len() > second.len())
}

/// A row's offset and its bytes.
fn split(mut row: &str, has_offset: bool) -> Option<(Option<u64>, Vec<u8>)> {
    let (mut at, mut longest_group) = (None, usize::MAX);
    if has_offset {
        let (offset, rest) = row.trim().split_once([' ', '\t']).unwrap_or((row.trim(), ""));
        at = Some(u64::from_str_radix(without_prefix(offset).trim_end_matches(':'), 16).ok()?);
        // The bytes as characters follow two spaces in `xxd`, and a bar or an angle in the others. Those
        // write wider groups in the machine's byte order.
        (row, longest_group) = if offset.ends_with(':') {
            (rest.trim_start().split("  ").next()?, usize::MAX)
        } else {
            (rest.split(['|', '>']).next()?, 2)
        };
    }
    // A colon among other separators is that of a time, and groups of several widths are columns.
    let is_time = row.contains(':') && row.trim().contains(|c| c != ':' && is_separator(c));
    let groups: Vec<_> =
        row.split(is_separator).filter(|it| !it.is_empty()).map(without_prefix).collect();
    let is_even = groups.iter().rev().skip(1).all(|it| it.len() == groups[0].len());
    if is_time || !is_even || groups.iter().any(|it| it.len() > longest_group) {
        return None;
    }
    let bytes = groups.iter().map(|group| base16ct::mixed::decode_vec(group).ok());
    Some((at, bytes.collect::<Option<Vec<_>>>()?.concat()))
}

impl<R> fmt::Debug for HexDump<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HexDump").field("lines", &self.lines).finish_non_exhaustive()
    }
}
