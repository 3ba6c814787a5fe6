//! The length that bzip2 gives to samples written as decimal numbers with spaces between them, at its
//! block size of 500 kB.
//!
//! The compression test needs it for each shuffle, and the compressor itself would take most of
//! the track's time. This finds the same length, from the words of the text and with no output.

mod coding;
mod rotations;

use std::collections::BTreeMap;
use std::string::ToString;
use std::vec::Vec;

use self::rotations::{Sorter, distribute, word_before};

/// A block ends at the first change of character after this many. No character comes four times in a
/// row here, so bzip2's first run-length stage changes nothing.
const BLOCK: usize = 499_981;
/// The magic numbers at both ends, and the checksum.
const STREAM_BITS: usize = 32 + 48 + 32;
/// The word that a block's two ends make, where it is read as a ring.
const SEAM: u16 = 256;
/// More than the words have different ends.
const CURSORS: usize = 512;

#[derive(Default)]
pub(super) struct Bzip2 {
    text: Vec<u8>,
    /// The block as a ring of words: values of samples, and the [`SEAM`].
    ring: Vec<u16>,
    sorter: Sorter,
    last_column: Vec<u8>,
    coder: coding::Coder,
}

impl Bzip2 {
    pub(super) fn compressed_len(&mut self, mut samples: &[u8]) -> usize {
        let mut words: Vec<_> =
            (0..=SEAM).map(|value| (value.to_string() + " ").into_bytes()).collect();
        let mut text = std::mem::take(&mut self.text);
        let len = write(samples, &words, &mut text);
        let (mut rest, mut bits) = (&text[..len - 1], STREAM_BITS);
        while !rest.is_empty() {
            // The very last character joins the block before it.
            let ends = (BLOCK..rest.len() - 1).find(|&end| rest[end] != rest[end - 1]);
            let (block, after) = rest.split_at(ends.unwrap_or(rest.len()));
            let is_space = |&byte: &u8| byte == b' ';
            let count = |part: &[u8]| part.iter().map(|byte| u8::from(is_space(byte))).sum::<u8>();
            let spaces = block.chunks(224).map(count).map(usize::from).sum::<usize>();
            if let Some((first, last)) =
                block.iter().position(is_space).zip(block.iter().rposition(is_space))
            {
                words[usize::from(SEAM)] = [&block[last + 1..], &block[..=first]].concat();
                let seam = (0..SEAM).find(|&it| words[usize::from(it)] == words[usize::from(SEAM)]);
                self.ring.clear();
                self.ring.extend(samples[1..spaces].iter().map(|&sample| u16::from(sample)));
                self.ring.push(seam.unwrap_or(SEAM));
                self.transform(&words);
            } else {
                // The end of the last number, alone in its block.
                let mut order: Vec<_> = (0..block.len()).collect();
                order.sort_by_key(|&last| [&block[last + 1..], &block[..=last]].concat());
                self.last_column = order.iter().map(|&last| number(block[last])).collect();
            }
            bits += self.coder.block_bits(&self.last_column);
            (rest, samples) = (after, &samples[spaces..]);
        }
        self.text = text;
        bits.div_ceil(8)
    }

    /// The Burrows-Wheeler transform. A rotation is the end of a word, and then a rotation of whole
    /// words. No such end begins another, so the ends sort first, and the whole words break their ties.
    fn transform(&mut self, words: &[Vec<u8>]) {
        let mut counts = [0; SEAM as usize + 1];
        self.ring.iter().for_each(|&word| counts[usize::from(word)] += 1);
        let mut present: Vec<_> = (0..words.len()).filter(|&word| counts[word] > 0).collect();
        present.sort_by_key(|&word| &words[word]);

        let ends_of =
            |word: usize| (0..words[word].len()).map(move |at| (&words[word][at..], word, at));
        let mut ends: Vec<_> = present.iter().copied().flat_map(ends_of).collect();
        ends.sort_unstable();
        // By the length of an end, and its word: the cursor that places it, and the character before it.
        let (mut passes, mut cursors) = (BTreeMap::new(), [0_u32; CURSORS]);
        let before =
            |&(_, word, at): &(_, usize, usize)| number(*words[word][..at].last().unwrap_or(&b' '));
        self.last_column.clear();
        for (cursor, same) in ends.chunk_by(|a, b| a.0 == b.0).enumerate() {
            let start = self.last_column.len();
            let len = same.iter().map(|&(_, word, _)| counts[word] as usize).sum::<usize>();
            self.last_column.resize(start + len, before(&same[0]));
            if same.iter().any(|end| before(end) != before(&same[0])) {
                cursors[cursor] = start as u32;
                let steps = passes.entry(same[0].0.len()).or_insert([(CURSORS as u16 - 1, 0); 512]);
                for end in same {
                    steps[end.1] = (cursor as u16, before(end));
                }
            }
        }
        // The last cursor takes the words that a pass leaves out, past the end.
        let len = self.last_column.len();
        self.last_column.resize(len + self.ring.len(), 0);
        let column = &mut self.last_column[..];
        let order = self.sorter.sort(&self.ring, &present, &counts);
        for (end_len, steps) in passes {
            let step = |entry| steps[word_before(entry)];
            if end_len == 1 {
                // Every word ends in a space, which sorts first.
                column.iter_mut().zip(order).for_each(|(place, &entry)| *place = step(entry).1);
            } else {
                cursors[CURSORS - 1] = len as u32;
                distribute(order, step, &mut cursors, column);
            }
        }
        self.last_column.truncate(len);
    }
}

