//! Worker processes: this program starts itself again, with a role for the child to run.
//!
//! A worker prints its address, reads its setup from standard input, and prints a line once it is
//! ready.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::case::Failure;

/// The environment variable that holds the role's name and the worker's number.
const ROLE: &str = "ROTA_ROLE";

/// A name, and the function that a worker runs. The function gets the worker's number.
pub(crate) type Role = (&'static str, fn(usize) -> Result<(), Failure>);

/// A child process that is killed when this is dropped.
pub(crate) struct Process(pub(crate) Child);

pub(crate) struct Workers {
    pub(crate) members: Vec<Worker>,
    /// The workers' addresses, separated by commas.
    pub(crate) addresses: String,
}

pub(crate) struct Worker {
    pub(crate) process: Process,
    lines: io::Lines<BufReader<ChildStdout>>,
}

/// What the parent sends to each worker before it starts.
pub(crate) struct Setup {
    /// Where the servers are, or whatever else the role needs.
    pub(crate) setting: String,
    /// [`Workers::addresses`].
    pub(crate) addresses: String,
}

/// Runs this process's role, if it was started as a worker.
pub(crate) fn run_role(roles: &[Role]) -> Option<Result<(), Failure>> {
    let role = std::env::var(ROLE).ok()?;
    let (name, number) = role.split_once(' ')?;
    let (_, run) = roles.iter().find(|(known, _)| *known == name)?;
    Some(run(number.parse().ok()?))
}

/// Runs a role that needs tokio.
#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run_async(
    role: impl Future<Output = Result<(), Failure>> + Send + 'static,
) -> Result<(), Failure> {
    // tokio polls its sockets once more before each wake-up of `main`, but not of a task.
    tokio::spawn(role).await.map_err(Failure::other)?
}

impl Workers {
    pub(crate) fn spawn((name, _): Role, size: usize) -> Result<Self, Failure> {
        let (mut members, mut addresses) = (Vec::new(), Vec::new());
        for number in 0..size {
            let mut command = Command::new(std::env::current_exe()?);
            command
                .env(ROLE, format!("{name} {number}"))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped());
            let mut process = Process(command.spawn()?);
            let lines = BufReader::new(process.0.stdout.take().expect("it is piped")).lines();
            let mut worker = Worker { process, lines };
            addresses.push(worker.line()?);
            members.push(worker);
        }
        Ok(Self { members, addresses: addresses.join(",") })
    }

    /// Sends each worker its [`Setup`], and returns once all are ready.
    pub(crate) fn set_up(&mut self, setting: &str) -> Result<(), Failure> {
        let setup = format!("{setting}\n{}", self.addresses);
        self.members.iter().try_for_each(|worker| worker.send(&setup))?;
        self.members.iter_mut().try_for_each(|worker| worker.line().map(drop))
    }
}

impl Worker {
    pub(crate) fn send(&self, line: &str) -> io::Result<()> {
        writeln!(self.process.0.stdin.as_ref().expect("it is piped"), "{line}")
    }

    pub(crate) fn line(&mut self) -> Result<String, Failure> {
        Ok(self.lines.next().ok_or_else(|| Failure::other("a child process ended early"))??)
    }
}

impl Setup {
    pub(crate) fn get(own_address: &str) -> io::Result<Self> {
        println!("{own_address}");
        Ok(Self { setting: read_line()?, addresses: read_line()? })
    }
}

/// Reports that this worker is ready, and waits for a line from the parent.
pub(crate) fn report_ready() -> io::Result<String> {
    println!("ready");
    read_line()
}

pub(crate) fn read_line() -> io::Result<String> {
    io::stdin().lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}

impl Process {
    pub(crate) fn resident_bytes(&self) -> Result<f64, Failure> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
        Ok(1024.0 * kib.unwrap_or_default().trim().parse::<f64>().map_err(Failure::other)?)
    }

    /// User plus system time, over all threads.
    pub(crate) fn cpu_seconds(&self) -> Result<f64, Failure> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
        let hundredths = fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>();
        Ok(hundredths.map_err(Failure::other)? / 100.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
