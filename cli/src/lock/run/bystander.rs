//! Detects a signal that was sent to every process, as by a service manager or an outer `run`.
//!
//! The bystander is `cat`, in a process group of its own. It cannot be a copy of this program, since
//! `killall rota` would then reach it without reaching the command.

use std::future::pending;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use crate::signals::{STOPS, spawn_with_blocked};

/// Where there is no `cat`, this is empty, and such a signal is passed on once more.
pub(super) struct Bystander(Option<(Child, Receiver)>);

impl Bystander {
    pub(super) fn start() -> Self {
        let start = || {
            let mut cat = Command::new("cat");
            cat.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            // If Ctrl-Z stopped it as it leaves the job's group, nothing would resume it, or `spawn`.
            let mut child = spawn_with_blocked(&mut cat, STOPS.into_iter().collect())?;
            let output = OwnedFd::from(child.stdout.take().expect("it is piped"));
            io::Result::Ok((child, Receiver::from_owned_fd(output)?))
        };
        Self(start().ok())
    }

    /// Waits for a signal to kill the bystander, and starts a new one. This is cancel-safe.
    pub(super) async fn signal(&mut self) -> i32 {
        if let Some((child, output)) = &mut self.0
            && output.read_u8().await.is_err()
            && let Some(signal) = child.wait().ok().and_then(|status| status.signal())
        {
            *self = Self::start();
            return signal;
        }
        pending().await
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        if let Some((child, _)) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
