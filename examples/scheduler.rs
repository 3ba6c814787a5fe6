//! A job scheduler in three processes, with no other service. One leads, and runs transfers between accounts:
//! two at a time, each with both its accounts locked. The first leader is paused, and the second is killed.
//!
//! ```text
//! cargo run --example scheduler
//! ```

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use mutex_algos::locks::{Config, Leader, LockError, Locks, Observation, Observer};
use mutex_algos::{Fenced, FencingToken};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// The environment variable that makes this program a node, and holds its number.
const NODE: &str = "SCHEDULER_NODE";
const LEASE: Duration = Duration::from_secs(1);
const PERMITS: usize = 2;

/// What a node prints for the parent process, which stands for the bank's database.
#[derive(Serialize, Deserialize)]
enum Report {
    Listening(String),
    Began(Job),
    Ended(Job),
    TermLost(FencingToken),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Job {
    term: FencingToken,
    slot: usize,
    accounts: [String; 2],
}

#[tokio::main]
async fn main() -> Result<()> {
    match env::var(NODE) {
        Ok(number) => node(&number).await,
        Err(_) => timeout(Duration::from_mins(1), demonstrate()).await?,
    }
}

/// A voter, and a candidate for as long as it runs.
async fn node(number: &str) -> Result<()> {
    // With fixed addresses, `Locks::bind(config, address)` does all of this.
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let me = listener.local_addr()?;
    report(&Report::Listening(me.to_string()));
    let voters = io::stdin().lines().next().context("no list of voters")??;
    let config = Config::new(voters.parse()?).max_lease(LEASE).new_group();
    let locks = Locks::join(config, &me.into(), listener)?;
    thread::spawn(|| {
        // The parent has gone.
        io::stdin().lines().for_each(drop);
        std::process::exit(0);
    });

    loop {
        let term = locks.elect("scheduler", number).await?;
        match term.run(schedule(&locks, term.token())).await.flatten() {
            Err(LockError::Lost(_)) => report(&Report::TermLost(term.token())),
            other => other?,
        }
    }
}

/// Dropping this future drops the set, which ends its jobs.
async fn schedule(locks: &Locks, term: FencingToken) -> Result<(), LockError> {
    let mut jobs = JoinSet::new();
    for number in 0.. {
        let accounts = [number % 5, (number * 3 + 1) % 5].map(|it: u64| format!("account/{it}"));
        jobs.spawn(transfer(locks.clone(), term, accounts));
        if jobs.len() > 2 * PERMITS
            && let Some(Ok(outcome)) = jobs.join_next().await
        {
            outcome?;
        }
    }
    Ok(())
}

async fn transfer(
    locks: Locks,
    term: FencingToken,
    accounts: [String; 2],
) -> Result<(), LockError> {
    let permit = locks.semaphore("transfers", PERMITS).acquire().await?;
    let both = locks.lock_all(&accounts).await?;
    let job = Job { term, slot: permit.slot(), accounts };
    let work = async {
        report(&Report::Began(job.clone()));
        sleep(Duration::from_millis(5)).await;
        report(&Report::Ended(job));
    };
    permit.run(both.run(work)).await?
}

fn report(report: &Report) {
    println!("{}", serde_json::to_string(report).expect("a report is plain data"));
}

/// The parent's view: the nodes, what they report, and who leads.
struct Bank {
    reports: mpsc::UnboundedReceiver<Report>,
    leaders: Observer,
    /// The jobs that have begun, behind the fence of the leaders' tokens.
    running: Fenced<Vec<Job>>,
    ended: BTreeMap<FencingToken, usize>,
    lost_terms: Vec<FencingToken>,
}

struct Node(Child);

async fn demonstrate() -> Result<()> {
    let (sender, mut reports) = mpsc::unbounded_channel();
    let start = |number| Node::start(number, sender.clone());
    let (mut nodes, mut voters) = ([start(0)?, start(1)?, start(2)?], Vec::new());
    while voters.len() < nodes.len()
        && let Some(Report::Listening(address)) = reports.recv().await
    {
        voters.push(address);
    }
    let voters = voters.join(",");
    for Node(child) in &mut nodes {
        writeln!(child.stdin.as_mut().context("no pipe")?, "{voters}")?;
    }
    let leaders = Locks::connect(Config::new(voters.parse()?))?.observe("scheduler")?;
    let (running, ended, lost_terms) = Default::default();
    let mut bank = Bank { reports, leaders, running, ended, lost_terms };

    let (first, term) = bank.watch_leader(FencingToken::default()).await?;
    println!("pausing node {first}");
    nodes[first].signal("STOP")?;
    let (second, next_term) = bank.watch_leader(term).await?;
    nodes[first].signal("CONT")?;
    while !bank.lost_terms.contains(&term) {
        bank.take_report().await?;
    }
    println!("node {first} wakes, and stops its jobs; killing node {second}");
    nodes[second].0.kill()?;
    bank.watch_leader(next_term).await?;
    Ok(())
}

impl Bank {
    /// Waits for a leader after this term, and for 20 of its jobs. Returns its node and its token.
    async fn watch_leader(&mut self, after: FencingToken) -> Result<(usize, FencingToken)> {
        let Leader { token, value, .. } = loop {
            match self.leaders.next().await.context("the observer has stopped")? {
                Observation::Leader(leader) if leader.token > after => break leader,
                _ => {}
            }
        };
        while self.ended.get(&token) < Some(&20) {
            self.take_report().await?;
        }
        let node = value.as_str().unwrap_or_default().parse()?;
        println!("node {node} leads with token {token}, and has run 20 transfers");
        Ok((node, token))
    }

    async fn take_report(&mut self) -> Result<()> {
        match self.reports.recv().await.context("all nodes have ended")? {
            Report::Began(job) if let Ok(running) = self.running.access(job.term) => {
                // The jobs of earlier terms can no longer end, so they are rolled back.
                running.retain(|other| other.term == job.term);
                let shares =
                    |other: &Job| other.accounts.iter().any(|it| job.accounts.contains(it));
                ensure!(!running.iter().any(shares), "two jobs have one account");
                ensure!(running.iter().all(|it| it.slot != job.slot), "two jobs have one slot");
                running.push(job);
            }
            Report::Ended(job) if let Ok(running) = self.running.access(job.term) => {
                running.retain(|other| *other != job);
                *self.ended.entry(job.term).or_default() += 1;
            }
            Report::Began(job) | Report::Ended(job) => {
                println!("token {} is turned away", job.term);
            }
            Report::TermLost(term) => self.lost_terms.push(term),
            Report::Listening(_) => {}
        }
        Ok(())
    }
}

impl Node {
    fn start(number: usize, reports: mpsc::UnboundedSender<Report>) -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        // As a test, this program runs its only test again, and prints a few lines of its own.
        command.args(["--nocapture", "--quiet"]).env(NODE, number.to_string());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().context("no pipe")?).lines();
        thread::spawn(move || {
            let mut all = lines.map_while(Result::ok).flat_map(|line| serde_json::from_str(&line));
            all.all(|report| reports.send(report).is_ok())
        });
        Ok(Self(child))
    }

    fn signal(&self, signal: &str) -> Result<()> {
        let kill = format!("kill -{signal} {}", self.0.id());
        ensure!(Command::new("sh").args(["-c", &kill]).status()?.success(), "{kill} failed");
        Ok(())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn jobs_go_on_after_a_leader_is_paused_and_another_is_killed() -> Result<()> {
    main()
}