/// The characters, numbered in their order.
fn number(character: u8) -> u8 {
    character.saturating_sub(b'0' - 1)
}

/// Returns the length of the text, with a space after each sample.
fn write(samples: &[u8], words: &[Vec<u8>], text: &mut Vec<u8>) -> usize {
    let padded = |word: &[u8]| std::array::from_fn(|at| *word.get(at).unwrap_or(&0));
    let table: [([u8; 4], usize); 256] =
        std::array::from_fn(|it| (padded(&words[it]), words[it].len()));
    text.resize(4 * samples.len(), 0);
    let text = &mut text[..];
    samples.iter().fold(0, |at, &sample| {
        let (word, len) = table[usize::from(sample)];
        text[at..at + 4].copy_from_slice(&word);
        at + len
    })
}

#[cfg(test)]
mod tests {
    use ::bzip2::{Action, Compress, Compression};
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[track_caller]
    fn check(bzip2: &mut Bzip2, samples: &[u8]) {
        let text = samples.iter().map(u8::to_string).collect::<Vec<_>>().join(" ");
        let mut compressed = Vec::with_capacity(text.len() + 600);
        // In one call, as NIST's tool does it.
        let mut compressor = Compress::new(Compression::new(5), 0);
        compressor.compress_vec(text.as_bytes(), &mut compressed, Action::Finish).unwrap();
        assert_eq!(bzip2.compressed_len(samples), compressed.len(), "{}", &text[text.len() - 3..]);
    }

    #[test]
    fn the_length_is_that_of_the_compressor() {
        let (mut rng, bzip2) = (ChaCha8Rng::seed_from_u64(5), &mut Bzip2::default());
        for _ in 0..600 {
            let (most, values) = (4 << rng.random_range(0..11), 1 << rng.random_range(0..9));
            let len = rng.random_range(2..most);
            let values: Vec<u8> = (0..values).map(|_| rng.random()).collect();
            let (period, is_skewed) = (rng.random_range(1..=3 * len), rng.random());
            let mut draw = |_| {
                let most =
                    if is_skewed { rng.random_range(0..values.len()) } else { values.len() - 1 };
                values[rng.random_range(0..=most)]
            };
            let pattern: Vec<_> = (0..period).map(&mut draw).collect();
            check(bzip2, &pattern.into_iter().cycle().take(len).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_block_can_end_anywhere_in_a_number() {
        let (mut rng, bzip2) = (ChaCha8Rng::seed_from_u64(6), &mut Bzip2::default());
        let mut samples: Vec<u8> =
            (0..BLOCK / 4 - 1).map(|_| rng.random_range(100..=255)).collect();
        let endings: [&[u8]; _] = [
            &[1, 111, 7, 8],
            &[12, 211, 9],
            &[123, 222],
            &[123, 45],
            &[123, 245],
            &[12, 123],
            &[12, 3, 4],
            &[1, 2, 3, 40],
            &[123, 111, 5, 6],
        ];
        for ending in endings {
            samples.splice(BLOCK / 4 - 1.., ending.iter().copied());
            check(bzip2, &samples);
        }
        check(bzip2, &(0..600_000).map(|_| rng.random_bool(0.02).into()).collect::<Vec<_>>());
    }
}
