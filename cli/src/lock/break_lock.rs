//! `rota lock break`.

use std::time::Duration;

use mutex_algos::locks::Holder;

use super::Group;
use super::explain::failure;
use crate::failure::Failure;
use crate::output::print_line;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The lock. All its readers or permits end
    name: String,
    #[command(flatten)]
    group: Group,
    /// How long to wait for the voters' answers
    #[arg(long, value_name = "D", default_value = "2s", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

pub(super) async fn run(Args { name, group, timeout }: Args) -> Result<(), Failure> {
    let locks = group.connect()?;
    let outcome = match locks.break_lock(&name, timeout).await {
        Ok(holders) => Ok(holders),
        Err(error) => Err(failure(&locks, error).await),
    };
    locks.shutdown().await;
    let holders = outcome?;
    if holders.is_empty() {
        return Err(Failure::negative(format!("{name:?} is not held")));
    }
    holders.iter().try_for_each(|Holder { label, .. }| {
        print_line(format_args!("broke {name:?}, held by {label:?}; it is free after its lease"))
    })
}
