//! The command's parent. It outlives every descendant, and stops them before the lease ends.
//!
//! It needs nothing more from `run`, which may be killed or stopped, and it has a process group of its
//! own, so that it survives what is sent to the job.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader};
use std::os::fd::RawFd;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use mutex_algos::locks::Voters;
use mutex_algos::protocol_net::monotonic;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, close, getpgrp, getpid, setpgid};
use rustix::process::{WaitOptions, wait};
use signal_hook::iterator::Signals;

use super::descendants::{Descendants, list};
use super::forward::{Forwarder, signal_and_wake};
use super::helpers::helper;
use super::last_will::LastWill;
use super::message::{Catcher, Order, Report, send};
use crate::failure::note;
use crate::signals::{STOPS, handled, write_despite_job_control};

/// A sleep does not count a suspend, so the clock is read this often.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

/// The time between SIGTERM and SIGKILL. It is shorter if the lease ends sooner.
const LONGEST_GRACE: Duration = Duration::from_secs(10);

/// How long after the command exits the user is told which processes still keep the lock held.
const QUIET_WAIT: Duration = Duration::from_secs(3);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// An inherited pipe from `run` and the witness
    orders: RawFd,
    /// An inherited pipe to `run`
    reports: RawFd,
    #[arg(long)]
    close: bool,
    #[arg(long, value_parser = |json: &str| serde_json::from_str::<LastWill>(json))]
    will: Option<LastWill>,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

enum Event {
    Order(Order),
    RunIsGone,
    /// The command has exited, with this wait status.
    Exited(i32),
    AllExited,
}

/// When to send SIGTERM and SIGKILL, if no renewal comes.
struct Schedule {
    term_at: Duration,
    kill_at: Duration,
}

impl Schedule {
    /// Sends SIGTERM after three quarters of the time to `deadline`, and SIGKILL after nine tenths.
    fn before(deadline: Duration) -> Self {
        let left = deadline.saturating_sub(monotonic());
        let [term_at, kill_at] = [left / 4, left / 10].map(|it| deadline.saturating_sub(it));
        Self { term_at, kill_at }
    }
}

/// The supervisor starts with the signals blocked, in the process group of `run`.
pub(in crate::lock) fn run(args: &Args) -> io::Result<()> {
    let orders = File::open(format!("/proc/self/fd/{}", args.orders))?;
    let reports = File::options().write(true).open(format!("/proc/self/fd/{}", args.reports))?;
    close(args.orders)?;
    let (descendants, handled) = (Descendants::adopt()?, handled()?);
    let mut signals = Signals::new(handled.iter().map(|signal| signal as i32))?;
    handled.thread_unblock()?;

    let mut orders = serde_json::Deserializer::from_reader(BufReader::new(orders)).into_iter();
    // The witness may first report signals that this process has caught too.
    let Some(schedule) = orders.by_ref().map_while(Result::ok).find_map(|order| match order {
        Order::Until(deadline) => Some(Schedule::before(deadline)),
        _ => None,
    }) else {
        return Ok(());
    };
    if monotonic() >= schedule.term_at {
        return send(&reports, &Report::Stopping);
    }
    let mut launcher = helper("launcher");
    launcher.args([getpid().to_string(), args.reports.to_string()]).arg("--").args(&args.command);
    let command = match launcher.spawn() {
        Ok(launcher) => launcher.id(),
        Err(error) => return send(&reports, &Report::not_started(&error)),
    };

    let (sender, events) = mpsc::channel();
    let mut supervisor = Supervisor {
        descendants: &descendants,
        events,
        reports: &reports,
        voters: None,
        is_run_gone: false,
    };
    let supervised = (|| {
        let forwarder = Forwarder::new(&descendants, getpgrp());
        close(args.reports)?;
        // The launcher waits for this.
        setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
        write_despite_job_control()?;
        // These may have come before there was a command to get them.
        for signal in signals.pending().filter_map(meant_for_the_command) {
            signal_and_wake(&descendants, signal, |_| true);
        }
        feed(&sender, move |tell| reap(command, tell))?;
        feed(&sender, move |tell| {
            orders.map_while(Result::ok).map(Event::Order).for_each(tell);
            tell(Event::RunIsGone);
        })?;
        feed(&sender, move |tell| {
            let caught = |signal| Event::Order(Order::Caught(signal, Catcher::Supervisor));
            signals.forever().map(caught).for_each(tell);
        })?;
        io::Result::Ok(supervisor.watch(schedule, forwarder, args.close))
    })();
    let (report, survivors) = match supervised {
        Ok(Some(status)) => (Report::Ended(status), None),
        _ => (Report::Stopping, descendants.kill().err()),
    };
    // If `run` is still there, it adopts what is left and names it, or else releases the lock.
    if supervisor.is_run_gone || send(&reports, &report).is_err() {
        match (survivors, args.will.clone().zip(supervisor.voters)) {
            (Some(survivors), _) => note(format_args!("rota: {survivors}")),
            (None, Some((will, voters))) => will.carry_out(voters),
            (None, None) => {}
        }
    }
    supervised.map(drop)
}

