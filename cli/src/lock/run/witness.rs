//! A process in the group that `run` shares with its command.
//!
//! A signal that it catches went to the whole group, so the command has it already. It also undoes
//! job control, because a suspended holder would keep everyone else waiting.

use std::fs::File;
use std::time::Duration;
use std::{io, process, thread};

use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};

use super::message::{Catcher, Order, send};
use crate::signals::{STOPS, handled};

/// The witness starts with the signals blocked. Its output leads to the supervisor, and its input ends when
/// `run` does.
pub(in crate::lock) fn run() -> io::Result<()> {
    let (stops, others): (Vec<_>, Vec<_>) = handled()?.iter().partition(|it| STOPS.contains(it));
    let [stops, others] = [stops, others].map(SigSet::from_iter);
    thread::Builder::new().spawn(move || {
        while let Ok(stop) = stops.wait() {
            // `fg` sends no signal to a job of which a part still runs.
            while stop != Signal::SIGTSTP && is_in_the_background() {
                thread::sleep(Duration::from_millis(50));
            }
            // A pager or an editor first resets the terminal, and then stops itself.
            let pauses: &[u64] = if stop == Signal::SIGTSTP { &[0, 50, 200, 750] } else { &[0] };
            for &pause in pauses {
                thread::sleep(Duration::from_millis(pause));
                // That is the whole group, and it cannot fail for a member.
                let _ = kill(Pid::from_raw(0), Signal::SIGCONT);
            }
        }
    })?;
    thread::Builder::new().spawn(move || {
        while let Ok(signal) = others.wait() {
            if send(io::stdout(), &Order::Caught(signal as i32, Catcher::Witness)).is_err() {
                process::exit(0);
            }
        }
    })?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

fn is_in_the_background() -> bool {
    File::open("/dev/tty")
        .is_ok_and(|terminal| tcgetpgrp(terminal).is_ok_and(|front| front != getpgrp()))
}
