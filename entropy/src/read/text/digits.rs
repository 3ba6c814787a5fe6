//! Bits written as the digits 0 and 1.

use std::fmt;
use std::io::{BufRead, Read};
use std::string::String;
use std::vec::Vec;

use super::error::excerpt;
use super::layout::MAX_HEADER_LINES;
use super::rows::LONGEST_ROW;
use super::rows::{Decoded, decoded};
use super::{HeaderLine, TextError};
use crate::{Bits, Source};

/// A first row that has this many digits and nothing else is no title.
const SURE_DIGITS: u64 = 256;

/// Bits written as the digits 0 and 1, in rows of any length.
///
/// The text is as for [`TextIntervals`](super::TextIntervals). Separators, quotes, blank rows and
/// `#` comments are skipped, and so are titles above the first row of digits. After that, anything
/// else is an error that names its line.
///
/// ```
/// use entropy::Source;
/// use entropy::read::BinaryDigits;
///
/// let mut source = BinaryDigits::new(&b"Run 10\n0110 1\n0,0,1\n"[..]);
/// assert_eq!(source.next_chunk()?.map(|bits| bits.bytes()), Some(&[0b0110_1001][..]));
/// # Ok::<(), entropy::read::TextError>(())
/// ```
pub struct BinaryDigits<R> {
    text: Decoded<R>,
    scanner: Scanner,
}

#[derive(Default)]
struct Scanner {
    bits: Bits,
    /// Whether the data has begun. Until then, `bits` is from a row that may turn out to be a title.
    has_begun: bool,
    /// The row so far, if it is a comment or may be a title.
    row: Vec<u8>,
    kind: Kind,
    lines: u64,
    after_carriage_return: bool,
    header: Vec<HeaderLine>,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Kind {
    #[default]
    Blank,
    Digits,
    Comment,
    Title,
}

impl<R: Read> BinaryDigits<R> {
    /// Takes every digit of `reader`.
    pub fn new(reader: R) -> Self {
        let text = decoded(reader);
        Self { text, scanner: Scanner::default() }
    }

    /// The rows above the digits that were skipped, other than blank rows and comments.
    pub fn header(&self) -> Vec<HeaderLine> {
        self.scanner.header.clone()
    }
}

impl Scanner {
    fn take(&mut self, byte: u8) -> Result<(), TextError> {
        let line = self.lines + 1;
        if std::mem::replace(&mut self.after_carriage_return, byte == b'\r') && byte == b'\n' {
            return Ok(());
        }
        match (byte, self.kind) {
            (b'\r' | b'\n', _) => return self.end_row(),
            (_, Kind::Comment | Kind::Title) | (b' ' | b'\t' | b',' | b';' | b'|' | b'"', _) => {}
            (b'#', Kind::Blank) => self.kind = Kind::Comment,
            (b'0' | b'1', _) => {
                self.kind = Kind::Digits;
                self.bits.push(byte == b'1');
                self.has_begun |= self.bits.len() >= SURE_DIGITS;
            }
            _ if self.has_begun => return Err(TextError::NotBinaryDigit { line, byte }),
            _ => {
                self.kind = Kind::Title;
                self.bits.clear();
            }
        }
        if !self.has_begun || self.kind == Kind::Comment {
            self.row.push(byte);
        }
        if self.row.len() > LONGEST_ROW {
            return Err(TextError::LongRow { line, limit: LONGEST_ROW });
        }
        Ok(())
    }

    fn end_row(&mut self) -> Result<(), TextError> {
        self.lines += 1;
        match std::mem::take(&mut self.kind) {
            Kind::Digits => self.has_begun = true,
            Kind::Title => {
                let text = excerpt(&String::from_utf8_lossy(&self.row));
                self.header.push(HeaderLine { line: self.lines, text });
            }
            Kind::Blank | Kind::Comment => {}
        }
        self.row.clear();
        if self.has_begun || self.lines <= MAX_HEADER_LINES {
            return Ok(());
        }
        Err(TextError::NoBinaryDigits { lines: MAX_HEADER_LINES })
    }
}

impl<R: Read> Source for BinaryDigits<R> {
    type Chunk = Bits;
    type Error = TextError;

    /// Blank rows give an empty chunk, so endless ones count as a stall.
    fn next_chunk(&mut self) -> Result<Option<&Bits>, TextError> {
        let Self { text, scanner } = self;
        if scanner.has_begun {
            scanner.bits.clear();
        }
        loop {
            let bytes = match text.fill_buf() {
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => continue,
                bytes => bytes?,
            };
            if bytes.is_empty() {
                scanner.end_row()?;
                if !scanner.has_begun && !scanner.header.is_empty() {
                    return Err(TextError::NoBinaryDigits { lines: scanner.lines });
                }
                return Ok((!scanner.bits.is_empty()).then_some(&scanner.bits));
            }
            let len = bytes.len();
            bytes.iter().try_for_each(|&byte| scanner.take(byte))?;
            text.consume(len);
            if scanner.has_begun {
                return Ok(Some(&scanner.bits));
            }
        }
    }
}

impl<R> fmt::Debug for BinaryDigits<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BinaryDigits").field("lines", &self.scanner.lines).finish_non_exhaustive()
    }
}