struct Supervisor<'a> {
    descendants: &'a Descendants,
    events: Receiver<Event>,
    reports: &'a File,
    voters: Option<Voters>,
    is_run_gone: bool,
}

impl Supervisor<'_> {
    /// Returns the command's wait status once the lock can be released, or `None` once it is time to kill.
    fn watch(
        &mut self,
        mut schedule: Schedule,
        mut forwarder: Forwarder<'_>,
        close: bool,
    ) -> Option<i32> {
        let (mut status, mut explain_at) = (None, None);
        while let Some(left) = schedule.term_at.checked_sub(monotonic()) {
            let sleep = left.min(forwarder.time_left().unwrap_or(LONGEST_SLEEP));
            match self.events.recv_timeout(sleep) {
                Ok(Event::Order(Order::Until(deadline))) => schedule = Schedule::before(deadline),
                Ok(Event::Order(Order::Caught(signal, catcher))) => {
                    if let Some(signal) = meant_for_the_command(signal) {
                        forwarder.note(signal, catcher);
                    }
                }
                Ok(Event::Exited(status)) if close => return Some(status),
                Ok(Event::Exited(its)) => {
                    (status, explain_at) = (Some(its), Some(monotonic() + QUIET_WAIT));
                    self.report(Report::Waiting);
                }
                Ok(Event::AllExited) => return status,
                Ok(Event::Order(Order::Voters(list))) => self.voters = list.parse().ok(),
                Ok(Event::Order(Order::Stop)) => break,
                Ok(Event::RunIsGone) => {
                    self.is_run_gone = true;
                    break;
                }
                Err(_) => {}
            }
            for (signal, refused) in forwarder.forward_due() {
                say(format!("{signal} could not be passed on to {}", list(&refused)));
            }
            if explain_at.take_if(|at| *at <= monotonic()).is_some() {
                let whom = list(&self.descendants.running());
                say(format!("the command has exited; the lock stays held for {whom}"));
            }
        }
        self.ask_to_end(schedule.kill_at.min(monotonic() + LONGEST_GRACE));
        None
    }

    fn ask_to_end(&self, kill_at: Duration) {
        self.report(Report::Stopping);
        if monotonic() < kill_at {
            signal_and_wake(self.descendants, Signal::SIGTERM, |_| true);
        }
        while let Some(left) = kill_at.checked_sub(monotonic()) {
            if let Ok(Event::AllExited) = self.events.recv_timeout(left.min(LONGEST_SLEEP)) {
                return;
            }
        }
    }

    fn report(&self, report: Report) {
        // `run` may be gone.
        let _ = send(self.reports, &report);
    }
}

fn meant_for_the_command(signal: i32) -> Option<Signal> {
    Signal::try_from(signal).ok().filter(|signal| !STOPS.contains(signal))
}

/// Runs a source of events on a thread of its own.
fn feed(
    events: &Sender<Event>,
    source: impl FnOnce(&dyn Fn(Event)) + Send + 'static,
) -> io::Result<()> {
    let events = events.clone();
    thread::Builder::new().spawn(move || source(&|event| drop(events.send(event)))).map(drop)
}

fn reap(command: u32, tell: &dyn Fn(Event)) {
    // An orphan may get the command's pid later.
    let mut command = Some(command.cast_signed());
    loop {
        match wait(WaitOptions::UNTRACED) {
            // A program that reads Ctrl-Z as a key stops only itself.
            Ok(Some((pid, status))) if status.stopped() => {
                if status.stopping_signal() == Some(Signal::SIGTSTP as i32) {
                    let _ = kill(Pid::from_raw(pid.as_raw_pid()), Signal::SIGCONT);
                }
            }
            Ok(Some((pid, status))) if command.take_if(|it| *it == pid.as_raw_pid()).is_some() => {
                tell(Event::Exited(status.as_raw()));
            }
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(_) => return tell(Event::AllExited),
        }
    }
}

/// A standard error that nobody reads must not hold up the schedule.
fn say(message: String) {
    let _ = thread::Builder::new().spawn(move || note(format_args!("rota: {message}")));
}
