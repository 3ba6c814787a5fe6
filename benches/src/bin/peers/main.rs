//! Runs Rota and a peer in turn on the same work. Start it with `benches/peers`.

#![forbid(unsafe_code)]

mod assess;
mod case;
mod clock;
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
mod team;
mod uuid;

use std::process::ExitCode;

use clap::Parser;

use crate::case::{Case, Failure, Unit};

#[derive(Debug, Parser)]
#[command(name = "benches/peers", about = "Runs Rota and a peer in turn on the same work")]
struct Args {
    area: Area,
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
}

/// Cases that need the same peer.
type Group = fn() -> Result<Vec<Case>, Failure>;

fn main() -> ExitCode {
    let roles = [
        mutex::ROLES,
        lock::ROLES,
        redis_lock::ROLES,
        etcd_lock::ROLES,
        registry::ROLES,
        gateway::ROLES,
    ];
    if let Some(outcome) = team::play_role(&roles.concat()) {
        return outcome.map_or_else(|failure| fail(&failure), |()| ExitCode::SUCCESS);
    }
    let args = Args::parse();
    let groups: &[Group] = match args.area {
        Area::Clock => &[clock::cases],
        Area::Mutex => &[mutex::cases],
        Area::Lock => &[lock::cases],
        Area::Entropy => &[entropy::cases, assess::cases],
        Area::Uuid => &[uuid::cases],
        Area::Names => &[names::cases, registry::speed, registry::failover, registry::restart],
        Area::Gateways => &[dns::cases, ldap::cases],
    };
    for cases in groups {
        match cases() {
            Ok(cases) => cases.iter().for_each(|case| print(case, args.json)),
            Err(failure) => return fail(&failure),
        }
    }
    ExitCode::SUCCESS
}

fn fail(failure: &Failure) -> ExitCode {
    eprintln!("peers: {failure}");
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
