//! Von Neumann's and Peres' extractors against the textbook loop.

use std::hint::black_box;
use std::time::Instant;

use entropy::{Bits, Extractor, Peres, VonNeumann};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::case::{Case, Failure};

const MIB: usize = 64;

pub(crate) fn cases() -> Result<Vec<Case>, Failure> {
    let mut noise = vec![0; MIB << 20];
    ChaCha8Rng::seed_from_u64(1951).fill_bytes(&mut noise);
    let mut expected = Vec::new();
    bitwise(&noise, &mut expected);

    let (noise, expected) = (Bits::from(noise), &expected[..]);
    let mut expected_of_peres = Bits::new();
    for block in noise.bytes().chunks(1 << 20) {
        let block: Vec<_> = Bits::from(block.to_vec()).iter().collect();
        plain_peres(&block, 16, &mut expected_of_peres);
    }

    // Each side reuses its output buffer, so neither is timed on page faults.
    let case = |name, extract: &dyn Fn(&Bits, &mut Bits), our_answer: &[u8]| {
        let (mut our_out, mut their_out) = (Bits::new(), Vec::new());
        let ours = || {
            our_out.clear();
            let rate = rate_of(|| extract(black_box(&noise), &mut our_out));
            check("our output", our_out.bytes(), our_answer).map(|()| rate)
        };
        let theirs = || {
            their_out.clear();
            let rate = rate_of(|| bitwise(black_box(noise.bytes()), &mut their_out));
            check("the peer's output", &their_out, expected).map(|()| rate)
        };
        Case::measure(name, "MiB/s", ours, theirs)
    };
    let by_peres = expected_of_peres.bytes();
    Ok(vec![
        case("entropy/von-neumann-vs-bitwise", &by(VonNeumann::new), expected)?,
        case("entropy/von-neumann-portable-vs-bitwise", &by(VonNeumann::portable), expected)?,
        case("entropy/peres-vs-bitwise", &by(Peres::new), by_peres)?,
        case("entropy/peres-portable-vs-bitwise", &by(Peres::portable), by_peres)?,
    ])
}

fn by<E: Extractor<Chunk = Bits>>(new: fn() -> E) -> impl Fn(&Bits, &mut Bits) {
    move |noise, out| new().push(noise, out)
}

fn check(side: &str, bytes: &[u8], expected: &[u8]) -> Result<(), Failure> {
    let differs = || Failure::WrongAnswer(format!("{side} differs from that of the plain rules"));
    (bytes == expected).then_some(()).ok_or_else(differs)
}

/// Not timed: it gives the answer that ours must match.
fn plain_peres(bits: &[bool], depth: u32, out: &mut Bits) {
    let (mut differences, mut equal) = (Vec::new(), Vec::new());
    for &[first, second] in bits.as_chunks().0 {
        differences.push(first != second);
        if first == second { equal.push(first) } else { out.push(first) }
    }
    if depth > 1 && !differences.is_empty() {
        plain_peres(&differences, depth - 1, out);
        plain_peres(&equal, depth - 1, out);
    }
}

/// The textbook loop: look at each pair, and keep its first bit if the two differ.
fn bitwise(noise: &[u8], out: &mut Vec<u8>) {
    let (mut packed, mut count) = (0_u8, 0);
    for byte in noise {
        for shift in [6, 4, 2, 0] {
            let (first, second) = (byte >> (shift + 1) & 1, byte >> shift & 1);
            if first != second {
                packed = packed << 1 | first;
                count += 1;
                if count == 8 {
                    out.push(packed);
                    count = 0;
                }
            }
        }
    }
}

fn rate_of(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    MIB as f64 / start.elapsed().as_secs_f64()
}
