//! `rota lock voters`.

use std::pin::pin;
use std::time::Duration;

use mutex_algos::locks::{LockError, Locks, Voters};
use tokio::time::timeout;

use super::Group;
use super::explain::{dial_failures, failure, state_of_group};
use crate::failure::{Failure, note};
use crate::output::print_line;

/// How often a change that takes time says what it waits for, if that is new.
const PROGRESS_EVERY: Duration = Duration::from_millis(250);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    group: Group,
    /// Make these the voters. Start each new one first, with this list as its --voters
    #[arg(long, value_name = "ADDR,...")]
    set: Option<Voters>,
    /// Give up once the voters that are needed have not answered for this long
    #[arg(long, value_name = "D", default_value = "5s", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

pub(super) async fn run(args: Args) -> Result<(), Failure> {
    let config = args.group.client_config()?.give_up_after(args.timeout);
    let locks = Locks::connect(config).map_err(Failure::input)?;
    let outcome = match voters(&locks, &args).await {
        Ok(voters) => Ok(voters),
        Err(error) => Err(failure(&locks, error).await),
    };
    locks.shutdown().await;
    outcome?.addresses().iter().try_for_each(print_line)
}

async fn voters(locks: &Locks, args: &Args) -> Result<Voters, LockError> {
    if let Some(voters) = &args.set {
        let (mut change, mut said) = (pin!(locks.set_voters(voters)), Vec::new());
        loop {
            if let Ok(outcome) = timeout(PROGRESS_EVERY, &mut change).await {
                break outcome?;
            }
            let mut news = dial_failures(locks);
            news.extend(state_of_group(&locks.status(PROGRESS_EVERY).await?));
            news.retain(|line| !said.contains(line));
            for line in &news {
                note(format_args!("{}", naming_core::printable(line)));
            }
            said.append(&mut news);
        }
    }
    locks.voters(args.timeout).await
}
