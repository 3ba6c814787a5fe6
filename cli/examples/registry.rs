//! Three processes on loopback fill one registry, with all five crates.
//!
//! Each holds a copy of a namespace. A thousand times it takes the distributed lock, binds the
//! next free number to a fresh UUID, tells the others, and releases. The program fails unless
//! the copies end up equal, with no number missing or claimed twice.
//!
//! ```text
//! cargo run --release --example registry [-- --noise FILE.wav]
//! ```

use std::io::{Write, stdin, stdout};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use lamport_clock::{Clock, LamportClock, Timestamp};
use mutex_algos::{Command, Event, Mutex, RicartAgrawala};
use naming_core::Namespace;
use protocol_core::Either::{Left, Right};
use protocol_core::{Broadcast, BroadcastEvent, Group, NodeId, Pair};
use protocol_net::{Config, Node};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use uuid_gen::{IdGenerator, SystemRng, Uuid, V7};

const PROCESSES: usize = 3;
const TURNS: usize = 1000;

/// Three processes on loopback take turns to fill one registry.
#[derive(Parser)]
struct Args {
    /// Mix debiased noise from this recording into the seed of the UUIDs
    #[arg(long, value_name = "FILE.wav")]
    noise: Option<PathBuf>,
    /// Run as this member; the program starts itself with it
    #[arg(long, hide = true)]
    member: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Claim {
    number: usize,
    id: Uuid,
    stamp: Timestamp<NodeId>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    if let Some(me) = args.member {
        return member(NodeId(me), args.noise)
            .await
            .with_context(|| format!("member {me} stopped"));
    }
    let start = Instant::now();
    let copies = supervise().await?;
    ensure!(copies.iter().all(|copy| *copy == copies[0]), "the copies differ");
    let total = PROCESSES * TURNS;
    for number in 0..total {
        let name = format!("/numbers/{number}");
        let id = &copies[0].resolve(&name)?[0];
        if number < 3 || number == total - 1 {
            writeln!(stdout(), "{name:13}  {id}")?;
        }
    }
    Ok(writeln!(
        stdout(),
        "{PROCESSES} processes claimed {total} numbers in {:.2?}: the copies are equal, and no \
         number is missing or claimed twice",
        start.elapsed()
    )?)
}

async fn member(me: NodeId, noise: Option<PathBuf>) -> Result<()> {
    let mut ids = V7::from_rng(match noise {
        Some(path) => seed_with_noise(&path).with_context(|| format!("{}", path.display()))?,
        None => SystemRng::new(),
    });
    let mut clock = LamportClock::new(me);
    let mut names = Namespace::new();
    names.create_context("/numbers")?;

    // Claims share the lock's FIFO links, so each arrives before the lock does.
    let group = Group::new(me, PROCESSES)?;
    let machine = Pair(Mutex::new(RicartAgrawala::new(group)), Broadcast::<Claim>::new(group));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let config = Config::numbered(me, &swap_addresses(listener.local_addr()?)?);
    let mut node = Node::start(machine, listener, config)?;

    let mut turns_left = [TURNS; PROCESSES];
    node.send(Left(Command::Acquire)).await?;
    while turns_left != [0; PROCESSES] {
        let claim = match node.next_event().await? {
            Left(Event::Granted(_)) => {
                let number = names.list("/numbers")?.len();
                let claim = Claim { number, id: ids.generate()?, stamp: clock.tick()? };
                node.send(Right(claim.clone())).await?;
                node.send(Left(Command::Release)).await?;
                if turns_left[me.index()] > 1 {
                    node.send(Left(Command::Acquire)).await?;
                }
                claim
            }
            Right(BroadcastEvent::Received { message: claim, .. }) => {
                clock.observe(&claim.stamp)?;
                claim
            }
            // A member that has every claim leaves, and by then nobody needs the lock.
            Left(Event::Failed(_)) if turns_left[me.index()] == 0 => continue,
            Right(BroadcastEvent::Interrupted(peer)) if turns_left[peer.index()] == 0 => continue,
            Left(Event::Failed(failure)) => bail!(failure),
            trouble => bail!("cannot go on after {trouble:?}"),
        };
        // A number that is claimed twice fails here.
        let name = format!("/numbers/{}", claim.number);
        names.bind(&name, claim.id)?;
        names.set_attribute(&name, "claimed", claim.stamp.to_string())?;
        turns_left[claim.stamp.node().index()] -= 1;
    }
    node.shutdown().await?;
    Ok(serde_json::to_writer(stdout(), &names)?)
}

fn seed_with_noise(recording: &Path) -> Result<SystemRng> {
    Ok(SystemRng::mixed_with(&mut entropy::Generator::open_wav(recording)?)?)
}

/// Tells the supervisor this member's address, and gets everyone's.
fn swap_addresses(own: SocketAddr) -> Result<Vec<SocketAddr>> {
    writeln!(stdout(), "{own}")?;
    let all: Vec<_> = stdin().lines().map(|line| Ok(line?.parse()?)).collect::<Result<_>>()?;
    ensure!(all.len() == PROCESSES, "the supervisor has gone");
    Ok(all)
}

/// Starts the members, introduces them to each other, and collects the copies that they print.
async fn supervise() -> Result<Vec<Namespace<Uuid>>> {
    let (mut members, mut addresses) = (Vec::new(), String::new());
    for me in 0..PROCESSES {
        let mut member = tokio::process::Command::new(std::env::current_exe()?)
            .args(std::env::args_os().skip(1))
            .arg(format!("--member={me}"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let mut pipe = BufReader::new(member.stdout.as_mut().context("no pipe")?);
        ensure!(pipe.read_line(&mut addresses).await? > 0, "member {me} did not start");
        members.push(member);
    }
    let mut running = JoinSet::new();
    for mut member in members {
        member.stdin.take().context("no pipe")?.write_all(addresses.as_bytes()).await?;
        running.spawn(member.wait_with_output());
    }
    let mut copies = Vec::new();
    while let Some(output) = running.join_next().await {
        let Output { status, stdout, .. } = output??;
        ensure!(status.success(), "a member failed, with {status}");
        copies.push(serde_json::from_slice(&stdout)?);
    }
    Ok(copies)
}
