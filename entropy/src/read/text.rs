//! Intervals, readings, bytes and bits as text or CSV.

mod cell;
mod clusters;
mod decimal;
mod digits;
mod error;
mod hex;
mod layout;
mod readings;
mod resolution;
mod rows;
mod time;

use std::fmt;
use std::io::Read;
use std::string::{String, ToString};
use std::vec::Vec;

use self::cell::may_group_thousands;
pub use self::decimal::{Decimal, ParseDecimalError};
pub use self::digits::BinaryDigits;
pub use self::error::TextError;
use self::error::excerpt;
pub use self::hex::HexDump;
use self::layout::{Layout, LayoutFinder};
pub use self::readings::TextReadings;
use self::resolution::Rounding;
use self::rows::{Row, Rows};
use crate::Source;

/// Intervals from a log with one value a row, in any one unit, read exactly.
///
/// - The text is UTF-8, or UTF-16 with a byte-order mark. Lines end in LF, CRLF or CR.
/// - Titles and a header above the values are skipped, and so are blank rows and `#` comments
///   anywhere. Any other row without a value is an error that names its line.
/// - Cells are separated by tabs, semicolons, bars, commas or spaces, and may be quoted. If there
///   are several columns, one must be chosen: a guess could take the row numbers for noise.
/// - A point is a decimal mark. So is a comma within a cell, unless it could group thousands.
/// - Clock times in ISO 8601 give the seconds between them.
/// - Values with the rounding errors of floating point are rounded to the clock's resolution, if the
///   first 64 show it. If not, it must be [given](Self::with_resolution).
///
/// ```
/// use entropy::Source;
/// use entropy::read::TextIntervals;
///
/// let log = "Tube 2\r\n\r\nevent;time\r\n1;10,25\r\n2;10,75\r\n";
/// let mut source = TextIntervals::new(log.as_bytes()).with_column("time").with_timestamps(true);
/// let mut intervals = Vec::new();
/// while let Some(chunk) = source.next_chunk()? {
///     intervals.extend(chunk.iter().map(ToString::to_string));
/// }
/// assert_eq!(intervals, ["0.5"]);
/// # Ok::<(), entropy::read::TextError>(())
/// ```
#[derive(Debug)]
pub struct TextIntervals<R> {
    rows: Rows<R>,
    finder: LayoutFinder,
    layout: Option<Layout>,
    /// The decimal mark, once it is given or a value has shown it.
    mark: Option<char>,
    timestamps: bool,
    /// While checking for binary digits: the number of values so far, and of those with only 0 and 1.
    binary: Option<(u32, u32)>,
    last_time: Option<Decimal>,
    /// What the first value has, if it is a clock time.
    clock: Option<time::Parts>,
    rounding: Rounding,
    line: u64,
    intervals: Vec<Decimal>,
}

impl<R: Read> TextIntervals<R> {
    /// Reads the only column of `reader`.
    pub fn new(reader: R) -> Self {
        Self {
            rows: Rows::new(reader),
            finder: LayoutFinder::default(),
            layout: None,
            mark: None,
            timestamps: false,
            binary: None,
            last_time: None,
            clock: None,
            rounding: Rounding::default(),
            line: 0,
            intervals: Vec::new(),
        }
    }

    /// Chooses the column, by its number or its name.
    #[must_use]
    pub fn with_column(mut self, column: impl Into<Column>) -> Self {
        self.finder.column = Some(column.into());
        self
    }

    /// Whether the values are the times of events, whose differences are the intervals. A time
    /// that goes backwards is an error.
    #[must_use]
    pub fn with_timestamps(mut self, timestamps: bool) -> Self {
        self.timestamps = timestamps;
        self
    }

    /// Whether every comma is known to be a decimal mark, as in a single column of `1,250`.
    #[must_use]
    pub fn with_decimal_comma(mut self, decimal_comma: bool) -> Self {
        self.finder.comma_is_decimal = decimal_comma;
        self.mark = decimal_comma.then_some(',');
        self
    }

    /// Whether it is an error if nine in ten of the first 32 values have only the digits 0 and 1, and
    /// so are more likely bits than numbers.
    #[must_use]
    pub fn with_binary_digits_refused(mut self, are_refused: bool) -> Self {
        self.binary = are_refused.then_some((0, 0));
        self
    }

    /// Gives each interval as the nearest whole number of ticks of `resolution`, which is in the unit of
    /// the values. A resolution of zero is ignored.
    #[must_use]
    pub fn with_resolution(mut self, resolution: Decimal) -> Self {
        self.rounding.given = Some(resolution).filter(|&it| it != Decimal::default());
        self
    }

