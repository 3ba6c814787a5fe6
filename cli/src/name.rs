//! `rota name`.

mod compare;

use crate::failure::Failure;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Simulate every way to navigate with every kind of cache, and measure them
    Compare(compare::Args),
}

pub(crate) fn run(command: &Command) -> Result<(), Failure> {
    match command {
        Command::Compare(args) => compare::run(args),
    }
}
