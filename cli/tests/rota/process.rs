//! A child process that a test talks to in lines.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// It is killed when this is dropped.
pub(crate) struct Process {
    child: Child,
    output: BufReader<ChildStdout>,
}

pub(crate) fn rota(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rota"));
    command.args(words.split_whitespace());
    command
}

/// The exit status, the output and the messages.
pub(crate) fn finish(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// Runs the calling test again with a network, mounts and host names of its own, and `test` only there.
pub(crate) fn on_a_private_network(test: impl FnOnce()) {
    if env::var_os("ROTA_TEST_PRIVATE_NETWORK").is_some() {
        return test();
    }
    let mut again = Command::new("unshare");
    again.args([
        "--net",
        "--mount",
        "--uts",
        "sh",
        "-c",
        "ip link set lo up && exec \"$0\" --ignored --exact \"$1\"",
    ]);
    again.arg(env::current_exe().unwrap()).arg(thread::current().name().unwrap());
    let (status, output, messages) = finish(again.env("ROTA_TEST_PRIVATE_NETWORK", "1"));
    assert!(status == 0 && output.contains("1 passed"), "{output}{messages}");
}

#[track_caller]
pub(crate) fn until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_mins(1), "it never came true");
        sleep(Duration::from_millis(10));
    }
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self::start_with_messages_to(command, Stdio::null())
    }

    pub(crate) fn start_with_messages_to(command: &mut Command, file: impl Into<Stdio>) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(file);
        let mut child = command.spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// Empty once the output has ended.
    pub(crate) fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    /// It ends only when every process that inherited the output has.
    pub(crate) fn rest(&mut self) -> String {
        let mut rest = String::new();
        self.output.read_to_string(&mut rest).unwrap();
        rest
    }

    /// A process that has ended is told nothing.
    pub(crate) fn tell(&mut self, line: &str) {
        let _ = writeln!(self.child.stdin.as_ref().unwrap(), "{line}");
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// The most memory that it has held so far.
    pub(crate) fn peak_bytes(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
    }

    #[track_caller]
    pub(crate) fn status(mut self) -> Option<i32> {
        until(|| self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
