//! Toeplitz hashing against our conditioner, and against `randextract`, by processor time.

use std::hint::black_box;
use std::process::Command;

use entropy::health::Claim;
use entropy::{Bits, Conditioner, Extractor, Toeplitz};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

use crate::assess::{cpu_millis, path};
use crate::case::{Case, Failure, Unit};

/// The noise comes in chunks of 64 KiB, as from a file.
const CHUNKS: usize = 1024;

/// Prints the processor time of a second call, and then the output.
const PEER: &str = "
import sys, time, numpy, galois, randextract
bits = numpy.unpackbits(numpy.fromfile(sys.argv[1], dtype=numpy.uint8))
noise, seed = galois.GF2(bits[:1000000]), galois.GF2(bits[1000000:2499999])
hashing = randextract.ToeplitzHashing(1000000, 500000)
hashing.extract(noise, seed)
start = time.process_time()
out = hashing.extract(noise, seed)
print((time.process_time() - start) * 1000, flush=True)
sys.stdout.buffer.write(numpy.packbits(numpy.array(out)).tobytes())
";

pub(crate) fn short_blocks() -> Result<Vec<Case>, Failure> {
    let (noise, seed) = (random(CHUNKS << 16, 1), random(192, 2));
    let chunks: Vec<_> = noise.chunks(1 << 16).map(|chunk| Bits::from(chunk.to_vec())).collect();
    let claim = |entropy| Claim::new(1, entropy).map_err(Failure::other);
    let toeplitz = || Toeplitz::new(claim(0.625)?, 1024, 64, &seed).map_err(Failure::other);
    let (last, mut product) = (&noise[noise.len() - 128..], Bits::new());
    toeplitz()?.portable().push(&last.to_vec().into(), &mut product);

    let ours = |with: fn(Toeplitz<Bits>) -> _| rate(with(toeplitz()?), &chunks, product.bytes());
    // At half the claim, its blocks are as long.
    let theirs = || rate(Conditioner::new(claim(0.3125)?), &chunks, &Sha256::digest(last));
    let case = |name, with| Case::measure(name, "MiB/s", || ours(with), theirs);
    Ok(vec![
        case("entropy/toeplitz-1k-vs-sha256", Toeplitz::without_health_tests)?,
        case("entropy/toeplitz-1k-tested-vs-sha256", |it| it)?,
        case("entropy/toeplitz-1k-portable-vs-sha256", |it| it.without_health_tests().portable())?,
    ])
}

pub(crate) fn long_block() -> Result<Vec<Case>, Failure> {
    let python = path("a Python with randextract, from PyPI,", "RANDEXTRACT_PYTHON", "")?;
    let (bytes, file) = (random(312_500, 3), tempfile::NamedTempFile::new()?);
    std::fs::write(&file, &bytes)?;
    let (noise, seed) = (Bits::from(bytes[..125_000].to_vec()), &bytes[125_000..]);
    let hash = || {
        let (before, mut out) = (cpu_millis()?, Bits::new());
        let claim = Claim::new(1, 0.500_128).map_err(Failure::other)?;
        Toeplitz::new(claim, 1_000_000, 64, seed).map_err(Failure::other)?.push(&noise, &mut out);
        Ok::<_, Failure>((cpu_millis()? - before, out))
    };
    let expected = hash()?.1;
    let theirs = || {
        let output = Command::new(&python).args(["-c", PEER]).arg(file.path()).output()?;
        let millis = output.stdout.strip_suffix(expected.bytes()).filter(|_| !expected.is_empty());
        let millis = millis.and_then(|text| str::from_utf8(text).ok()?.trim().parse().ok());
        let differs =
            || format!("randextract differs: {}", String::from_utf8_lossy(&output.stderr));
        millis.map(|millis| [millis]).ok_or_else(|| Failure::WrongAnswer(differs()))
    };
    let case = [("entropy/toeplitz-1m-vs-randextract", Unit::Cost("ms"))];
    Ok(Case::measure_several(case, || Ok([hash()?.0]), theirs)?.into())
}

fn random(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

fn rate(
    mut extractor: impl Extractor<Chunk = Bits>,
    chunks: &[Bits],
    end: &[u8],
) -> Result<f64, Failure> {
    let (before, mut out) = (cpu_millis()?, Bits::new());
    for chunk in chunks {
        black_box(&mut out).clear();
        extractor.push(chunk, &mut out);
    }
    let rate = (CHUNKS / 16) as f64 * 1e3 / (cpu_millis()? - before);
    let is_right = !end.is_empty() && out.bytes().ends_with(end);
    is_right.then_some(rate).ok_or_else(|| Failure::WrongAnswer("the last block differs".into()))
}
