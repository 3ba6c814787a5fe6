//! What an id of each kind costs.

use std::time::SystemTime;

use criterion::{Criterion, criterion_group, criterion_main};
use uuid_gen::{IdGenerator, SharedV7, SystemRng, V4, V6, V7};

criterion_group!(benches, generators, seeding);
criterion_main!(benches);

fn generators(criterion: &mut Criterion) {
    generate(criterion, "uuid/v4", V4::new());
    generate(criterion, "uuid/v6", V6::new());
    generate(criterion, "uuid/v7", V7::new());
    generate(criterion, "uuid/v7-shared", SharedV7::global());
    generate(criterion, "uuid/v7-exact-clock", V7::from_parts(SystemRng::new(), SystemTime::now));
}

fn generate(criterion: &mut Criterion, name: &str, mut ids: impl IdGenerator) {
    criterion.bench_function(name, |bencher| bencher.iter(|| ids.generate().unwrap()));
}

fn seeding(criterion: &mut Criterion) {
    criterion.bench_function("uuid/seed-and-first-id", |bencher| {
        bencher.iter(|| V4::new().generate().unwrap());
    });
}
