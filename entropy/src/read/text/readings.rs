//! A converter's readings as text or CSV.

use std::io::Read;
use std::string::ToString;
use std::vec::Vec;

use super::error::excerpt;
use super::{Decimal, HeaderLine, TextError, TextIntervals};
use crate::Source;

/// Whole numbers of 32 bits with or without a sign, one a row, from
/// [`TextIntervals::into_readings`].
///
/// ```
/// use entropy::Source;
///
/// let mut source = entropy::read::TextIntervals::new(&b"RSSI\n-71\n"[..]).into_readings();
/// assert_eq!(source.next_chunk()?, Some(&[-71][..]));
/// # Ok::<(), entropy::read::TextError>(())
/// ```
#[derive(Debug)]
pub struct TextReadings<R> {
    pub(super) text: TextIntervals<R>,
    pub(super) reading: Option<i32>,
}

impl<R: Read> TextReadings<R> {
    /// The rows above the values that were skipped, other than blank rows and comments.
    pub fn header(&self) -> Vec<HeaderLine> {
        self.text.header()
    }
}

impl<R: Read> Source for TextReadings<R> {
    type Chunk = [i32];
    type Error = TextError;

    fn next_chunk(&mut self) -> Result<Option<&[i32]>, TextError> {
        let Some((row, layout)) = self.text.next_row()? else { return Ok(None) };
        self.reading = None;
        if row.has_content() {
            let cell = layout.cell(&row)?;
            let (sign, digits) = cell.strip_prefix('-').map_or(("", cell), |digits| ("-", digits));
            let size: Decimal = self.text.parse(digits, row.line)?;
            let reading = [sign, &size.to_string()].concat().parse();
            let not_whole = |_| TextError::NotWhole { line: row.line, value: excerpt(cell) };
            self.reading = Some(reading.map_err(not_whole)?);
        }
        Ok(Some(self.reading.as_slice()))
    }
}
