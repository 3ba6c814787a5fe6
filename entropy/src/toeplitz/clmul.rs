//! The x86-64 kernels: PCLMULQDQ, and its form for two products at once.

#![expect(unsafe_code, reason = "calls functions compiled for features found at run time")]

use core::arch::x86_64::{
    __m128i, _mm_clmulepi64_si128, _mm_cvtsi64_si128, _mm_cvtsi128_si64, _mm_setzero_si128,
    _mm_unpackhi_epi64, _mm_xor_si128, _mm256_castsi256_si128, _mm256_clmulepi64_epi128,
    _mm256_extracti128_si256, _mm256_set_epi64x, _mm256_setzero_si256, _mm256_xor_si256,
};

use super::matrix::Row;

cpufeatures::new!(narrow_support, "pclmulqdq");
cpufeatures::new!(wide_support, "pclmulqdq", "avx2", "vpclmulqdq");

/// Proof that this CPU has PCLMULQDQ, and if it is wide, AVX2 and VPCLMULQDQ.
#[derive(Clone, Copy)]
pub(super) struct Clmul {
    is_wide: bool,
}

impl Clmul {
    pub(super) fn detect() -> Option<Self> {
        narrow_support::get().then(|| Self { is_wide: wide_support::get() })
    }

    #[inline]
    pub(super) fn add_product(self, seed: &[u64], input: &[u64], rows: &mut [Row]) {
        // SAFETY: only `detect` makes a `Clmul`, after the CPU and the system reported the features
        // of the function that is called.
        unsafe { if self.is_wide { wide(seed, input, rows) } else { narrow(seed, input, rows) } }
    }
}

#[target_feature(enable = "pclmulqdq")]
fn narrow(seed: &[u64], input: &[u64], rows: &mut [Row]) {
    for (start, row) in rows.iter_mut().enumerate() {
        let mut sum = _mm_setzero_si128();
        for (a, b) in input.iter().zip(&seed[start..]) {
            let (a, b) = (_mm_cvtsi64_si128(a.cast_signed()), _mm_cvtsi64_si128(b.cast_signed()));
            sum = _mm_xor_si128(sum, _mm_clmulepi64_si128::<0>(a, b));
        }
        add(row, sum);
    }
}

#[target_feature(enable = "pclmulqdq,avx2,vpclmulqdq")]
fn wide(seed: &[u64], input: &[u64], rows: &mut [Row]) {
    let load = |words: &[u64; 4]| {
        let [a, b, c, d] = words.map(u64::cast_signed);
        _mm256_set_epi64x(d, c, b, a)
    };
    let (fours, rest) = input.as_chunks();
    for (start, row) in rows.iter_mut().enumerate() {
        let mut sum = _mm256_setzero_si256();
        for (a, b) in fours.iter().zip(seed[start..].as_chunks().0) {
            let (a, b) = (load(a), load(b));
            let (even, odd) =
                (_mm256_clmulepi64_epi128::<0>(a, b), _mm256_clmulepi64_epi128::<0x11>(a, b));
            sum = _mm256_xor_si256(sum, _mm256_xor_si256(even, odd));
        }
        add(row, _mm_xor_si128(_mm256_castsi256_si128(sum), _mm256_extracti128_si256::<1>(sum)));
    }
    if !rest.is_empty() {
        narrow(&seed[4 * fours.len()..], rest, rows);
    }
}

#[inline]
#[target_feature(enable = "sse2")]
fn add(row: &mut Row, sum: __m128i) {
    row[0] ^= _mm_cvtsi128_si64(sum).cast_unsigned();
    row[1] ^= _mm_cvtsi128_si64(_mm_unpackhi_epi64(sum, sum)).cast_unsigned();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The other tests take the widest kernel.
    #[test]
    fn the_narrow_kernel_agrees_with_the_portable_one() {
        if Clmul::detect().is_none() {
            return;
        }
        let words: [u64; 20] =
            core::array::from_fn(|it| 0x9E37_79B9_7F4A_7C15_u64.wrapping_pow(it as u32 + 1));
        let [mut ours, mut expected] = [[[1, 2]; 5]; 2];
        Clmul { is_wide: false }.add_product(&words[7..], &words[..7], &mut ours);
        super::super::portable::add_product(&words[7..], &words[..7], &mut expected);
        assert_eq!(ours, expected);
    }
}
