//! The bits that bzip2 spends on a transformed block: move-to-front, runs of zeros, and up to six
//! Huffman tables, of which each group of 50 symbols takes one.

use std::vec::Vec;

use multiversion::multiversion;

const GROUP: usize = 50;
/// The space and the ten digits.
const CHARACTERS: usize = 11;

/// A figure for each symbol. There are at most 13: two digits for runs, ten ranks and the end.
type PerSymbol<T> = [T; 16];

#[derive(Default)]
pub(super) struct Coder {
    symbols: Vec<u8>,
    groups: Vec<PerSymbol<u8>>,
}

impl Coder {
    pub(super) fn block_bits(&mut self, column: &[u8]) -> usize {
        let used = used_characters(column);
        let alphabet = used.count_ones() as usize + 2;
        self.symbols.resize(column.len() + 32, 0);
        let len = move_to_front(column, used, &mut self.symbols);
        self.symbols[len] = alphabet as u8 - 1;
        self.groups.clear();
        self.groups.extend(self.symbols[..=len].chunks(GROUP).map(count));
        // The magic number, checksum, a flag, the origin, the two levels of the map of the characters,
        // and the numbers of tables and of groups.
        let rows = usize::from(used & 1 != 0) + usize::from(used > 1);
        48 + 32 + 1 + 24 + 16 + 16 * rows + 3 + 15 + huffman_bits(&self.groups, alphabet, len + 1)
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn used_characters(column: &[u8]) -> u32 {
    column.iter().fold(0, |used, &character| used | 1 << (character % 16))
}

/// Writes each character's rank by recency, plus 1. A run of rank 0 becomes its length in bijective
/// base 2, in the symbols 0 and 1. Returns the number of symbols.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn move_to_front(column: &[u8], used: u32, symbols: &mut [u8]) -> usize {
    // The order is a bit for each pair of characters: whether the higher one is the more recent. So a
    // step waits for two instructions of the last, and not for a search.
    let (mut pairs, mut as_higher, mut bit) = ([0_u64; 16], [0_u64; 16], 1);
    let used = || (0..CHARACTERS).filter(|character| used >> character & 1 == 1);
    for high in used() {
        for low in used().take_while(|&low| low < high) {
            (pairs[low], pairs[high]) = (pairs[low] | bit, pairs[high] | bit);
            as_higher[high] |= bit;
            bit <<= 1;
        }
    }
    let mut order = 0;
    let (mut len, mut next) = (0, 0);
    for (start, part) in (0..).step_by(64).zip(column.chunks(64)) {
        if start > 0 && part == &column[start - 1..][..part.len()] {
            continue;
        }
        let mut ranks = [0; 64];
        for (rank, &character) in ranks.iter_mut().zip(part) {
            let character = usize::from(character % 16);
            let (pairs, as_higher) = (pairs[character], as_higher[character]);
            *rank = ((order ^ as_higher) & pairs).count_ones() as u8;
            order = order & !pairs | as_higher;
        }
        // A bit for each rank other than 0. The product gathers the high bit of each byte.
        let mut moves = ranks.as_chunks().0.iter().rfold(0, |moves: u64, &eight| {
            let high_bits =
                (u64::from_le_bytes(eight) + 0x7F7F_7F7F_7F7F_7F7F) & 0x8080_8080_8080_8080;
            moves << 8 | high_bits.wrapping_mul(0x0002_0408_1020_4081) >> 56
        });
        while moves != 0 {
            let at = moves.trailing_zeros() as usize;
            len += write_run(start + at - next, &mut symbols[len..]);
            symbols[len] = ranks[at] + 1;
            (len, next, moves) = (len + 1, start + at + 1, moves & (moves - 1));
        }
    }
    len + write_run(column.len() - next, &mut symbols[len..])
}

/// The digits are the bits of `run + 1` below its highest, the lowest first.
#[inline]
fn write_run(run: usize, symbols: &mut [u8]) -> usize {
    const SHORT: [[u8; 8]; 128] = {
        let (mut short, mut at) = ([[0; 8]; 128], 0);
        while at < 128 * 8 {
            short[at / 8][at % 8] = ((at / 8 + 1) >> (at % 8) & 1) as u8;
            at += 1;
        }
        short
    };
    let digits = (run + 1).ilog2() as usize;
    match SHORT.get(run) {
        Some(short) => symbols[..8].copy_from_slice(short),
        None => (0..digits).for_each(|at| symbols[at] = ((run + 1) >> at & 1) as u8),
    }
    digits
}

fn count(group: &[u8]) -> PerSymbol<u8> {
    const ONES: [[u64; 2]; 16] = {
        let (mut ones, mut symbol) = ([[0; 2]; 16], 0);
        while symbol < 16 {
            ones[symbol][symbol / 8] = 1 << (symbol % 8 * 8);
            symbol += 1;
        }
        ones
    };
    let ones = group.iter().map(|&symbol| ONES[usize::from(symbol % 16)]);
    let [low, high] = ones.fold([0; 2], |sum, one| [sum[0] + one[0], sum[1] + one[1]]);
    (u128::from(high) << 64 | u128::from(low)).to_le_bytes()
}

/// Four rounds give each group its cheapest table, and each table the code that suits its groups.
#[multiversion(targets("x86_64+avx2"))]
fn huffman_bits(groups: &[PerSymbol<u8>], alphabet: usize, symbols: usize) -> usize {
    let add = |sums: &mut PerSymbol<u32>, group: &PerSymbol<u8>| {
        sums.iter_mut().zip(group).for_each(|(sum, &count)| *sum += u32::from(count));
    };
    let mut totals = [0; 16];
    for group in groups {
        add(&mut totals, group);
    }
    let mut tables = first_tables(&totals[..alphabet], symbols);
    let (mut choices, mut counts) = (std::vec![0_u8; groups.len()], [[0; 16]; 8]);
    for _ in 0..4 {
        // By symbol and then by table, times 8, so that the least sum has its table in the low bits.
        let costs: [[u16; 8]; 13] = std::array::from_fn(|symbol| {
            std::array::from_fn(|table| tables.get(table).map_or(16, |it| it[symbol]) * 8)
        });
        counts = [[0; 16]; 8];
        for (group, choice) in groups.iter().zip(&mut choices) {
            let mut sums: [u16; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
            for (costs, &count) in costs.iter().zip(group) {
                sums = std::array::from_fn(|it| {
                    sums[it].wrapping_add(costs[it].wrapping_mul(count.into()))
                });
            }
            *choice = sums.into_iter().fold(u16::MAX, u16::min) as u8 % 8;
            add(&mut counts[usize::from(*choice)], group);
        }
        tables
            .iter_mut()
            .zip(&counts)
            .for_each(|(table, it)| *table = code_lengths(&it[..alphabet]));
    }

    let mut bits = 0;
    for (table, counts) in tables.iter().zip(&counts) {
        let steps = table[..alphabet].array_windows().map(|&[a, b]| usize::from(a.abs_diff(b)));
        bits += 5 + alphabet + 2 * steps.sum::<usize>();
        bits += table
            .iter()
            .zip(counts)
            .map(|(&len, &count)| usize::from(len) * count as usize)
            .sum::<usize>();
    }
    // A choice is its rank by recency, in unary.
    let mut ranks = [0, 1, 2, 3, 4, 5, 6, 7_u8];
    for choice in choices {
        let rank = ranks[usize::from(choice)];
        ranks = ranks.map(|it| if it == rank { 0 } else { it + u8::from(it < rank) });
        bits += usize::from(rank) + 1;
    }
    bits
}

/// Each table starts out free for a range of symbols with an equal share of the block.
fn first_tables(totals: &[u32], symbols: usize) -> Vec<PerSymbol<u16>> {
    let count = 2 + [200, 600, 1200, 2400].iter().filter(|&&least| symbols >= least).count();
    let (mut tables, mut start, mut left) = (std::vec![[15; 16]; count], 0, symbols as u32);
    for (index, table) in tables.iter_mut().enumerate().rev() {
        let (mut end, mut taken) = (start, 0);
        while taken < left / (index as u32 + 1) && end < totals.len() {
            (taken, end) = (taken + totals[end], end + 1);
        }
        // Every second table rounds its share down.
        if end > start + 1 && index > 0 && (count - index) % 2 == 0 {
            (taken, end) = (taken - totals[end - 1], end - 1);
        }
        table[start..end].fill(0);
        (start, left) = (end, left - taken);
    }
    tables
}

/// Huffman's code, with an unused symbol counted once. Ties fall as in bzip2: to the lower tree, and
/// then as its binary heap has it.
fn code_lengths(counts: &[u32]) -> PerSymbol<u16> {
    let (mut heap, mut lengths) = (Heap(Vec::new()), [0; 16]);
    for (symbol, &count) in counts.iter().enumerate() {
        heap.push(Tree { weight: (count.max(1), 0), symbols: 1 << symbol });
    }
    while heap.0.len() > 1 {
        let (a, b) = (heap.pop(), heap.pop());
        let symbols = a.symbols | b.symbols;
        (0..).zip(&mut lengths).for_each(|(symbol, len)| *len += symbols >> symbol & 1);
        let weight = (a.weight.0 + b.weight.0, a.weight.1.max(b.weight.1) + 1);
        heap.push(Tree { weight, symbols });
    }
    lengths
}

#[derive(Clone, Copy)]
struct Tree {
    /// The count and the height.
    weight: (u32, u8),
    symbols: u16,
}

struct Heap(Vec<Tree>);

impl Heap {
    fn push(&mut self, tree: Tree) {
        let mut at = self.0.len();
        self.0.push(tree);
        while at > 0 && tree.weight < self.0[(at - 1) / 2].weight {
            self.0.swap(at, (at - 1) / 2);
            at = (at - 1) / 2;
        }
    }

    fn pop(&mut self) -> Tree {
        let (top, trees, mut at) = (self.0.swap_remove(0), &mut self.0, 0);
        while let Some(child) = (2 * at + 1..trees.len()).take(2).min_by_key(|&it| trees[it].weight)
            && trees[at].weight >= trees[child].weight
        {
            trees.swap(at, child);
            at = child;
        }
        top
    }
}
