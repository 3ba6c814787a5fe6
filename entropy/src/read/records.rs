//! Whole records of a fixed size, however the reader cuts them.

use std::io::{ErrorKind, Read};
use std::vec::Vec;
use std::{fmt, vec};

use super::ReadError;

const BUFFER: usize = 64 * 1024;

pub(super) struct Records<R> {
    reader: R,
    size: usize,
    buffer: Vec<u8>,
    /// `buffer[start..end]` has been read and not consumed.
    start: usize,
    end: usize,
    consumed: u64,
}

impl<R: Read> Records<R> {
    pub(super) fn new(reader: R, size: usize) -> Self {
        Self { reader, size, buffer: vec![0; BUFFER.max(size)], start: 0, end: 0, consumed: 0 }
    }

    /// Reads until there is a whole record, or the input ends.
    pub(super) fn fill(&mut self) -> Result<(), ReadError> {
        self.fill_with(1)
    }

    /// Reads until there are `records`, or as many as fit, or the input ends.
    pub(super) fn fill_with(&mut self, records: usize) -> Result<(), ReadError> {
        while self.end - self.start < self.buffer.len().min(records * self.size) {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= std::mem::take(&mut self.start);
            match self.reader.read(&mut self.buffer[self.end..]) {
                Ok(0) if self.end == 0 || self.end >= self.size => break,
                Ok(0) => return Err(ReadError::PartialRecord { extra: self.end, size: self.size }),
                Ok(len) => self.end += len,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// The whole records in the buffer. After `fill`, it is empty only at the end.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end - (self.end - self.start) % self.size]
    }

    pub(super) fn consume(&mut self, records: usize) {
        self.start += records * self.size;
        self.consumed += records as u64;
    }

    /// The position of the first buffered record, counted from 1.
    pub(super) fn position(&self) -> u64 {
        self.consumed + 1
    }

    pub(super) fn reader(&self) -> &R {
        &self.reader
    }
}

impl<R> fmt::Debug for Records<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("consumed", &self.consumed).finish_non_exhaustive()
    }
}
