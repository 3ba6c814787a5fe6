//! Shows what a reader of text has skipped or rounded, since a malformed first value can pass for a title.

use std::io::Read;

use entropy::Source;
use entropy::read::{BinaryDigits, Decimal, HeaderLine, TextIntervals, TextReadings};

use super::files::Input;

const MOST_SHOWN: usize = 5;

pub(super) trait TextSource: Source {
    fn skipped(&self) -> Vec<HeaderLine>;

    fn resolution(&self) -> Option<Decimal> {
        None
    }
}

impl<R: Read> TextSource for BinaryDigits<R> {
    fn skipped(&self) -> Vec<HeaderLine> {
        self.header()
    }
}

impl<R: Read> TextSource for TextReadings<R> {
    fn skipped(&self) -> Vec<HeaderLine> {
        self.header()
    }
}

impl<R: Read> TextSource for TextIntervals<R> {
    fn skipped(&self) -> Vec<HeaderLine> {
        self.header()
    }

    fn resolution(&self) -> Option<Decimal> {
        self.found_resolution()
    }
}

/// A source that prints its skipped header after the first chunk, since the run may fail or never end.
pub(super) struct ShowHeader<'a, S: TextSource> {
    source: Box<S>,
    input: &'a Input,
    chunks: u64,
    has_shown_resolution: bool,
}

impl<'a, S: TextSource> ShowHeader<'a, S> {
    pub(super) fn new(source: S, input: &'a Input) -> Self {
        Self { source: Box::new(source), input, chunks: 0, has_shown_resolution: false }
    }

    fn show_once(&mut self) {
        if self.chunks == 1 {
            self.chunks += 1;
            show_header(&self.source.skipped(), self.input);
        }
        if !self.has_shown_resolution
            && let Some(resolution) = self.source.resolution()
        {
            self.has_shown_resolution = true;
            self.input.note(format_args!(
                "rounding floating-point values to their resolution, {resolution}"
            ));
        }
    }
}

pub(super) fn show_header(header: &[HeaderLine], input: &Input) {
    let (hidden, shown) = header.split_at(header.len().saturating_sub(MOST_SHOWN));
    if let Some(last) = hidden.last() {
        input.note(format_args!("skipped as a header: all up to line {}", last.line));
    }
    for HeaderLine { line, text, .. } in shown {
        input.note(format_args!("skipped as a header: line {line}, {text:?}"));
    }
}

impl<S: TextSource> Source for ShowHeader<'_, S> {
    type Chunk = S::Chunk;
    type Error = S::Error;

    fn next_chunk(&mut self) -> Result<Option<&S::Chunk>, S::Error> {
        self.show_once();
        self.source.next_chunk().inspect(|_| self.chunks += 1)
    }
}

impl<S: TextSource> Drop for ShowHeader<'_, S> {
    fn drop(&mut self) {
        self.show_once();
    }
}
