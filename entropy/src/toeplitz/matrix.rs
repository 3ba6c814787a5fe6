//! A Toeplitz matrix times a vector of bits, as the middle of a product of polynomials over GF(2).
//!
//! In big-endian words, with the input's words reversed, row r of 128 bits is the sum over c of the
//! carry-less product `input[c] × seed[r + c]`. An output word is the low half of one row and the high
//! half of the next. Karatsuba's method does a square of that with three products of half the size.

use alloc::vec::Vec;

use super::portable;
use crate::Bits;
use crate::wiped::Wiped;

/// Up to this many words, the plain product is faster.
const PLAIN_WORDS: usize = 48;

/// The low half of a row, and the high one.
pub(super) type Row = [u64; 2];

pub(super) struct Matrix {
    pub(super) input_bits: u64,
    pub(super) output_bits: u64,
    kernel: Kernel,
    seed: Vec<u64>,
    input: Wiped<u64>,
    rows: Wiped<Row>,
    scratch: Wiped<u64>,
}

#[derive(Clone, Copy)]
enum Kernel {
    Portable,
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    Clmul(super::clmul::Clmul),
}

impl Matrix {
    pub(super) fn new(seed: &Bits, input_bits: u64, output_bits: u64) -> Self {
        // The diagonals from the top right corner on, after as many zeros as end the input's last word.
        let mut diagonals = Bits::new();
        diagonals.push_word(0, (input_bits.wrapping_neg() % 64) as u32);
        diagonals.extend_from(seed, output_bits..seed.len());
        diagonals.extend_from(seed, 0..output_bits);
        let (columns, rows) =
            (input_bits.div_ceil(64) as usize, output_bits.div_ceil(64) as usize + 1);
        let seed =
            (0..(columns + rows - 1) as u64).map(|word| diagonals.word_at(64 * word)).collect();

        #[cfg(all(target_arch = "x86_64", not(miri)))]
        let kernel = super::clmul::Clmul::detect().map_or(Kernel::Portable, Kernel::Clmul);
        #[cfg(not(all(target_arch = "x86_64", not(miri))))]
        let kernel = Kernel::Portable;
        let zeros = |len| Wiped(alloc::vec![0; len]);
        // A square of 2h takes 5h words, and its halves as many again together.
        let (input, scratch) = (zeros(columns), zeros(5 * rows.min(columns)));
        let rows = Wiped(alloc::vec![[0; 2]; rows]);
        Self { input_bits, output_bits, kernel, seed, input, rows, scratch }
    }

    pub(super) fn use_portable_kernel(&mut self) {
        self.kernel = Kernel::Portable;
    }

    /// Returns a hash of `block` that is no part of the product.
    #[inline]
    pub(super) fn multiply(&mut self, block: &Bits) -> u64 {
        let words = block.bytes().as_chunks().0;
        let last = self.input.len() - 1;
        self.input[0] = block.word_at(64 * last as u64);
        self.input
            .iter_mut()
            .rev()
            .zip(words)
            .for_each(|(word, &bytes)| *word = u64::from_be_bytes(bytes));
        self.rows.fill([0; 2]);
        add_product(self.kernel, &self.seed, &self.input, &mut self.rows, &mut self.scratch);
        self.rows[0][1]
    }

    #[inline]
    pub(super) fn append_product(&self, out: &mut Bits) {
        let mut words = self.rows.array_windows().map(|[row, next]| row[0] ^ next[1]);
        let last_len = self.output_bits as u32 % 64;
        let last = if last_len > 0 { words.next_back() } else { None };
        out.push_words(words);
        if let Some(last) = last {
            out.push_word(last >> (64 - last_len), last_len);
        }
    }
}

/// Adds the sum over c of `input[c] × seed[r + c]` to each `rows[r]`.
fn add_product(kernel: Kernel, seed: &[u64], input: &[u64], rows: &mut [Row], scratch: &mut [u64]) {
    let side = rows.len().min(input.len()) & !1;
    if side <= PLAIN_WORDS {
        return match kernel {
            Kernel::Portable => portable::add_product(seed, input, rows),
            #[cfg(all(target_arch = "x86_64", not(miri)))]
            Kernel::Clmul(clmul) => clmul.add_product(seed, input, rows),
        };
    }
    // Even squares along the longer side, and then what is left of each side.
    let (mut top, mut left) = (0, 0);
    while top + side <= rows.len() && left + side <= input.len() {
        add_square(
            kernel,
            &seed[top + left..],
            &input[left..][..side],
            &mut rows[top..][..side],
            scratch,
        );
        *(if rows.len() > input.len() { &mut top } else { &mut left }) += side;
    }
    let (height, width) = (top.max(side), left.max(side));
    let (upper, lower) = rows.split_at_mut(height);
    add_product(kernel, &seed[width..], &input[width..], upper, scratch);
    add_product(kernel, &seed[height..], input, lower, scratch);
}

/// With the quarters A B / B C and the input's halves x and y, the upper rows get
/// B(x + y) + (A + B)x, and the lower ones B(x + y) + (C + B)y.
fn add_square(kernel: Kernel, seed: &[u64], input: &[u64], rows: &mut [Row], scratch: &mut [u64]) {
    let half = input.len() / 2;
    let ((x, y), (upper, lower)) = (input.split_at(half), rows.split_at_mut(half));
    let (both, scratch) = scratch.split_at_mut(half);
    let (shared, scratch) = scratch.split_at_mut(2 * half);
    let (quarter, scratch) = scratch.split_at_mut(2 * half - 1);
    let add = |sum: &mut [u64], a: &[u64], b: &[u64]| {
        sum.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum = a ^ b);
    };
    add(both, x, y);
    shared.fill(0);
    add_product(kernel, &seed[half..], both, shared.as_chunks_mut().0, scratch);
    for (rows, input, start) in [(upper, x, 0), (lower, y, 2 * half)] {
        rows.as_flattened_mut().iter_mut().zip(&*shared).for_each(|(row, shared)| *row ^= shared);
        add(quarter, &seed[start..], &seed[half..]);
        add_product(kernel, quarter, input, rows, scratch);
    }
}
