//! Each extractor alone, and each reader through its extractor.

#![allow(missing_docs, reason = "criterion's macros define public functions")]

use std::fmt::Write;
use std::hint::black_box;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, Throughput, criterion_group, criterion_main};
use entropy::health::{Claim, Tests};
use entropy::read::{PackedBits, Samples, TextIntervals, U32Intervals};
use entropy::{
    Bits, Blum, Conditioner, Elias, Extraction, Extractor, Generator, IntervalComparison, LowBits,
    Peres, Rank, Source, VonNeumann,
};
use rand::{Rng, RngExt, SeedableRng, TryRng};
use rand_chacha::ChaCha8Rng;

/// Enough that a branch predictor cannot learn the input.
const LEN: usize = 1 << 20;

fn von_neumann(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("entropy/von-neumann");
    group.throughput(Throughput::Bytes(LEN as u64));
    let (noise, mut out) = (noise(), Bits::new());
    for (path, extractor) in [("fastest", VonNeumann::new()), ("portable", VonNeumann::portable())]
    {
        for chunk_len in [64, LEN] {
            group.bench_function(format!("{path}/{chunk_len}-byte-chunks"), |bencher| {
                let mut extractor = extractor.clone();
                bencher.iter(|| {
                    out.clear();
                    for chunk in black_box(&noise).chunks(chunk_len) {
                        extractor.push_bytes(chunk, &mut out);
                    }
                });
            });
        }
    }
}

fn on_bits(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("entropy/bits");
    group.throughput(Throughput::Bytes(LEN as u64));
    let (noise, claim) = (Bits::from(noise()), Claim::new(1, 1.0).unwrap());
    time(&mut group, "peres", Peres::new(), &noise);
    time(&mut group, "peres-512", Peres::new().with_block(512).unwrap(), &noise);
    time(&mut group, "elias", Elias::new(), &noise);
    time(&mut group, "blum-8", Blum::new(8).unwrap(), &noise);
    time(&mut group, "blum-8-64", Blum::new(8).unwrap().with_block(64).unwrap(), &noise);
    time(&mut group, "conditioner", Conditioner::new(claim), &noise);
    group.bench_function("health-tests", |bencher| {
        let mut tests = Tests::new(claim);
        bencher.iter(|| {
            tests.reset();
            tests.check_bits(black_box(&noise)).unwrap();
        });
    });
}

fn on_intervals(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("entropy/intervals");
    group.throughput(Throughput::Elements(LEN as u64));
    let intervals: Vec<u32> = rng().random_iter().take(LEN).collect();
    time(&mut group, "comparison", IntervalComparison::new(), &intervals);
    time(&mut group, "rank", Rank::new(), &intervals);
}

fn time<E: Extractor>(
    group: &mut BenchmarkGroup<'_, WallTime>,
    name: &str,
    mut extractor: E,
    noise: &E::Chunk,
) {
    let mut out = Bits::new();
    group.bench_function(name, |bencher| {
        bencher.iter(|| {
            out.clear();
            extractor.push(black_box(noise), &mut out);
        });
    });
}

fn readers(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("entropy/read");
    let noise = &noise()[..];
    group.throughput(Throughput::Bytes(LEN as u64));
    group.bench_function("bits", |b| b.iter(|| drain(PackedBits::new(noise), VonNeumann::new())));
    group.bench_function("samples", |b| {
        b.iter(|| drain(LowBits::new(Samples::bytes(noise, 1, 1).unwrap()), VonNeumann::new()));
    });
    group.bench_function("u32be", |b| {
        b.iter(|| drain(U32Intervals::big_endian(noise), IntervalComparison::new()));
    });
    group.bench_function("bits-as-generator", |b| {
        b.iter(|| {
            let mut generator = Generator::new(PackedBits::new(noise), VonNeumann::new());
            std::iter::from_fn(|| generator.try_next_u64().ok()).fold(0, u64::wrapping_add)
        });
    });

    let (mut log, mut rng) = (String::from("seconds\n"), rng());
    while log.len() < LEN {
        writeln!(log, "{:.6}", rng.random::<f64>()).unwrap();
    }
    group.bench_function("text", |b| {
        b.iter(|| drain(TextIntervals::new(log.as_bytes()), IntervalComparison::new()));
    });
}

fn drain<S: Source>(source: S, extractor: impl Extractor<Chunk = S::Chunk>) {
    let mut extraction = Extraction::new(source, extractor);
    while black_box(extraction.next_bytes().unwrap()).is_some() {}
}

fn noise() -> Vec<u8> {
    let mut noise = vec![0; LEN];
    rng().fill_bytes(&mut noise);
    noise
}

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(1951)
}

criterion_group!(benches, von_neumann, on_bits, on_intervals, readers);
criterion_main!(benches);
