//! Sorting the rotations of a ring of words.

use std::vec::Vec;

use libsais::SuffixArrayConstruction;

/// An entry has its key above the word before its rotation.
const WORD_BITS: u32 = 9;
const DIGIT_BITS: u32 = 11;

#[derive(Default)]
pub(super) struct Sorter {
    entries: Vec<u64>,
    spare: Vec<u64>,
}

impl Sorter {
    /// An entry for each rotation, in their order. `sorted` has the words that occur, in theirs.
    pub(super) fn sort(&mut self, ring: &[u16], sorted: &[usize], counts: &[u32; 257]) -> &[u64] {
        self.make_keys(ring, sorted, counts);
        if !self.sort_by_keys() {
            self.sort_by_suffixes(ring, sorted);
        }
        &self.entries
    }

    /// A rotation's key is its arithmetic code. That keeps the order, and for shuffled words it is
    /// uniform, however unequal their frequencies.
    fn make_keys(&mut self, ring: &[u16], sorted: &[usize], counts: &[u32; 257]) {
        let (mut intervals, mut start) = ([(0, 0); 257], 0);
        for &word in sorted {
            let width = u64::MAX / (ring.len() as u64 + 1) * u64::from(counts[word]);
            intervals[word] = (start, width);
            start += width;
        }
        let prepend = |word: u16, code: u64| {
            let (start, width) = intervals[usize::from(word)];
            start + ((u128::from(width) * u128::from(code)) >> 64) as u64
        };
        self.entries.resize(ring.len(), 0);
        // An entry has the code of what follows its word. The last one needs that of the first word,
        // so the codes go round until they settle, which they do within a few words.
        let (mut code, mut is_first_round) = (0, true);
        'settle: loop {
            for (entry, &word) in self.entries.iter_mut().zip(ring).rev() {
                if std::mem::replace(entry, code) == code && !is_first_round {
                    break 'settle;
                }
                code = prepend(word, code);
            }
            is_first_round = false;
        }
        for (entry, &word) in self.entries.iter_mut().zip(ring) {
            *entry = *entry >> WORD_BITS << WORD_BITS | u64::from(word);
        }
    }

    /// Two radix passes leave few entries out of place. Fails if keys are equal or crowded.
    fn sort_by_keys(&mut self) -> bool {
        self.spare.resize(self.entries.len(), 0);
        let digit =
            |entry: u64, pass| (entry >> (64 - DIGIT_BITS * pass)) as usize % (1 << DIGIT_BITS);
        let mut places = [[0_u32; 1 << DIGIT_BITS]; 2];
        for &entry in &self.entries {
            places[0][digit(entry, 2)] += 1;
            places[1][digit(entry, 1)] += 1;
        }
        for (places, pass) in places.iter_mut().zip([2, 1]) {
            places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
            distribute(
                &self.entries,
                |entry| (digit(entry, pass) as u16, entry),
                places,
                &mut self.spare,
            );
            std::mem::swap(&mut self.entries, &mut self.spare);
        }
        let (mut moves_left, entries) = (4 * self.entries.len(), &mut self.entries[..]);
        for mut at in 1..entries.len() {
            while at > 0 && entries[at - 1] >> WORD_BITS >= entries[at] >> WORD_BITS {
                if moves_left == 0 || (entries[at - 1] ^ entries[at]) >> WORD_BITS == 0 {
                    return false;
                }
                entries.swap(at - 1, at);
                (at, moves_left) = (at - 1, moves_left - 1);
            }
        }
        true
    }

    /// For samples that repeat themselves. The rotations begin the suffixes of the ring written twice.
    fn sort_by_suffixes(&mut self, ring: &[u16], sorted: &[usize]) {
        let mut ranks = [0_u16; 257];
        (0..).zip(sorted).for_each(|(rank, &word)| ranks[word] = rank);
        let twice: Vec<_> = ring.iter().chain(ring).map(|&word| ranks[usize::from(word)]).collect();
        let suffixes =
            SuffixArrayConstruction::for_text(&twice).in_owned_buffer32().single_threaded();
        let starts = suffixes.run().expect("libsais fails only without memory").into_vec();
        let before = |start: i32| ring.get((start.unsigned_abs() as usize).checked_sub(1)?);
        self.entries = starts.into_iter().filter_map(before).map(|&word| word.into()).collect();
    }
}

pub(super) fn word_before(entry: u64) -> usize {
    (entry % (1 << WORD_BITS)) as usize
}

/// A pass of a counting sort. `step` gives an entry's cursor, and the value to put there.
#[inline]
pub(super) fn distribute<T: Copy, const CURSORS: usize>(
    entries: &[u64],
    step: impl Fn(u64) -> (u16, T),
    cursors: &mut [u32; CURSORS],
    out: &mut [T],
) {
    let mut advance = |(cursor, value): (u16, T)| {
        let cursor = &mut cursors[usize::from(cursor) % CURSORS];
        (std::mem::replace(cursor, *cursor + 1) as usize, value)
    };
    // A load may have to wait for the address of each store before it, so several loads go first.
    let (fours, rest) = entries.as_chunks::<4>();
    for four in fours {
        four.map(&step).map(&mut advance).into_iter().for_each(|(at, value)| out[at] = value);
    }
    rest.iter().map(|&entry| advance(step(entry))).for_each(|(at, value)| out[at] = value);
}
