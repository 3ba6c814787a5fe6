//! No memory that an extractor frees still holds its noise. It has an allocator of its own to look.

#![expect(unsafe_code, reason = "an allocator can only be written so")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use entropy::health::Claim;
use entropy::{
    Bits, Blum, Conditioner, Elias, Extractor, IntervalComparison, Peres, Rank, Toeplitz,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// It reads the same in either byte order, and fits in 63 bits.
const MARK: [u8; 8] = *b"\x17noiion\x17";

thread_local! {
    static LEAKS: Cell<usize> = const { Cell::new(0) };
}

struct Inspector;

// SAFETY: the system's allocator does the work. `realloc` is the default one, which frees through here.
unsafe impl GlobalAlloc for Inspector {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is live and was zeroed. Volatile reads keep the compiler from assuming more.
        let byte = |at: usize| unsafe { block.add(at).read_volatile() };
        let has_mark = |start| (start..).zip(MARK).all(|(at, mark)| byte(at) == mark);
        LEAKS.set(LEAKS.get() + usize::from((0..layout.size().saturating_sub(7)).any(has_mark)));
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Inspector = Inspector;

/// The box brings the extractor's own fields to the heap, and the chunks make its buffers grow.
#[track_caller]
fn assert_wipes<E: Extractor>(extractor: E, chunk: &E::Chunk, pushes: usize) {
    let (before, mut out) = (LEAKS.get(), Bits::new());
    let mut extractor = std::hint::black_box(Box::new(extractor));
    (0..pushes).for_each(|_| extractor.push(chunk, &mut out));
    drop((extractor, out));
    assert_eq!(LEAKS.get(), before);
}

/// The arrangement of 64 intervals that has this number.
fn arrangement(mut number: u64) -> Vec<u64> {
    let mut intervals: Vec<u64> = Vec::new();
    for count in 1..=64 {
        let first = number % count;
        for later in &mut intervals {
            *later += u64::from(*later >= first);
        }
        intervals.insert(0, first);
        number /= count;
    }
    intervals
}

#[test]
fn freed_memory_holds_no_noise() {
    drop(std::hint::black_box(MARK.to_vec()));
    assert_eq!(LEAKS.get(), 1);

    let (bits, word) = (Bits::from(MARK.to_vec()), [u64::from_be_bytes(MARK)]);
    let seed: Vec<u8> = ChaCha8Rng::seed_from_u64(1).random_iter().take(200).collect();
    let claim = Claim::new(1, 0.5).unwrap();
    assert_wipes(Peres::new().with_block(1024).unwrap(), &bits, 21);
    assert_wipes(Toeplitz::new(claim, 1024, 64, &seed).unwrap(), &bits, 21);
    assert_wipes(Conditioner::new(claim), &bits, 21);
    assert_wipes(Rank::new(), &word[..], 21);
    assert_wipes(IntervalComparison::new(), &word[..], 21);

    let begun_block: Bits = bits.iter().skip(1).collect();
    assert_wipes(Elias::new(), &begun_block, 1);
    assert_wipes(Blum::new(0).unwrap().with_block(64).unwrap(), &begun_block, 1);
    if cfg!(target_endian = "little") {
        assert_wipes(Rank::new(), &arrangement(word[0])[..], 1);
    }
}
