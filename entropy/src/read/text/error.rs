//! What can be wrong with a log of intervals or bits.

use std::io;
use std::string::String;

use super::{Column, ParseDecimalError};

/// Why text could not be read as noise. Text quoted from the input is shortened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TextError {
    /// The reader failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A row is longer than the limit.
    #[error(
        "line {line} does not end within {limit} bytes: it is not text, or leaves a quote open"
    )]
    LongRow {
        /// The line on which the row starts.
        line: u64,
        /// The most bytes in a row.
        limit: usize,
    },
    /// The input ends inside quotes.
    #[error("line {line} opens a quote that is never closed")]
    OpenQuote {
        /// The line on which the row starts.
        line: u64,
    },
    /// No row of values was found.
    #[error("there is no number up to line {lines}")]
    NoValues {
        /// How many lines were searched.
        lines: u64,
    },
    /// What should be intervals looks like bits.
    #[error("the values look like binary digits, and not like decimal numbers")]
    BinaryValues,
    /// No row of binary digits was found.
    #[error("there is no row of the digits 0 and 1 up to line {lines}")]
    NoBinaryDigits {
        /// How many lines were searched.
        lines: u64,
    },
    /// A row of bits has something else in it.
    #[error("line {line} has '{}' among its digits 0 and 1", byte.escape_ascii())]
    NotBinaryDigit {
        /// The line number, counted from 1.
        line: u64,
        /// The byte that is not a binary digit.
        byte: u8,
    },
    /// There are several columns, and none was chosen.
    #[error("line {line} has several columns, and none was chosen: {row:?}")]
    SeveralColumns {
        /// The line number, counted from 1.
        line: u64,
        /// The start of the row's text.
        row: String,
    },
    /// The first row with a value has a word where the next row has a number.
    #[error("line {line} may be a title or values: {row:?}; add a header, or start it with #")]
    TitleOrValues {
        /// The line number, counted from 1.
        line: u64,
        /// The start of the row's text.
        row: String,
    },
    /// No header has the chosen name, or two cells of a header have it.
    #[error("no header names exactly one column {name:?}; the file starts {first_row:?}")]
    NoSuchName {
        /// The name asked for.
        name: String,
        /// The first row that is not blank.
        first_row: String,
    },
    /// A row has nothing in the chosen column.
    #[error("line {line} has no value in column {column}")]
    MissingValue {
        /// The line number, counted from 1.
        line: u64,
        /// The chosen column.
        column: Column,
    },
    /// A row is wider than the table, so its cells may have moved.
    #[error("line {line} has more cells than the header or the rows above it: {row:?}")]
    WideRow {
        /// The line number, counted from 1.
        line: u64,
        /// The start of the row's text.
        row: String,
    },
    /// A cell is not a number that can be a time.
    #[error("line {line}: cannot read {value:?}")]
    BadValue {
        /// The line number, counted from 1.
        line: u64,
        /// The start of the cell's text.
        value: String,
        /// Why the cell could not be parsed.
        source: ParseDecimalError,
    },
    /// A cell is not a clock time, or not one like the first.
    #[error(
        "line {line}: cannot read {value:?} as a time; write each as in 2024-03-01T10:00:00.25Z, all with or all without the date and the zone"
    )]
    BadTime {
        /// The line number, counted from 1.
        line: u64,
        /// The start of the cell's text.
        value: String,
    },
    /// The values are floating-point numbers, and their clock's resolution is unknown or finer than they are.
    #[error(
        "the values up to line {line} look like floating-point numbers, whose rounding errors of up to {error:.0e} would pass for noise"
    )]
    FloatTimes {
        /// The line number, counted from 1.
        line: u64,
        /// The size of the errors.
        error: f64,
    },
    /// An interval does not fit the resolution.
    #[error(
        "line {line}: the interval is no whole number of ticks at the resolution of those before it"
    )]
    OffResolution {
        /// The line number, counted from 1.
        line: u64,
    },
    /// A reading has a fraction, or over 32 bits.
    #[error(
        "line {line}: {value:?} is not a whole number of 32 bits; save the converter's own readings, since the low digits of scaled ones are not its noise"
    )]
    NotWhole {
        /// The line number, counted from 1.
        line: u64,
        /// The start of the cell's text.
        value: String,
    },
    /// The rows of a hex dump begin with something that counts.
    #[error(
        "the rows up to line {line} nearly always rise, so they begin with a count or a time, which is no noise; cut that off"
    )]
    RisingRows {
        /// The line number, counted from 1.
        line: u64,
    },
    /// A row of a hex dump with offsets begins with none that fits.
    #[error(
        "line {line} does not go on from the offset of the row before: {row:?}; write every row with an offset, or none"
    )]
    BadOffset {
        /// The line number, counted from 1.
        line: u64,
        /// The start of the row.
        row: String,
    },
    /// A row of a hex dump has something else in it.
    #[error(
        "line {line} is not bytes as pairs of hex digits, in equal groups: {row:?}; from od or hexdump, take single bytes and every line, as with -v -tx1 or -Cv"
    )]
    NotHex {
        /// The line number, counted from 1.
        line: u64,
        /// The start of the row's text.
        row: String,
    },
    /// A comma may be a decimal mark, or group thousands.
    #[error("line {line}: the comma in {value:?} may be a decimal mark, or group thousands")]
    AmbiguousComma {
        /// The line number, counted from 1.
        line: u64,
        /// The start of the cell's text.
        value: String,
    },
    /// A value has a decimal point where others have a comma, or the other way round.
    #[error("line {line}: {value:?} does not use this file's decimal mark, {mark:?}")]
    MixedMarks {
        /// The line number, counted from 1.
        line: u64,
        /// The start of the cell's text.
        value: String,
        /// The mark of the values before it.
        mark: char,
    },
    /// A timestamp is lower than the one before it.
    #[error("line {line}: the timestamp goes backwards: {time} follows {previous}")]
    Backwards {
        /// The line number, counted from 1.
        line: u64,
        /// The timestamp that goes backwards.
        time: String,
        /// The timestamp before it.
        previous: String,
    },
}

/// The start of `text`, short enough for a message.
pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => [&text[..end], "..."].concat(),
        None => text.into(),
    }
}
