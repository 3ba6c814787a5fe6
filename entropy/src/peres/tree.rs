//! Peres' recursion on one block, two words at a time and with no allocation for a step.
//!
//! The strings below the block are in one arena, which is used as a stack.

use crate::Bits;
use crate::pairs::{Job, Packer, Split};
use crate::wiped::Wiped;

pub(super) const MAX_DEPTH: u32 = 32;

/// Appends to `out` what the first `len` bits of `block` give.
pub(super) struct Walk<'a> {
    pub(super) block: &'a [u8],
    pub(super) len: usize,
    pub(super) depth: u32,
    pub(super) arena: &'a mut Wiped<u8>,
    pub(super) out: &'a mut Bits,
}

/// A string that is still to be split.
#[derive(Clone, Copy, Default)]
struct Node {
    /// Its first byte in the arena.
    at: usize,
    len: usize,
    depth: u32,
    /// Where the free space starts when its turn comes.
    free: usize,
}

impl Job for Walk<'_> {
    #[expect(clippy::inline_always, reason = "`Job` needs it")]
    #[inline(always)]
    fn run(self, split: impl Fn([u8; 8]) -> Split) {
        let Self { block, len, depth, arena, out } = self;
        // A string's two children are each at most half as long. A level also has padding for its packer.
        let room = 2 * padded(len) + 96 * depth as usize;
        if arena.len() < room {
            arena.resize(room, 0);
        }
        let (mut output, start) = (Packer::resume(out.tail), out.bytes.len());
        out.bytes.resize(start + padded(len) + Packer::SLACK, 0);
        let written = &mut out.bytes[start..];

        let mut waiting = [Node::default(); MAX_DEPTH as usize + 1];
        waiting[0] = Node { at: 0, len, depth, free: 0 };
        let mut height = usize::from(len >= 2);
        while height > 0 {
            height -= 1;
            let node = waiting[height];
            let (used, above) = arena.split_at_mut(node.free);
            let string = if node.depth == depth { block } else { &used[node.at..] };
            if node.len <= 64 {
                let (bits, count) = walk_word(
                    (first_bits(string, node.len) >> 64) as u64,
                    node.len as u32,
                    node.depth,
                    &split,
                );
                output.append_long(bits, count, written);
                continue;
            }
            let (pairs, written_before) = (node.len / 2, output.len());
            let (differences, above) = above.split_at_mut(padded(pairs));
            let mut equal = Packer::default();
            let (whole, differences) = (pairs / 64, differences.as_chunks_mut().0);
            // Past the end are zeros, which make no unequal pair.
            let end = [first_bits(&string[16 * whole..], pairs % 64 * 2).to_be_bytes()];
            let (body, rest) = differences.split_at_mut(whole);
            for (string, differences) in [(string.as_chunks::<16>().0, body), (&end[..], rest)] {
                for (words, differences) in string.iter().zip(differences) {
                    let (a, b) = (split(words.as_chunks().0[0]), split(words.as_chunks().0[1]));
                    let count = a.unequal_count + b.unequal_count;
                    let unequal_bits = a.unequal << b.unequal_count | b.unequal;
                    let equal_bits = a.equal << (32 - b.unequal_count) | b.equal;
                    *differences =
                        (u64::from(a.differences) << 32 | u64::from(b.differences)).to_be_bytes();
                    output.append_long(unequal_bits, count, written);
                    equal.append_long(equal_bits, 64 - count, above);
                }
            }

            let (equal_at, equal_pairs) =
                (node.free + padded(pairs), pairs - (output.len() - written_before));
            let (depth, free) = (node.depth - 1, equal_at + padded(equal_pairs));
            // On a stack, so the differences are split before the equal pairs.
            for (at, len) in [(equal_at, equal_pairs), (node.free, pairs)] {
                waiting[height] = Node { at, len, depth, free };
                height += usize::from(depth > 0 && len >= 2);
            }
        }
        out.bytes.truncate(start + output.take_bytes());
        out.tail = output.tail();
    }
}

/// The first `len` bits of `string`, up to 127, at the top of a number.
#[inline]
fn first_bits(string: &[u8], len: usize) -> u128 {
    let bytes = string.first_chunk().copied();
    let bytes = bytes.unwrap_or_else(|| core::array::from_fn(|at| *string.get(at).unwrap_or(&0)));
    u128::from_be_bytes(bytes) & !(u128::MAX >> len)
}

/// The recursion on the first `len` bits of `word`, which needs no arena. Most strings are this short.
/// Returns the bits that it gives, and their number.
#[expect(clippy::inline_always, reason = "`Job` needs it")]
#[inline(always)]
fn walk_word(
    mut word: u64,
    mut len: u32,
    mut depth: u32,
    split: impl Fn([u8; 8]) -> Split,
) -> (u64, u32) {
    let (mut bits, mut count, mut waiting, mut height) = (0, 0, [(0, 0, 0); 8], 0);
    loop {
        // The differences come next, so only the equal pairs wait.
        while depth > 0 && len >= 2 {
            let split = split((word & !(u64::MAX >> 1 >> ((len & !1) - 1))).to_be_bytes());
            (bits, count) =
                (bits << split.unequal_count | split.unequal, count + split.unequal_count);
            (word, len, depth) = (u64::from(split.differences) << 32, len / 2, depth - 1);
            let equal_pairs = len - split.unequal_count;
            waiting[height % 8] = (split.equal << 32 << split.unequal_count, equal_pairs, depth);
            height += usize::from(depth > 0 && equal_pairs >= 2);
        }
        if height == 0 {
            return (bits, count);
        }
        height -= 1;
        (word, len, depth) = waiting[height % 8];
    }
}

/// The bytes in the pairs of words that hold `len` bits.
fn padded(len: usize) -> usize {
    len.div_ceil(128) * 16
}
