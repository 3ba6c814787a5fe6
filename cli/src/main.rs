//! The `rota` command. It parses, calls the libraries and prints.

#![forbid(unsafe_code)]

mod certs;
mod entropy;
mod failure;
mod help;
mod lock;
mod mutex;
mod name;
mod output;
mod runtime;
mod server;
#[cfg(target_os = "linux")]
mod signals;
mod tls;
mod uuid;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Order, turns, names, unique ids and randomness for distributed programs.
#[derive(Debug, Parser)]
#[command(name = "rota", version)]
enum Command {
    /// Compare, trace and check mutual exclusion algorithms
    #[command(subcommand)]
    Mutex(mutex::Command),
    /// Serve, take and inspect locks and elections that survive crashes and partitions
    #[command(subcommand)]
    Lock(lock::Command),
    /// Make the TLS certificates of a group, or add a host to them
    Certs(certs::Args),
    /// Measure physical noise, and turn it into unbiased bits
    Entropy(entropy::Args),
    /// Make UUIDs, as uuidgen does, and read them back
    Uuid(uuid::Args),
    /// Serve, bind and look up names
    #[command(subcommand)]
    Name(name::Command),
    /// Print the script with which a shell completes these commands
    Completions(help::Completions),
}

fn main() -> ExitCode {
    // A request for help arrives as an error, and only that needs the examples.
    let command = Command::try_parse().unwrap_or_else(|error| {
        help::with_examples(Command::command(), "").try_get_matches().err().unwrap_or(error).exit()
    });
    let outcome = match command {
        Command::Mutex(command) => mutex::run(&command),
        Command::Lock(command) => lock::run(command),
        Command::Certs(args) => certs::run(&args),
        Command::Entropy(args) => entropy::run(&args),
        Command::Uuid(args) => uuid::run(&args),
        Command::Name(command) => name::run(command),
        Command::Completions(args) => args.run(Command::command()),
    };
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
