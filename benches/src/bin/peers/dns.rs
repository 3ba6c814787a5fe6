//! The DNS gateway against Knot: one zone of a million A records, and `dnsperf`.

mod stall;

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use name_server::{IfExists, dns};
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;

pub(crate) use self::stall::stall;
use crate::case::{Case, Failure, Unit};
use crate::gateway::{Gateway, output};
use crate::server::{Program, Server, free_addresses};
use crate::workers::Process;

const RECORDS: u32 = 1_000_000;
const KNOT: Program = ("knotd", "knot");
const DIG: Program = ("dig", "bind9-dnsutils");
const DNSPERF: Program = ("dnsperf", "dnsperf");

pub(crate) fn cases() -> Result<Vec<Case>, Failure> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    write_files(folder)?;
    let (knot, address) = start_knot(folder)?;
    let gateway = fill_gateway(folder)?;

    let memory = Unit::Cost("bytes/record");
    let theirs = || run(&knot.process, address, folder);
    let [per_second_of_work, rate, after_import] = Case::measure_several(
        [
            ("gateways/dns-vs-knot", Unit::Rate("queries/s of processor time")),
            ("gateways/dns-wall-time-vs-knot", Unit::Rate("queries/s")),
            ("gateways/dns-memory-vs-knot", memory),
        ],
        || run(gateway.process(), gateway.dns, folder),
        theirs,
    )?;
    drop(gateway);
    let restarted = || {
        let gateway = Gateway::start(&folder.join("rota"))?;
        await_zone(gateway.dns, folder)?;
        Ok([run(gateway.process(), gateway.dns, folder)?[2]])
    };
    let [after_restart] = Case::measure_several(
        [("gateways/dns-memory-restarted-vs-knot", memory)],
        restarted,
        || Ok([knot.process.resident_bytes()? / f64::from(RECORDS)]),
    )?;
    Ok(vec![per_second_of_work, rate, after_import, after_restart])
}

fn host(number: u32) -> String {
    format!("host-{number}.example.org.")
}

/// Each version of the zone gives every host another address.
fn ip(number: u32, version: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(10 << 24 | (number + version))
}

fn write_zone(folder: &Path, version: u32) -> Result<(), Failure> {
    let serial = version + 1;
    let top = format!(
        "$ORIGIN example.org.\n$TTL 300\n@ SOA ns hostmaster {serial} 3600 600 604800 300\n\
         @ NS ns\nns A 192.0.2.1\n"
    );
    let records: Vec<_> =
        (0..RECORDS).map(|it| format!("{} A {}\n", host(it), ip(it, version))).collect();
    Ok(fs::write(folder.join("example.org.zone"), top + &records.concat())?)
}

/// The zone, and a question for each of its names, in no order.
fn write_files(folder: &Path) -> Result<(), Failure> {
    write_zone(folder, 0)?;
    let mut numbers: Vec<_> = (0..RECORDS).collect();
    numbers.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    let questions: String = numbers.iter().map(|&it| host(it) + " A\n").collect();
    Ok(fs::write(folder.join("questions"), questions)?)
}

fn start_knot(folder: &Path) -> Result<(Server, SocketAddr), Failure> {
    let (address, path) = (free_addresses(1)?[0], folder.join("knot.conf"));
    let config = format!(
        "server:\n listen: 127.0.0.1@{port}\n rundir: {folder}\n \
         udp-workers: {cores}\n tcp-workers: 1\n background-workers: 1\n\
         database:\n storage: {folder}\n\
         zone:\n - domain: example.org\n   storage: {folder}\n   journal-content: none\n",
        port = address.port(),
        cores = std::thread::available_parallelism()?,
        folder = folder.display()
    );
    fs::write(&path, config)?;
    let server = Server::start(KNOT, &["-c", &path.to_string_lossy()], "dns", address)?;
    await_zone(address, folder)?;
    Ok((server, address))
}

fn fill_gateway(folder: &Path) -> Result<Gateway, Failure> {
    let gateway = Gateway::start(&folder.join("rota"))?;
    import(&gateway, folder, IfExists::Fail)?;
    let domain = "example.org".parse().map_err(Failure::other)?;
    gateway
        .with_client(async |client| client.publish_dns("/zone", &domain, IfExists::Fail).await)?;
    Ok(gateway)
}

fn import(gateway: &Gateway, folder: &Path, if_exists: IfExists) -> Result<(), Failure> {
    let path = folder.join("example.org.zone");
    let import = dns::read(File::open(&path)?, &path, "/zone", None, if_exists);
    let update = import.map_err(Failure::other)?.update;
    gateway.with_client(async |client| client.import("/zone", update).await)
}

fn await_zone(server: SocketAddr, folder: &Path) -> Result<(), Failure> {
    for _ in 0..600 {
        match check(server, folder, 0) {
            Err(Failure::WrongAnswer(_) | Failure::Other(_)) => sleep(Duration::from_millis(100)),
            outcome => return outcome,
        }
    }
    check(server, folder, 0)
}

/// `dnsperf` looks only at the status, so `dig` checks the data of a sample.
fn check(server: SocketAddr, folder: &Path, version: u32) -> Result<(), Failure> {
    let sample = || (0..RECORDS).step_by(RECORDS as usize / 50);
    let hosts = sample().map(host).collect::<Vec<_>>().join(" ");
    let answers = output(DIG, &format!("@127.0.0.1 -p {} +short {hosts}", server.port()), folder)?;
    let is_right = answers.lines().eq(sample().map(|it| ip(it, version).to_string()));
    is_right.then_some(()).ok_or(Failure::WrongAnswer(answers))
}

/// Queries a second of the server's processor time and of wall time, and resident bytes a record after them.
fn run(process: &Process, server: SocketAddr, folder: &Path) -> Result<[f64; 3], Failure> {
    check(server, folder, 0)?;
    // Several sockets, so that every worker gets queries.
    let arguments = format!("-s 127.0.0.1 -p {} -d questions -l 3 -c 16", server.port());
    let before = process.cpu_seconds()?;
    let report = output(DNSPERF, &arguments, folder)?;
    let seconds = process.cpu_seconds()? - before;
    let field = |name| report.lines().find_map(|it| it.trim().strip_prefix(name)).map(str::trim);
    let all_found = field("Response codes:")
        .is_some_and(|codes| codes.starts_with("NOERROR") && !codes.contains(','));
    let number = |name| {
        let number = field(name).and_then(|it| it.split(' ').next()?.parse::<f64>().ok());
        number.filter(|_| all_found).ok_or_else(|| Failure::WrongAnswer(report.clone()))
    };
    let (count, rate) = (number("Queries completed:")?, number("Queries per second:")?);
    Ok([count / seconds, rate, process.resident_bytes()? / f64::from(RECORDS)])
}
