//! `rota lock run`: takes the lock, and tells the command's supervisor of each renewal.

mod bystander;
mod descendants;
mod forward;
mod helpers;
mod last_will;
pub(super) mod launcher;
mod message;
pub(super) mod supervisor;
mod target;
pub(super) mod witness;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use mutex_algos::locks::{Config, Denial, Guard, LockError, Locks};
use mutex_algos::named::Target;
use mutex_algos::protocol_net::monotonic;
use nix::sys::signal::Signal;
use signal_hook::low_level::emulate_default_handler;

use self::bystander::Bystander;
use self::descendants::Descendants;
use self::helpers::Helpers;
use self::last_will::LastWill;
use self::message::{Catcher, Order, Report};
use self::target::TargetArgs;
use super::Group;
use super::explain::explain;
use crate::failure::Failure;
use crate::signals::Signals;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    group: Group,
    /// How long the lock outlasts this process [default: 5s, or the voters' maximum if that is less]
    #[arg(long, value_name = "D", value_parser = humantime::parse_duration)]
    lease: Option<Duration>,
    /// Give up after this long; 0 only tries [default: once no majority has answered for 30s]
    #[arg(long, value_name = "D", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// The name under which others see this holder [default: HOST:PID]
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Release the lock when the command exits, and leave the processes that it started running
    #[arg(long)]
    close: bool,
    /// The command and its arguments. It gets the token in `ROTA_FENCING_TOKEN`
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub(super) async fn run(args: Args) -> Result<(), Failure> {
    let target = args.target.target().map_err(Failure::input)?;
    let mut signals = Signals::catch().map_err(Failure::input)?;
    let descendants = Descendants::adopt().map_err(Failure::input)?;
    let config = args.lease.into_iter().fold(args.group.client_config()?, Config::lease);
    let config = args.label.iter().fold(config, Config::label);
    let locks = Locks::connect(config).map_err(Failure::input)?;
    let outcome = async {
        let guard = tokio::select! {
            guard = acquire(&locks, target, &args) => guard?,
            signal = signals.next_fatal() => return Err(Failure::Signal(signal as i32)),
        };
        hold(&args, &locks, &guard, &descendants, &mut signals).await
    };
    let outcome = outcome.await;
    locks.shutdown().await;
    if let Err(Failure::Signal(signal)) = outcome
        && signal == Signal::SIGINT as i32
    {
        // A shell ends its loop after Ctrl-C only if its child died of it.
        emulate_default_handler(signal).map_err(Failure::input)?;
    }
    outcome
}

async fn acquire(locks: &Locks, target: Target, args: &Args) -> Result<Guard, Failure> {
    match locks.acquire(target, args.timeout).await {
        Ok(guard) => Ok(guard),
        Err(error @ (LockError::Invalid(_) | LockError::Denied(Denial::Mismatch { .. }))) => {
            Err(Failure::input(error))
        }
        Err(error) => {
            let cause = explain(locks, &error).await;
            let name = match &error {
                LockError::Denied(Denial::Busy(Some(taken))) => taken.name.as_str(),
                _ => &args.target.name,
            };
            Err(Failure::NoLock(format!("{name:?} was not acquired: {cause}").into()))
        }
    }
}

/// Returns when the lock can be released.
async fn hold(
    Args { target, group, command, close, .. }: &Args,
    locks: &Locks,
    guard: &Guard,
    descendants: &Descendants,
    signals: &mut Signals,
) -> Result<(), Failure> {
    let will = guard.id().map(|holder| LastWill { holder, tls: group.tls.clone() });
    let mut variables = vec![("ROTA_FENCING_TOKEN", guard.token().to_string())];
    variables.extend(target.permits.map(|_| ("ROTA_SLOT", guard.slot().to_string())));
    let mut helpers = Helpers::start(command, variables, *close, will.as_ref())
        .map_err(|error| Failure::Spawn("the command's supervisor".into(), error))?;
    let mut bystander = Bystander::start();
    let (mut until, mut last, mut interrupt) = (Duration::ZERO, None, None);
    let (mut voters, mut is_stopping) = (None, false);
    loop {
        tokio::select! {
            biased;
            renewal = guard.lease_end(until), if !is_stopping => match renewal {
                Some(end) => {
                    until = end;
                    helpers.order(&Order::Until(until));
                    if let Some(known) = locks.known_voters().filter(|it| voters.as_ref() != Some(it)) {
                        helpers.order(&Order::Voters(voters.insert(known).to_string()));
                    }
                }
                // The rest of the lease is the command's time to end in good order.
                None if guard.was_broken() && !until.is_zero() => {
                    is_stopping = true;
                    helpers.order(&Order::Stop);
                }
                None => break,
            },
            () = sleep_until(until), if is_stopping => break,
            signal = signals.next() => {
                helpers.order(&Order::Caught(signal as i32, Catcher::Run));
                if matches!(last, Some(Report::Waiting)) && signal != Signal::SIGCONT {
                    interrupt = Some(signal as i32);
                }
            }
            signal = bystander.signal() => helpers.order(&Order::Caught(signal, Catcher::Bystander)),
            report = helpers.report() => {
                let Some(report) = report else { break };
                last = Some(report);
                if matches!(report, Report::NotStarted(_)) {
                    break;
                }
            }
        }
    }
    helpers.stop();
    drop(bystander);

    let cause = match last {
        Some(Report::NotStarted(errno)) => {
            return Err(Failure::Spawn(command[0].clone(), io::Error::from_raw_os_error(errno)));
        }
        Some(Report::Ended(status)) if guard.is_held() => {
            return outcome(ExitStatus::from_raw(status), interrupt);
        }
        None | Some(Report::Waiting) if guard.is_held() => "the command's supervisor died",
        _ if guard.was_broken() => "it was broken",
        _ => "its lease was not renewed in time",
    };
    let effect = match descendants.kill() {
        Ok(()) => ", so the command was stopped".to_owned(),
        Err(survivors) => format!("; {survivors}"),
    };
    Err(Failure::NoLock(format!("{:?} was lost: {cause}{effect}", target.name).into()))
}

/// Returns a moment before `time`, a reading of the monotonic clock.
async fn sleep_until(time: Duration) {
    tokio::time::sleep(time.saturating_sub(monotonic() + Duration::from_millis(5))).await;
}

/// A job has not succeeded if what its command left running was interrupted.
fn outcome(status: ExitStatus, interrupt: Option<i32>) -> Result<(), Failure> {
    match status.code() {
        Some(0) => interrupt.map_or(Ok(()), |signal| Err(Failure::Signal(signal))),
        Some(code) => Err(Failure::Status(code.cast_unsigned() as u8)),
        None => Err(Failure::Signal(status.signal().unwrap_or_default())),
    }
}
