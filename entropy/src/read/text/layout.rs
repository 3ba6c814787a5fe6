//! Finds where the values start, and which cell of a row holds them.

use std::collections::VecDeque;
use std::io::Read;
use std::vec::Vec;

use super::cell::{
    is_malformed_value, is_number, is_time, starts_like_a_number, starts_like_a_time,
};
use super::error::excerpt;
use super::rows::{Row, Rows};
use super::{Column, HeaderLine, ParseDecimalError, TextError};

/// The most lines of titles, comments and headers above the values.
pub(super) const MAX_HEADER_LINES: u64 = 1000;

/// The shape of the table.
#[derive(Debug, Clone, Copy)]
pub(super) struct Layout {
    separator: Option<char>,
    index: usize,
    width: usize,
    pub(super) has_times: bool,
}

impl Layout {
    /// The cell of `row` that holds its value.
    pub(super) fn cell(self, row: &Row) -> Result<&str, TextError> {
        let line = row.line;
        if row.cells(self.separator).skip(self.width).any(|cell| !cell.is_empty()) {
            return Err(TextError::WideRow { line, row: excerpt(&row.text) });
        }
        let cell = row.cells(self.separator).nth(self.index).filter(|cell| !cell.is_empty());
        cell.ok_or(TextError::MissingValue { line, column: Column::Number(self.index + 1) })
    }
}

/// The search for the first row of values.
#[derive(Debug, Default)]
pub(super) struct LayoutFinder {
    pub(super) column: Option<Column>,
    pub(super) comma_is_decimal: bool,
    /// Titles, comments and headers.
    above: Vec<Row>,
    /// Rows that were read to find the layout and belong to the table.
    pub(super) ahead: VecDeque<Row>,
}

impl LayoutFinder {
    /// Reads up to the first row of values. `None` means that there is nothing but blank lines.
    pub(super) fn find_layout(
        &mut self,
        rows: &mut Rows<impl Read>,
    ) -> Result<Option<Layout>, TextError> {
        loop {
            // One row more than the candidate, to tell a title with a number in it from a value.
            while self.ahead.iter().filter(|row| row.has_content()).take(2).count() < 2 {
                match rows.next()? {
                    Some(row) if row.line > MAX_HEADER_LINES + 2 => {
                        return Err(self.no_values_error(row.line - 3));
                    }
                    Some(row) if self.ahead.is_empty() && !row.has_content() => self.skip(row),
                    Some(row) => self.ahead.push_back(row),
                    None => break,
                }
            }
            let mut content = self.ahead.iter().filter(|row| row.has_content());
            let Some(row) = content.next() else {
                let last = self.last_above();
                return last.map_or(Ok(None), |row| Err(self.no_values_error(row.line)));
            };
            let next = content.next();
            if let Some(layout) = self.layout_of(row)
                && next.is_none_or(|next| self.is_confirmed(row, layout, next))
            {
                if next.is_some_and(|next| self.may_be_title(row, layout, next)) {
                    return Err(TextError::TitleOrValues {
                        line: row.line,
                        row: excerpt(&row.text),
                    });
                }
                return self.validate(row, layout).map(Some);
            }
            let line = row.line;
            while let Some(row) = self.ahead.pop_front_if(|row| row.line <= line) {
                self.skip(row);
            }
        }
    }

    fn skip(&mut self, row: Row) {
        if row.has_content() || row.is_comment() {
            self.above.push(row);
        }
    }

    pub(super) fn header(&self) -> impl Iterator<Item = HeaderLine> {
        let rows = self.above.iter().filter(|row| row.has_content());
        rows.map(|row| HeaderLine { line: row.line, text: excerpt(&row.text) })
    }

    fn last_above(&self) -> Option<&Row> {
        self.above.iter().rfind(|row| row.has_content())
    }

    /// The layout in which `row` has a number in the chosen column, or in any if none is chosen.
    fn layout_of(&self, row: &Row) -> Option<Layout> {
        // A row that fills only its first column shows no separator, but its header does.
        let separator = row.separator(self.comma_is_decimal).or_else(|| {
            let header = self.column.as_ref().and(self.last_above())?;
            header.separator(self.comma_is_decimal).filter(|&separator| separator != ' ')
        });
        let (index, width) = match &self.column {
            None if row
                .cells(separator)
                .all(|cell| cell.is_empty() || is_number(cell) || is_time(cell)) =>
            {
                (row.cells(separator).position(|cell| !cell.is_empty())?, row.width(separator))
            }
            None => return None,
            Some(Column::Number(number)) => {
                let header = self.last_above();
                let header_width = header.map_or(0, |header| header.width(separator));
                (number.checked_sub(1)?, row.cells(separator).count().max(header_width))
            }
            Some(Column::Name(name)) => self.find_name(name, row, separator)?,
        };
        let cell = row.cells(separator).nth(index)?;
        let has_times = is_time(cell);
        (has_times || is_number(cell)).then_some(Layout { separator, index, width, has_times })
    }