    /// Reads the chosen column as a converter's readings, which may be negative.
    pub fn into_readings(self) -> TextReadings<R> {
        TextReadings { text: self, reading: None }
    }

    /// The resolution that floating-point values were found to have, and are rounded to.
    pub fn found_resolution(&self) -> Option<Decimal> {
        self.rounding.found()
    }

    /// The rows above the values that were skipped, other than blank rows and comments.
    pub fn header(&self) -> Vec<HeaderLine> {
        self.finder.header().collect()
    }

    fn next_row(&mut self) -> Result<Option<(Row, Layout)>, TextError> {
        if self.layout.is_none() {
            self.layout = self.finder.find_layout(&mut self.rows)?;
        }
        let Some(layout) = self.layout else { return Ok(None) };
        let row =
            self.finder.ahead.pop_front().map_or_else(|| self.rows.next(), |row| Ok(Some(row)));
        Ok(row?.map(|row| (row, layout)))
    }

    fn interval_of(&mut self, row: &Row, layout: Layout) -> Result<Option<Decimal>, TextError> {
        let cell = layout.cell(row)?;
        if let Some((all, binary)) = &mut self.binary {
            *all += 1;
            *binary += u32::from(cell.bytes().all(|byte| matches!(byte, b'0' | b'1')));
        }
        if let Some((_, 29..)) = self.binary.take_if(|(all, _)| *all == 32) {
            return Err(TextError::BinaryValues);
        }
        let value = if layout.has_times {
            self.parse_time(cell, row.line)?
        } else {
            self.parse(cell, row.line)?
        };
        if !layout.has_times && cell.contains(['.', ',']) {
            self.rounding.inspect(value);
        }
        if !self.timestamps && !layout.has_times {
            return Ok(Some(value));
        }
        let Some(previous) = self.last_time.replace(value) else { return Ok(None) };
        value.checked_sub(previous).map(Some).ok_or_else(|| {
            let (time, previous) = match previous.checked_sub(value).filter(|_| layout.has_times) {
                Some(gap) => (excerpt(cell), std::format!("a time {gap} s later")),
                None => (value.to_string(), previous.to_string()),
            };
            TextError::Backwards { line: row.line, time, previous }
        })
    }

    fn parse_time(&mut self, cell: &str, line: u64) -> Result<Decimal, TextError> {
        let time =
            time::parse(cell).filter(|&(_, parts)| *self.clock.get_or_insert(parts) == parts);
        time.map(|(time, _)| time).ok_or_else(|| TextError::BadTime { line, value: excerpt(cell) })
    }

    fn parse(&mut self, cell: &str, line: u64) -> Result<Decimal, TextError> {
        let own_mark = cell.chars().find(|c| matches!(c, '.' | ','));
        let number = Decimal::parse(cell, own_mark.unwrap_or('.'))
            .map_err(|source| TextError::BadValue { line, value: excerpt(cell), source })?;
        match (self.mark, own_mark) {
            (Some(mark), Some(own_mark)) if mark != own_mark => {
                return Err(TextError::MixedMarks { line, value: excerpt(cell), mark });
            }
            (None, Some(',')) if may_group_thousands(cell) => {
                return Err(TextError::AmbiguousComma { line, value: excerpt(cell) });
            }
            _ => self.mark = self.mark.or(own_mark),
        }
        Ok(number)
    }
}

impl<R: Read> Source for TextIntervals<R> {
    type Chunk = [Decimal];
    type Error = TextError;

    /// One row a call. A blank row gives an empty chunk, so endless blank rows count as a stall.
    fn next_chunk(&mut self) -> Result<Option<&[Decimal]>, TextError> {
        self.intervals.clear();
        let Some((row, layout)) = self.next_row()? else {
            self.rounding.pass(None, self.line, &mut self.intervals)?;
            return Ok((!self.intervals.is_empty()).then_some(&self.intervals));
        };
        self.line = row.line;
        if row.has_content()
            && let Some(interval) = self.interval_of(&row, layout)?
        {
            self.rounding.pass(Some(interval), row.line, &mut self.intervals)?;
        }
        Ok(Some(&self.intervals))
    }
}

/// A row that was taken for a title or a header.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeaderLine {
    /// The line number, counted from 1.
    pub line: u64,
    /// The start of the row's text.
    pub text: String,
}

/// A column of a table.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Column {
    /// By position, counted from 1.
    Number(usize),
    /// By its name in the header, in any letter case.
    Name(String),
}

impl From<usize> for Column {
    fn from(number: usize) -> Self {
        Self::Number(number)
    }
}

/// Digits are a position; anything else is a name.
impl From<&str> for Column {
    fn from(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Name(text.into()), Self::Number)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number} (counted from 1)"),
            Self::Name(name) => write!(f, "{name:?}"),
        }
    }
}
