//! The time from a leader's resignation until an observer sees its successor.
//!
//! Two candidates and the observer are in this process, each with a connection of its own.

use std::time::{Duration, Instant};

use mutex_algos::locks::Observation;
use tokio::time::sleep;

use super::roles::connect_to;
use crate::case::Failure;
use crate::etcd::{Client, messages};

const RESIGNATIONS: usize = 101;

/// Time for the next candidate's request to be queued.
const PAUSE: Duration = Duration::from_millis(15);

/// The median, in microseconds.
#[tokio::main(flavor = "current_thread")]
pub(super) async fn ours(voters: &str) -> Result<f64, Failure> {
    let candidates = [connect_to(voters)?, connect_to(voters)?];
    let mut observer = connect_to(voters)?.observe("leader").map_err(Failure::other)?;
    let mut term = candidates[0].elect("leader", "0").await.map_err(Failure::other)?;
    let mut times = Vec::new();
    for round in 1..=RESIGNATIONS {
        let (locks, value) = (candidates[round % 2].clone(), round.to_string());
        let next = tokio::spawn(async move { locks.elect("leader", round.to_string()).await });
        sleep(PAUSE).await;
        let began = Instant::now();
        drop(term);
        let is_next =
            |seen: Observation| seen.leader().is_some_and(|it| it.value.as_str() == Some(&value));
        while !is_next(observer.next().await.ok_or_else(ended)?) {}
        times.push(began.elapsed());
        term = next.await.map_err(Failure::other)?.map_err(Failure::other)?;
    }
    term.resign().await;
    Ok(median(times))
}

#[tokio::main(flavor = "current_thread")]
pub(super) async fn of_etcd(urls: &str) -> Result<f64, Failure> {
    let mut candidates = Vec::new();
    for _ in 0..2 {
        let (_, mut etcd) = Client::of_leader(urls).await?;
        let lease = etcd.grant_lease(60).await?;
        candidates.push((etcd, lease));
    }
    let campaign = |round: usize| {
        let (mut etcd, lease) = candidates[round % 2].clone();
        let campaign = Campaign { name: "leader".into(), lease, value: round.to_string() };
        tokio::spawn(async move {
            let Elected { key } = etcd.call("/v3electionpb.Election/Campaign", campaign).await?;
            Ok::<_, Failure>(async move {
                etcd.call::<_, ()>("/v3electionpb.Election/Resign", Resign { key }).await
            })
        })
    };
    let (_, mut etcd) = Client::of_leader(urls).await?;
    let mut resign = campaign(0).await.map_err(Failure::other)??;
    let mut observer =
        etcd.stream("/v3electionpb.Election/Observe", Observe { name: "leader".into() }).await?;
    let mut times = Vec::new();
    for round in 1..=RESIGNATIONS {
        let (next, value) = (campaign(round), round.to_string());
        sleep(PAUSE).await;
        let (began, resigned) = (Instant::now(), tokio::spawn(resign));
        let is_next = |Leader { entry }| entry.is_some_and(|entry| entry.value == value);
        while !is_next(observer.message().await.map_err(Failure::other)?.ok_or_else(ended)?) {}
        times.push(began.elapsed());
        resigned.await.map_err(Failure::other)??;
        resign = next.await.map_err(Failure::other)??;
    }
    resign.await?;
    Ok(median(times))
}

fn ended() -> Failure {
    Failure::WrongAnswer("an observer has ended".into())
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64() * 1e6
}

messages! {
    Campaign { name: String = [string, tag = 1], lease: i64 = [int64, tag = 2], value: String = [string, tag = 3] }
    Observe { name: String = [string, tag = 1] }
    Leader { entry: Option<Entry> = [message, tag = 2] }
    Entry { value: String = [string, tag = 5] }
    Elected { key: Vec<u8> = [bytes, tag = 2] }
    Resign { key: Vec<u8> = [bytes, tag = 1] }
}