    /// The index of the column called `name` in the nearest header, and that header's width.
    fn find_name(&self, name: &str, row: &Row, separator: Option<char>) -> Option<(usize, usize)> {
        let fold = |text: &str| text.trim().to_lowercase();
        let name = fold(name);
        self.above.iter().rev().find_map(|header| {
            let width = header.cells(separator).count();
            // A name with a space in it would shift the names after it.
            let is_aligned = separator != Some(' ') || width == row.width(separator);
            let mut cells = header.cells(separator).map(fold);
            let index = cells.position(|cell| cell == name)?;
            (is_aligned && !cells.any(|cell| cell == name)).then_some((index, width))
        })
    }

    /// A row with words in it is a title, unless the next row is like it. So is a time.
    fn is_confirmed(&self, row: &Row, layout: Layout, next: &Row) -> bool {
        let Layout { separator, .. } = layout;
        if layout.has_times {
            let cell = next.cells(separator).nth(layout.index).unwrap_or_default();
            return is_time(cell) || starts_like_a_time(cell);
        }
        row.cells(separator).all(|cell| cell.is_empty() || is_number(cell))
            || next.cells(separator).nth(layout.index).is_some_and(is_number)
            || separator != Some(' ')
                && next.separator(self.comma_is_decimal) == separator
                && next.cells(separator).count() == row.cells(separator).count()
                && next.cells(separator).any(is_number)
    }

    /// Whether `row` is ambiguous, like `Run 7` above `1 2` with no header to mark the table's start.
    fn may_be_title(&self, row: &Row, Layout { separator, .. }: Layout, next: &Row) -> bool {
        let is_word =
            |cell: &str| !cell.is_empty() && !is_number(cell) && !is_malformed_value(cell);
        self.last_above().is_none_or(|above| above.width(separator) != row.width(separator))
            && row
                .cells(separator)
                .zip(next.cells(separator))
                .any(|(a, b)| is_word(a) && is_number(b))
    }

    /// Refuses a layout that may be a misreading.
    fn validate(&self, row: &Row, layout: Layout) -> Result<Layout, TextError> {
        let Layout { separator, index, .. } = layout;
        if self.column.is_none() && row.width(separator) > index + 1 {
            return Err(TextError::SeveralColumns { line: row.line, row: excerpt(&row.text) });
        }
        let Some(above) = self.last_above() else {
            return Ok(layout);
        };
        // Under a header of one cell, `0,25` and `1 250` may each be one number.
        let may_be_one_number = matches!(separator, Some(',' | ' '))
            && row.text.chars().all(|c| c.is_ascii_digit() || Some(c) == separator);
        if may_be_one_number
            && index == 0
            && above.width(separator) == 1
            && row.width(separator) > 1
        {
            return Err(TextError::WideRow { line: row.line, row: excerpt(&row.text) });
        }
        // A bad first value must not pass for a header: every pair after it would shift.
        let cell = above.cells(separator).nth(index).unwrap_or_default();
        let is_like_row = separator.is_some_and(|separator| separator != ' ')
            && above.cells(separator).count() == row.cells(separator).count()
            && above
                .cells(separator)
                .zip(row.cells(separator))
                .any(|(a, b)| is_number(a) && is_number(b));
        let is_like_time = layout.has_times && starts_like_a_time(cell);
        if !self.is_name(cell) && (is_like_row || is_malformed_value(cell) || is_like_time) {
            return Err(bad_value(above, layout.cell(above)?));
        }
        Ok(layout)
    }

    fn is_name(&self, cell: &str) -> bool {
        matches!(&self.column, Some(Column::Name(name)) if name.eq_ignore_ascii_case(cell))
    }

    /// The error that says why no row of values was found in the first `lines` lines.
    fn no_values_error(&self, lines: u64) -> TextError {
        let separator = |row: &Row| row.separator(self.comma_is_decimal);
        let rows = || self.above.iter().filter(|row| row.has_content());
        // The last row with digits shows the table's shape; the first of that shape is reported.
        let shape = |row: &Row| (separator(row), row.width(separator(row)));
        let numeric = || rows().filter(|row| row.cells(separator(row)).any(starts_like_a_number));
        let table = numeric().next_back().map(shape);
        let numeric = numeric().find(|row| Some(shape(row)) == table);
        let (Some(first), Some(row)) = (rows().next(), numeric) else {
            return TextError::NoValues { lines };
        };
        let (line, separator) = (row.line, separator(row));
        let (column, index) = match &self.column {
            None if row.width(separator) > 1 && separator != Some(' ') => {
                return TextError::SeveralColumns { line, row: excerpt(&row.text) };
            }
            None => return bad_value(row, &row.text),
            Some(column @ Column::Number(number)) => (column, number.checked_sub(1)),
            Some(column @ Column::Name(name)) => {
                let Some((index, _)) = self.find_name(name, row, separator) else {
                    let first_row = excerpt(&first.text);
                    return TextError::NoSuchName { name: name.clone(), first_row };
                };
                (column, Some(index))
            }
        };
        match index.and_then(|index| row.cells(separator).nth(index)) {
            Some(cell) if !cell.is_empty() => bad_value(row, cell),
            _ => TextError::MissingValue { line, column: column.clone() },
        }
    }
}

fn bad_value(row: &Row, cell: &str) -> TextError {
    if starts_like_a_time(cell) {
        return TextError::BadTime { line: row.line, value: excerpt(cell) };
    }
    TextError::BadValue {
        line: row.line,
        value: excerpt(cell),
        source: ParseDecimalError::Malformed,
    }
}
