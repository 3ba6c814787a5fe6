//! Cuts text into rows, and rows into cells.
//!
//! A CSV reader must be told its separator before the first byte and lets a row grow without
//! bound; here the separator is known only below the titles, and memory must stay constant.

use std::fmt;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::string::String;
use std::vec::Vec;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::TextError;
use super::cell::{is_number, is_placeholder, is_time};

pub(super) const LONGEST_ROW: usize = 64 * 1024;

pub(super) type Decoded<R> = BufReader<DecodeReaderBytes<R, Vec<u8>>>;

/// The text as UTF-8, without its byte order mark.
pub(super) fn decoded<R: Read>(reader: R) -> Decoded<R> {
    BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(reader))
}

/// In order of precedence: a comma or a space may also be part of a cell.
const SEPARATORS: [char; 5] = ['\t', ';', '|', ',', ' '];

pub(super) struct Rows<R> {
    text: Decoded<R>,
    /// The row so far. It is kept here so that a read that times out loses nothing.
    row: Vec<u8>,
    quotes: Quotes,
    after_carriage_return: bool,
    /// Lines that have ended, and those of them that come before `row`.
    lines: u64,
    lines_before_row: u64,
}

impl<R: Read> Rows<R> {
    pub(super) fn new(reader: R) -> Self {
        Self {
            text: decoded(reader),
            row: Vec::new(),
            quotes: Quotes::default(),
            after_carriage_return: false,
            lines: 0,
            lines_before_row: 0,
        }
    }

    /// The next row, which ends at LF, CRLF or CR outside quotes.
    pub(super) fn next(&mut self) -> Result<Option<Row>, TextError> {
        let line = self.lines_before_row + 1;
        loop {
            if self.row.len() > LONGEST_ROW {
                return Err(TextError::LongRow { line, limit: LONGEST_ROW });
            }
            let Some(byte) = self.next_byte()? else {
                if self.quotes.are_open {
                    return Err(TextError::OpenQuote { line });
                } else if self.row.is_empty() {
                    return Ok(None);
                }
                break;
            };
            if std::mem::replace(&mut self.after_carriage_return, byte == b'\r') && byte == b'\n' {
                continue;
            }
            let ends_line = matches!(byte, b'\r' | b'\n');
            self.lines += u64::from(ends_line);
            let is_quoted = self.row.first() != Some(&b'#') && self.quotes.is_quoted(byte.into());
            if ends_line && !is_quoted {
                break;
            }
            self.row.push(byte);
        }
        let text = String::from_utf8_lossy(&self.row).trim_matches(' ').into();
        self.row.clear();
        self.quotes = Quotes::default();
        self.lines_before_row = self.lines;
        Ok(Some(Row { line, text }))
    }

    fn next_byte(&mut self) -> Result<Option<u8>, TextError> {
        loop {
            match self.text.fill_buf() {
                Ok([]) => return Ok(None),
                Ok(&[byte, ..]) => {
                    self.text.consume(1);
                    return Ok(Some(byte));
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl<R> fmt::Debug for Rows<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("lines", &self.lines).finish_non_exhaustive()
    }
}

#[derive(Debug)]
pub(super) struct Row {
    pub(super) line: u64,
    pub(super) text: String,
}

impl Row {
    /// Whether the row is neither a comment nor empty. Spreadsheets save an empty row as `,,,`.
    pub(super) fn has_content(&self) -> bool {
        let is_filler = |c: char| c.is_whitespace() || c == '"' || SEPARATORS.contains(&c);
        !self.is_comment() && !self.text.chars().all(is_filler)
    }

    /// Whether the row starts with `#`, other than in a spreadsheet's `#N/A`.
    pub(super) fn is_comment(&self) -> bool {
        self.text.starts_with('#')
            && !self.text.split(SEPARATORS).next().is_some_and(is_placeholder)
    }

    /// What separates this row's cells; `None` if it has one cell. A separator that sets a
    /// number apart wins, since the others may be part of a remark.
    pub(super) fn separator(&self, comma_is_decimal: bool) -> Option<char> {
        if is_time(&self.text) && (comma_is_decimal || !self.text.contains(',')) {
            return None;
        }
        let present = SEPARATORS
            .into_iter()
            .filter(|&separator| !(separator == ',' && comma_is_decimal))
            .filter(|&separator| self.cells(Some(separator)).nth(1).is_some());
        let sets_number_apart = |&separator: &char| self.cells(Some(separator)).any(is_number);
        present.clone().find(sets_number_apart).or_else(|| present.clone().next())
    }

    /// The cells, without their quotes and the space around them. A header may be a comment.
    pub(super) fn cells(&self, separator: Option<char>) -> impl Iterator<Item = &str> {
        let mut quotes = Quotes::default();
        self.text[usize::from(self.is_comment())..]
            .split(move |c| !quotes.is_quoted(c) && Some(c) == separator)
            .filter(move |cell| !(cell.is_empty() && separator == Some(' ')))
            .map(|cell| cell.trim_matches(|c: char| c.is_whitespace() || c == '"'))
    }

    /// The number of cells, up to the last that is not empty.
    pub(super) fn width(&self, separator: Option<char>) -> usize {
        let filled = self.cells(separator).enumerate().filter(|(_, cell)| !cell.is_empty());
        filled.last().map_or(0, |(index, _)| index + 1)
    }
}

/// Follows CSV's quotes. One opens only where a cell may start, so `2" tube` is plain text.
#[derive(Default)]
struct Quotes {
    are_open: bool,
    in_word: bool,
}

impl Quotes {
    /// Takes the next character, and tells whether it is inside quotes.
    fn is_quoted(&mut self, c: char) -> bool {
        if c == '"' {
            self.are_open = !self.are_open && !self.in_word;
            self.in_word = false;
        } else {
            self.in_word = !SEPARATORS.contains(&c);
        }
        self.are_open
    }
}
