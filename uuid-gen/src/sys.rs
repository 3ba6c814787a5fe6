//! The crate's `unsafe` code: the choice of SIMD instructions at run time.

#![allow(unsafe_code)]

/// Runs `job`. What is inlined into it is compiled for the processor's best SIMD instructions.
#[inline]
pub(crate) fn with_best_simd(job: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::is_x86_feature_detected as has;

        #[target_feature(enable = "avx512f")]
        fn with_avx512(job: impl FnOnce()) {
            job();
        }
        #[target_feature(enable = "avx2")]
        fn with_avx2(job: impl FnOnce()) {
            job();
        }
        // Processors from before VBMI2 slow the whole core down for AVX-512.
        if has!("avx512f") && has!("avx512vbmi2") {
            // SAFETY: the processor has the feature, and the function is otherwise safe.
            return unsafe { with_avx512(job) };
        } else if has!("avx2") {
            // SAFETY: as above.
            return unsafe { with_avx2(job) };
        }
    }
    job();
}
