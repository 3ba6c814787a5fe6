//! The [supervisor](super::supervisor) and the [witness](super::witness), as `run` sees them.

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::fcntl::{F_SETFD, F_SETFL, FdFlag, OFlag, fcntl};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::unix::pipe::Receiver;

use super::last_will::LastWill;
use super::message::{Order, Report, send};
use crate::signals::{handled, spawn_with_blocked};

/// Dropping this makes the supervisor stop the command.
pub(super) struct Helpers {
    orders: PipeWriter,
    reports: Lines<BufReader<Receiver>>,
    children: [Child; 2],
}

impl Helpers {
    /// The command starts with the first [`Order::Until`].
    pub(super) fn start(
        words: &[OsString],
        variables: Vec<(&str, String)>,
        close: bool,
        will: Option<&LastWill>,
    ) -> io::Result<Self> {
        let ((order_reader, orders), (reports, report_writer)) = (io::pipe()?, io::pipe()?);
        // A supervisor that is stopped must not hold up the renewals.
        fcntl(&orders, F_SETFL(OFlag::O_NONBLOCK))?;
        fcntl(&order_reader, F_SETFD(FdFlag::empty()))?;
        fcntl(&report_writer, F_SETFD(FdFlag::empty()))?;
        let pipes = [order_reader.as_raw_fd(), report_writer.as_raw_fd()];
        let handled = handled()?;
        let mut supervisor = helper("supervisor");
        supervisor.args(pipes.map(|pipe| pipe.to_string())).args(close.then_some("--close"));
        // A path that is not UTF-8 has no JSON form. The lock is then left to its lease.
        let will = will.and_then(|will| serde_json::to_string(will).ok());
        supervisor.args(will.map(|will| format!("--will={will}")));
        supervisor.arg("--").args(words).envs(variables);
        let supervisor = spawn_with_blocked(&mut supervisor, handled)?;
        drop((order_reader, report_writer));

        let witness = spawn_with_blocked(
            helper("witness").stdin(Stdio::piped()).stdout(orders.try_clone()?),
            handled,
        )?;
        let reports = BufReader::new(Receiver::from_owned_fd(reports.into())?).lines();
        Ok(Self { orders, reports, children: [supervisor, witness] })
    }

    /// A failed write is safe: the supervisor keeps its earlier deadline, and its death ends the reports.
    pub(super) fn order(&self, order: &Order) {
        let _ = send(&self.orders, order);
    }

    /// Returns `None` once the supervisor has ended. This is cancel-safe.
    pub(super) async fn report(&mut self) -> Option<Report> {
        serde_json::from_str(&self.reports.next_line().await.ok()??).ok()
    }

    /// Kills and reaps both helpers, once the supervisor's work is done. Its children pass to this process.
    pub(super) fn stop(self) {
        for mut child in self.children {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// With this path and name, a helper survives both an upgrade and `pkill -9 rota`.
pub(super) fn helper(role: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(format!("lease-{role}")).args(["lock", role]);
    command
}
