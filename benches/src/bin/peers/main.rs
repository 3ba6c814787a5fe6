//! Runs Rota and a peer in turn on the same work. Start it with `benches/peers`.

#![forbid(unsafe_code)]

mod assess;
mod case;
mod clock;
mod consul;
mod delay;
mod dns;
mod entropy;
mod etcd;
mod etcd_lock;
mod gateway;
mod handoffs;
mod ldap;
mod lock;
mod mutex;
mod names;
mod redis_lock;
mod registry;
mod server;
mod toeplitz;
mod uuid;
mod validation;
mod workers;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;

use crate::case::{Case, Failure, Unit};

#[derive(Debug, Parser)]
#[command(name = "benches/peers", about = "Runs Rota and a peer in turn on the same work")]
struct Args {
    area: Area,
    /// Run only this group of the area's cases; an unknown name lists them
    group: Option<String>,
    /// Print one JSON object a case
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Area {
    Clock,
    Mutex,
    Lock,
    Entropy,
    Uuid,
    Names,
    Gateways,
    Consul,
}

/// A name, and the function that measures some cases against one peer.
type Group = (&'static str, fn() -> Result<Vec<Case>, Failure>);

fn main() -> ExitCode {
    let roles = [
        mutex::ROLES,
        lock::ROLES,
        redis_lock::ROLES,
        etcd_lock::ROLES,
        registry::ROLES,
        gateway::ROLES,
        consul::ROLES,
    ];
    if let Some(outcome) = workers::run_role(&roles.concat()) {
        return outcome.map_or_else(|failure| fail(&failure), |()| ExitCode::SUCCESS);
    }
    let args = Args::parse();
    let groups: &[Group] = match args.area {
        Area::Clock => &[("uhlc", clock::cases)],
        Area::Mutex => &[("redis", mutex::cases)],
        Area::Lock => &[
            ("redis", lock::against_redis),
            ("clients", lock::clients),
            ("tasks", lock::tasks),
            ("distant", lock::distant),
            ("redlock", lock::against_redlock),
            ("etcd", lock::against_etcd),
            ("memory", lock::memory),
            ("large", lock::large),
        ],
        Area::Entropy => &[
            ("extract", entropy::cases),
            ("toeplitz", toeplitz::short_blocks),
            ("randextract", toeplitz::long_block),
            ("assess", assess::cases),
            ("iid", validation::iid),
            ("restart", validation::restart),
        ],
        Area::Uuid => &[("generate", uuid::cases)],
        Area::Names => &[
            ("resolve", names::cases),
            ("speed", registry::speed),
            ("failover", registry::failover),
            ("restart", registry::restart),
            ("scale", registry::scale),
        ],
        Area::Gateways => &[("dns", dns::cases), ("stall", dns::stall), ("ldap", ldap::cases)],
        Area::Consul => &[("put", consul::put), ("read", consul::read), ("memory", consul::memory)],
    };
    let is_chosen = |(name, _): &&Group| args.group.as_ref().is_none_or(|chosen| chosen == name);
    if !groups.iter().any(|group| is_chosen(&group)) {
        let names: Vec<_> = groups.iter().map(|(name, _)| *name).collect();
        return fail(&Failure::other(format!("this area's groups are {}", names.join(", "))));
    }
    for (_, cases) in groups.iter().filter(is_chosen) {
        match cases() {
            Ok(cases) => cases.iter().for_each(|case| print(case, args.json)),
            Err(failure) => return fail(&failure),
        }
    }
    ExitCode::SUCCESS
}

fn fail(failure: &Failure) -> ExitCode {
    let causes = std::iter::successors(Some(failure as &dyn Error), |&error| error.source());
    eprintln!("peers: {}", causes.map(ToString::to_string).collect::<Vec<_>>().join(": "));
    ExitCode::FAILURE
}

fn print(case: &Case, json: bool) {
    let Case { name, unit: Unit::Rate(unit) | Unit::Cost(unit), ours, theirs } = case;
    let ratio = case.ratio();
    if json {
        let row = serde_json::json!({
            "case": name, "unit": unit, "ours": ours, "theirs": theirs, "ratio": ratio,
        });
        println!("{row}");
    } else {
        println!("{name}: ours {ours:.1}, theirs {theirs:.1} {unit}; ratio {ratio:.2}");
    }
}
