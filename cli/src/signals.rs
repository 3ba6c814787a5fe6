//! The signals that are caught while a command of the user runs.

use std::future::poll_fn;
use std::io;
use std::process::{Child, Command};
use std::task::Poll;

use nix::sys::signal::Signal::{
    self, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1,
    SIGUSR2,
};
use nix::sys::signal::{SigSet, SigmaskHow};
use procfs::process::Process;
use tokio::signal::unix::{self, SignalKind};

const PASSED_ON: [Signal; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCONT];

/// Job control. They must not stop a holder, whose lease would then run out.
pub(crate) const STOPS: [Signal; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];

/// The signals to catch. An ignored one, as under `nohup`, is left out: if it were caught, the command
/// would no longer ignore it.
pub(crate) fn handled() -> io::Result<SigSet> {
    let ignored = Process::myself().and_then(|it| it.status()).map_err(io::Error::other)?.sigign;
    let all = PASSED_ON.into_iter().chain(STOPS);
    Ok(all.filter(|&signal| (ignored >> (signal as u32 - 1)) & 1 == 0).collect())
}

/// The child inherits `signals` blocked, so none of them ends or stops it before it is ready.
pub(crate) fn spawn_with_blocked(command: &mut Command, signals: SigSet) -> io::Result<Child> {
    let usual = signals.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let child = command.spawn();
    usual.thread_set_mask()?;
    child
}

/// Without this, a message from the background would raise SIGTTOU again and again.
pub(crate) fn write_despite_job_control() -> io::Result<()> {
    Ok(SigSet::from(SIGTTOU).thread_block()?)
}

pub(crate) struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// Also keeps job control from stopping this process.
    pub(crate) fn catch() -> io::Result<Self> {
        let mut signals = Self::catch_each(handled()?.iter())?;
        signals.0.retain(|(signal, _)| !STOPS.contains(signal));
        write_despite_job_control()?;
        Ok(signals)
    }

    pub(crate) fn catch_passed_on() -> io::Result<Self> {
        Self::catch_each(handled()?.iter().filter(|it| !STOPS.contains(it)))
    }

    fn catch_each(signals: impl Iterator<Item = Signal>) -> io::Result<Self> {
        let catch = |signal| Ok((signal, unix::signal(SignalKind::from_raw(signal as i32))?));
        // A handler stays for good. If the caller ignored SIGCHLD, exit statuses would be lost.
        drop(catch(SIGCHLD)?);
        signals.map(catch).collect::<io::Result<_>>().map(Self)
    }

    /// The next signal that is meant for the command.
    pub(crate) async fn next(&mut self) -> Signal {
        poll_fn(|cx| {
            let mut streams = self.0.iter_mut();
            let caught = streams
                .find_map(|(signal, stream)| stream.poll_recv(cx).is_ready().then_some(*signal));
            caught.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// The next signal that would have ended this process.
    pub(crate) async fn next_fatal(&mut self) -> Signal {
        loop {
            let signal = self.next().await;
            if signal != SIGCONT {
                return signal;
            }
        }
    }
}
