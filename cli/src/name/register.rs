//! `rota name register`.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use name_server::{Address, Offer, Registration};
use naming_core::Name;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};
use tokio::process::Command;

use super::change::{attribute, lease};
use super::connect::Connection;
use crate::failure::{Failure, note};
use crate::signals::Signals;

const CHECK_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Such as /svc/db/node-1. The contexts above it are created
    name: Name,
    /// Such as 10.0.0.5:5432, a host name or a URL
    address: Address,
    /// An attribute. Give a key again for more values
    #[arg(long = "attr", value_name = "KEY=VALUE", value_parser = attribute)]
    attributes: Vec<(String, String)>,
    /// For how long the name stays if this process is killed or cut off
    #[arg(long, value_name = "D", default_value = "10s", value_parser = lease)]
    lease: Duration,
    /// If the name is taken, wait until it is free
    #[arg(long)]
    wait: bool,
    /// If the name is taken, replace what is bound to it
    #[arg(long, conflicts_with = "wait")]
    take_over: bool,
    #[command(flatten)]
    connection: Connection,
    /// What to run, once the name is bound
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Args {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let mut signals = Signals::catch_passed_on().map_err(Failure::input)?;
        let client = self.connection.client()?;
        let registration = tokio::select! {
            registration = client.register(&self.name, self.offer()) => registration?,
            signal = signals.next_fatal() => return Err(Failure::Signal(signal as i32)),
        };
        let status = self.run_command(&registration, &mut signals).await;
        if let Err(error) = registration.release().await {
            note(format_args!("{} stays bound until its lease ends: {error}", self.name));
        }
        match status.map_err(|error| Failure::Spawn(self.command[0].clone(), error))? {
            status if status.success() => Ok(()),
            status => Err(match status.code() {
                Some(code) => Failure::Status(code.cast_unsigned() as u8),
                None => Failure::Signal(status.signal().unwrap_or_default()),
            }),
        }
    }

    fn offer(&self) -> Offer {
        let offer = Offer::new(self.address.clone()).lease(self.lease);
        let offer =
            self.attributes.iter().fold(offer, |all, (key, value)| all.attribute(key, value));
        match self {
            Self { wait: true, .. } => offer.wait(),
            Self { take_over: true, .. } => offer.take_over(),
            _ => offer,
        }
    }

    async fn run_command(
        &self,
        registration: &Registration,
        signals: &mut Signals,
    ) -> io::Result<ExitStatus> {
        let mut child = Command::new(&self.command[0]).args(&self.command[1..]).spawn()?;
        let (mut checks, mut was_held) = (tokio::time::interval(CHECK_INTERVAL), true);
        loop {
            tokio::select! {
                status = child.wait() => return status,
                signal = signals.next() => {
                    if let Some(id) = child.id().filter(|_| !is_from_terminal(signal)) {
                        // The command may have just ended.
                        let _ = kill(Pid::from_raw(id.cast_signed()), signal);
                    }
                }
                _ = checks.tick() => {
                    let error = registration.last_error();
                    match (std::mem::replace(&mut was_held, error.is_none()), error) {
                        (true, Some(error)) => note(format_args!("cannot renew {}: {error}; the command goes on", self.name)),
                        (false, None) => note(format_args!("{} is held again", self.name)),
                        _ => {}
                    }
                }
            }
        }
    }
}

/// A terminal sends these to its whole foreground group, so the command has got it too.
fn is_from_terminal(signal: Signal) -> bool {
    let is_in_front =
        || std::fs::File::open("/dev/tty").is_ok_and(|it| tcgetpgrp(it) == Ok(getpgrp()));
    matches!(signal, Signal::SIGINT | Signal::SIGQUIT) && is_in_front()
}
