//! Criterion benchmarks of naming-core.
//!
//! Most run at two sizes, a factor of ten apart, to show how the cost of one operation grows.

use std::hint::black_box;
use std::net::SocketAddr;
use std::time::Duration;

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput};
use naming_core::{CaseRule, Directory, Filter, Name, Namespace, Search, Update};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

const SIZES: [usize; 2] = [100_000, 1_000_000];

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    text(&mut criterion);
    case_rules(&mut criterion);
    for size in SIZES {
        tree(&mut criterion, size);
        wide_context(&mut criterion, size);
        directory(&mut criterion, size);
    }
    criterion.final_summary();
}

fn text(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("names/text");
    for (id, text) in [
        ("parse-ascii", "/eu/zrh07/rack12/svc0042"),
        ("parse-composed", "/schweiz/zürich/ελλάδα/東京"),
        ("parse-decomposed", "/schweiz/zu\u{308}rich/ελλα\u{301}δα/東京"),
    ] {
        group.bench_function(id, |b| b.iter(|| black_box(text).parse::<Name>().unwrap()));
    }
    let name = Name::from_domain("svc0042.rack12.zrh07.eu").unwrap();
    group.bench_function("print", |b| b.iter(|| black_box(&name).to_string()));
}

fn case_rules(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("names/resolve-hot");
    for (id, case, text) in [
        ("sensitive", CaseRule::Sensitive, "/eu/zrh07/rack12/svc0042"),
        ("insensitive-lower", CaseRule::Insensitive, "/eu/zrh07/rack12/svc0042"),
        ("insensitive-upper", CaseRule::Insensitive, "/EU/ZRH07/RACK12/SVC0042"),
        ("insensitive-unicode", CaseRule::Insensitive, "/Schweiz/Zürich/Ελλάδα/東京"),
    ] {
        let namespace = build(case, &[text.to_owned()]);
        group.bench_function(id, |b| b.iter(|| namespace.resolve(black_box(text)).unwrap()));
    }
}

/// Names of four labels, a hundred to a context, visited in random order.
fn tree(criterion: &mut Criterion, size: usize) {
    let texts = shuffled(size, |n| {
        let region = ["eu", "us", "ap", "af"][n / 10_000 % 4];
        format!("/{region}/zrh{:02}/rack{:02}/svc{:04}", n / 10_000, n / 100 % 100, n % 100)
    });
    let names: Vec<Name> = texts.iter().map(|text| text.parse().unwrap()).collect();
    let mut namespace = build(CaseRule::Sensitive, &texts);
    let mut group = criterion.benchmark_group("names/tree");
    let id = |name| BenchmarkId::new(name, size);

    let mut next = texts.iter().cycle();
    group.bench_function(id("resolve-text"), |b| {
        b.iter(|| namespace.resolve(next.next().unwrap()).unwrap()[0]);
    });
    let mut next = names.iter().cycle();
    group.bench_function(id("resolve-parsed"), |b| {
        b.iter(|| namespace.resolve(next.next().unwrap()).unwrap()[0]);
    });
    group.bench_function(id("unbind-and-bind"), |b| {
        b.iter(|| unbind_and_bind(&mut namespace, next.next().unwrap()));
    });
    group.bench_function(id("rename-a-region-and-back"), |b| {
        b.iter(|| {
            namespace.rename("/eu", "/us/europe").unwrap();
            namespace.rename("/us/europe", "/eu").unwrap();
        });
    });

    group.throughput(Throughput::Elements(namespace.len() as u64));
    group.bench_function(id("iterate"), |b| {
        b.iter(|| namespace.iter().flat_map(|entry| entry.addresses()).count());
    });
    group.bench_function(id("unbind-recursive"), |b| {
        let clear = |copy: &mut Namespace<_>| {
            ["/eu", "/us", "/ap", "/af"].map(|region| copy.unbind_recursive(region).unwrap())
        };
        b.iter_batched_ref(|| namespace.clone(), clear, BatchSize::PerIteration);
    });
}

/// Every name in one context: the hardest shape to keep in order.
fn wide_context(criterion: &mut Criterion, size: usize) {
    let texts = shuffled(size, |n| format!("/numbers/{n}"));
    let mut namespace = build(CaseRule::Sensitive, &texts);
    let mut group = criterion.benchmark_group("names/wide");
    let mut next = texts.iter().cycle();
    group.bench_function(BenchmarkId::new("unbind-and-bind", size), |b| {
        b.iter(|| unbind_and_bind(&mut namespace, &next.next().unwrap().parse().unwrap()));
    });
    group.bench_function(BenchmarkId::new("count", size), |b| {
        b.iter(|| namespace.list(black_box("/numbers")).unwrap().len());
    });
}

/// Each entry has an indexed serial number, and one class that all share.
fn directory(criterion: &mut Criterion, size: usize) {
    let name = |n: usize| format!("/rack{}/svc{}", n / 100, n % 100);
    let mut directory = Directory::new();
    for key in ["class", "serial"] {
        directory.add_index(key).unwrap();
    }
    for n in 0..size {
        let update = Update::new()
            .create_context_all(format!("/rack{}", n / 100))
            .and_then(|update| update.bind(name(n), n))
            .and_then(|update| update.set_attribute(name(n), "class", "printer"))
            .and_then(|update| update.set_attribute(name(n), "serial", n.to_string()));
        directory.apply(Duration::ZERO, &update.unwrap()).unwrap();
    }
    let mut group = criterion.benchmark_group("names/directory");
    let id = |name| BenchmarkId::new(name, size);

    let searches =
        shuffled(size - 10, |n| format!("(&(class=printer)(serial>={n})(serial<={}))", n + 9));
    let mut next = searches.iter().cycle();
    group.bench_function(id("search-ten-hits"), |b| {
        b.iter(|| {
            let search = Search::new(next.next().unwrap().parse::<Filter>().unwrap());
            assert_eq!(directory.names().search("/", &search).unwrap().entries.len(), 10);
        });
    });
    let names = shuffled(size, name);
    let mut next = names.iter().cycle().zip(size..);
    group.bench_function(id("rebind"), |b| {
        b.iter(|| {
            let (name, address) = next.next().unwrap();
            directory.apply(Duration::ZERO, &Update::new().rebind(name, address).unwrap()).unwrap()
        });
    });
}

fn unbind_and_bind(namespace: &mut Namespace<SocketAddr>, name: &Name) {
    let address = namespace.unbind(name).unwrap()[0];
    namespace.bind(name, address).unwrap();
}

fn shuffled(size: usize, text: impl Fn(usize) -> String) -> Vec<String> {
    let mut numbers: Vec<usize> = (0..size).collect();
    numbers.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    numbers.into_iter().map(text).collect()
}

/// Binds in sorted order, so that visiting `texts` in turn does not walk memory in order.
fn build(case: CaseRule, texts: &[String]) -> Namespace<SocketAddr> {
    let mut sorted: Vec<&String> = texts.iter().collect();
    sorted.sort_unstable();
    let mut namespace = Namespace::with_case_rule(case);
    for text in sorted {
        let name: Name = text.parse().unwrap();
        namespace.create_context_all(name.parent().unwrap()).unwrap();
        namespace.bind(name, SocketAddr::from(([10, 0, 0, 5], 5432))).unwrap();
    }
    namespace
}
