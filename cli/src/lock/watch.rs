//! `rota lock watch`.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::time::Duration;

use mutex_algos::locks::Observation;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use super::Group;
use super::explain::explain_silence;
use crate::failure::{Failure, note};
use crate::output::print_row;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The lock, whose leaders run with --value
    name: String,
    #[command(flatten)]
    group: Group,
    /// Give up if no majority has answered this long after the start; at least 1s
    #[arg(long, value_name = "D", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Print one JSON object for each change
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    lock: &'a str,
    value: Option<Cow<'a, str>>,
    /// A string, because many JSON readers would round the number.
    token: Option<String>,
    /// There may be a leader, but no majority of the voters says who.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    out_of_touch: bool,
}

pub(super) async fn run(args: Args) -> Result<(), Failure> {
    let locks = args.group.connect()?;
    let mut observer = locks.observe(&args.name).map_err(Failure::input)?;
    let mut deadline = Instant::now().checked_add(args.timeout.max(Duration::from_secs(1)));
    loop {
        let next = match deadline {
            Some(deadline) => timeout_at(deadline, observer.next()).await.ok().flatten(),
            None => observer.next().await,
        };
        let Some(seen) = next else {
            return Err(Failure::Unavailable(explain_silence(&locks).await.into()));
        };
        if seen != Observation::OutOfTouch {
            deadline = None;
        }
        if deadline.is_none() {
            print_row(&Row::new(&args.name, &seen), args.json)?;
        }
        if seen == Observation::OutOfTouch {
            note(format_args!("{}", explain_silence(&locks).await));
        }
    }
}

impl<'a> Row<'a> {
    fn new(lock: &'a str, seen: &'a Observation) -> Self {
        Self {
            lock,
            value: seen.leader().map(|leader| String::from_utf8_lossy(leader.value.as_bytes())),
            token: seen.leader().map(|leader| leader.token.to_string()),
            out_of_touch: *seen == Observation::OutOfTouch,
        }
    }
}

impl Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lock {:?}: ", self.lock)?;
        match self.value.as_ref().zip(self.token.as_ref()) {
            Some((value, token)) => write!(f, "led by {value:?} with token {token}"),
            None if self.out_of_touch => f.write_str("out of touch"),
            None => f.write_str("no leader"),
        }
    }
}
