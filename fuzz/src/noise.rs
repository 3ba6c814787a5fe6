//! Recordings of noise.

use std::io::{self, Read};

use entropy::Source;
use entropy::read::{BinaryDigits, HexDump, Samples, TextIntervals};

/// Text gives the same values and the same success however its bytes arrive.
pub fn text(input: &[u8]) -> bool {
    let intervals = |step| values(TextIntervals::new(Pipe { input, step }));
    assert_eq!(intervals(1), intervals(usize::MAX));
    let bits = |step| {
        let (mut source, mut count) = (BinaryDigits::new(Pipe { input, step }), 0);
        while let Some(bits) = source.next_chunk().ok()? {
            count += bits.len();
        }
        Some(count)
    };
    assert_eq!(bits(1), bits(usize::MAX));
    let readings = |step| values(TextIntervals::new(Pipe { input, step }).into_readings());
    assert_eq!(readings(1), readings(usize::MAX));
    let bytes = |step| values(Samples::bytes(HexDump::new(Pipe { input, step }), 1, 1).ok()?);
    assert_eq!(bytes(1), bytes(usize::MAX));
    intervals(1).is_some() || bits(1).is_some()
}

/// A WAV file gives the same samples however its bytes arrive.
pub fn wav(input: &[u8]) -> bool {
    let samples = |step| values(Samples::wav(Pipe { input, step }, 1).ok()?);
    assert_eq!(samples(1), samples(usize::MAX));
    samples(1).is_some()
}

fn values<T: Clone>(mut source: impl Source<Chunk = [T]>) -> Option<Vec<T>> {
    let mut values = Vec::new();
    while let Some(chunk) = source.next_chunk().ok()? {
        values.extend_from_slice(chunk);
    }
    Some(values)
}

/// Delivers at most `step` bytes in each read.
struct Pipe<'a> {
    input: &'a [u8],
    step: usize,
}

impl Read for Pipe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.input).take(self.step as u64).read(buffer)
    }
}
