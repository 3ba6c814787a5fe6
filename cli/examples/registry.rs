//! Three processes on loopback fill one registry, with all five crates.
//!
//! Each holds a copy of a namespace. A thousand times it takes the distributed lock, binds the
//! next free number to a fresh UUID, tells the others, and releases. The program fails unless
//! the copies end up equal, with no number missing or claimed twice.
//!
//! ```text
//! cargo run --release --example registry [-- --noise FILE.wav]
//! ```

use std::io::{BufRead, BufReader, Write, stdin, stdout};
use std::net::SocketAddr;
use std::process::Stdio;
use std::{env, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use lamport_clock::{Clock, LamportClock};
use mutex_algos::protocol_core::Either::{Left, Right};
use mutex_algos::protocol_core::{Broadcast, BroadcastEvent, Group, NodeId, Pair};
use mutex_algos::protocol_net::{Config, Node};
use mutex_algos::{Command, Event, Mutex, RicartAgrawala};
use naming_core::Namespace;
use uuid_gen::{IdGenerator, SystemRng, Uuid, V7};

const PROCESSES: usize = 3;
const TURNS: usize = 1000;

#[derive(Parser)]
struct Args {
    /// Mix debiased noise from this recording into the seed of the UUIDs
    #[arg(long, value_name = "FILE.wav")]
    noise: Option<PathBuf>,
    /// Run as this member; the program starts itself with it
    #[arg(long, hide = true)]
    member: Option<u64>,
}

fn main() -> Result<()> {
    let Args { noise, member: me } = Args::parse();
    me.map_or_else(supervise, |me| member(NodeId(me), noise))
}

#[tokio::main(flavor = "current_thread")]
async fn member(me: NodeId, noise: Option<PathBuf>) -> Result<()> {
    let mut ids = V7::from_rng(match noise {
        Some(path) => SystemRng::mixed_with(&mut entropy::Generator::open_wav(path)?)?,
        None => SystemRng::new(),
    });
    let (mut clock, mut names) = (LamportClock::new(me), Namespace::new());

    // The supervisor takes this member's address, and gives back everyone's.
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    writeln!(stdout(), "{}", listener.local_addr()?)?;
    let all: Vec<SocketAddr> = stdin().lines().map(|it| Ok(it?.parse()?)).collect::<Result<_>>()?;
    ensure!(all.len() == PROCESSES, "the supervisor has gone");

    // Claims share the lock's FIFO links, so each arrives before the lock does.
    let group = Group::new(me, PROCESSES)?;
    let machine = Pair(Mutex::new(RicartAgrawala::new(group)), Broadcast::new(group));
    let mut node = Node::start(machine, listener, Config::numbered(me, &all))?;

    let mut turns_left = [TURNS; PROCESSES];
    node.send(Left(Command::Acquire)).await?;
    while turns_left != [0; PROCESSES] {
        let (number, id, stamp) = match node.next_event().await? {
            Left(Event::Granted(_)) => {
                let claim = (names.list("/")?.len(), ids.generate()?, clock.tick()?);
                node.send(Right(claim)).await?;
                node.send(Left(Command::Release)).await?;
                if turns_left[me.index()] > 1 {
                    node.send(Left(Command::Acquire)).await?;
                }
                claim
            }
            Right(BroadcastEvent::Received { message: claim, .. }) => {
                clock.observe(&claim.2)?;
                claim
            }
            // A member that has every claim leaves, and by then nobody needs the lock.
            Left(Event::Failed(_)) if turns_left[me.index()] == 0 => continue,
            Right(BroadcastEvent::Interrupted(peer)) if turns_left[peer.index()] == 0 => continue,
            trouble => bail!("member {me} cannot go on after {trouble:?}"),
        };
        // A number that is claimed twice fails here.
        names.bind(format!("/{number}"), id)?;
        names.set_attribute(format!("/{number}"), "claimed", stamp.to_string())?;
        turns_left[stamp.node().index()] -= 1;
    }
    node.shutdown().await?;
    Ok(serde_json::to_writer(stdout(), &names)?)
}

/// Starts the members, introduces them to each other, and checks the copies that they print.
fn supervise() -> Result<()> {
    let (mut members, mut addresses) = (Vec::new(), String::new());
    for me in 0..PROCESSES {
        let mut command = std::process::Command::new(env::current_exe()?);
        command.args(env::args_os().skip(1)).arg(format!("--member={me}"));
        let mut member = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut output = BufReader::new(member.stdout.take().context("no pipe")?);
        ensure!(output.read_line(&mut addresses)? > 0, "member {me} did not start");
        members.push((member, output));
    }
    for (member, _) in &mut members {
        member.stdin.take().context("no pipe")?.write_all(addresses.as_bytes())?;
    }
    let mut copies = Vec::<Namespace<Uuid>>::new();
    for (mut member, output) in members {
        copies.push(serde_json::from_reader(output).context("a member has failed")?);
        member.wait()?;
    }
    ensure!(copies.iter().all(|copy| *copy == copies[0]), "the copies differ");
    let ids = (0..PROCESSES * TURNS).map(|number| copies[0].resolve(format!("/{number}")));
    let ids: Vec<_> = ids.collect::<Result<_, _>>()?;
    let (count, last) = (ids.len(), ids[ids.len() - 1][0]);
    Ok(writeln!(
        stdout(),
        "{PROCESSES} equal copies of {count} numbers; the last is bound to {last}"
    )?)
}
