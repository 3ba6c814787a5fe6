//! The Consul gateway against Consul: three servers a side, and one HTTP client for both. Its
//! connections are spread evenly over the servers.

mod cluster;
mod connection;

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::sleep;

pub(crate) use self::cluster::ROLES;
use self::cluster::{Cluster, Side};
use self::connection::Connection;
use crate::case::{Case, Failure, Unit};
use crate::registry::{IN_FLIGHT, rate, run};

const PUTS: usize = 20_000;
const READS: usize = 10_000;
const KEYS: usize = 100_000;
const INSTANCES: usize = 10_000;
const PER_SERVICE: usize = 10;
const WAITERS: usize = 1000;

pub(crate) fn put() -> Result<Vec<Case>, Failure> {
    let measure = |side| run(async { put_keys(&Cluster::start(side).await?, PUTS).await });
    let (ours, theirs) = (|| measure(Side::Rota), || measure(Side::Consul));
    Ok(vec![Case::measure("consul/put-vs-consul", "writes/s", ours, theirs)?])
}

pub(crate) fn read() -> Result<Vec<Case>, Failure> {
    let filled = |side| {
        run(async {
            let cluster = Cluster::start(side).await?;
            register(&cluster).await.map(|()| cluster)
        })
    };
    let (ours, theirs) = (filled(Side::Rota)?, filled(Side::Consul)?);
    let measure = |cluster| run(async { Ok([health(cluster).await?, wake(cluster).await?]) });
    let cases = [
        ("consul/health-vs-consul", Unit::Rate("reads/s")),
        ("consul/wake-vs-consul", Unit::Cost("ms")),
    ];
    Ok(Case::measure_several(cases, || measure(&ours), || measure(&theirs))?.into())
}

pub(crate) fn memory() -> Result<Vec<Case>, Failure> {
    let measure = |side| {
        run(async {
            let cluster = Cluster::start(side).await?;
            register(&cluster).await?;
            put_keys(&cluster, KEYS).await?;
            sleep(Duration::from_secs(5)).await;
            Ok([cluster.resident_bytes()? / 1e6])
        })
    };
    let cases = [("consul/memory-vs-consul", Unit::Cost("MB a server"))];
    Ok(Case::measure_several(cases, || measure(Side::Rota), || measure(Side::Consul))?.into())
}

async fn put_keys(cluster: &Cluster, count: usize) -> Result<f64, Failure> {
    let key = |number: usize| format!("kv/app-{}/key-{number}", number % 100);
    let value = |number: usize| format!("{number:064}");
    let connections = cluster.connect(IN_FLIGHT).await?;
    let put = async move |it: &mut Rc<Connection>, number| {
        check(it.put(&key(number), value(number)).await?.trim_ascii() == b"true", "a write")
    };
    let rate = rate(&connections, count, put).await?;
    for (number, connection) in (0..count).step_by(97).zip(connections.iter().cycle()) {
        let (_, found) = connection.get(&format!("{}?raw", key(number))).await?;
        check(found == value(number), "a key")?;
    }
    Ok(rate)
}

/// Consul gets its instances through the catalog, which spares it the agents' own copies and timers.
async fn register(cluster: &Cluster) -> Result<(), Failure> {
    let side = cluster.side;
    let register = async move |it: &mut Rc<Connection>, number: usize| {
        let (name, id) =
            (format!("service-{}", number / PER_SERVICE), format!("instance-{number}"));
        let mut service = json!({
            "ID": id, "Address": format!("10.0.{}.{}", number >> 8, number & 255), "Port": 8080,
            "Tags": ["http", "v1"], "Meta": {"version": "1.2.3"},
        });
        let (path, body) = match side {
            Side::Rota => {
                (service["Name"], service["Check"]) =
                    (json!(name), json!({"TTL": "10h", "Status": "passing"}));
                ("agent/service/register", service)
            }
            Side::Consul => {
                service["Service"] = json!(name);
                let check = json!({
                    "CheckID": format!("service:{id}"), "Name": format!("Service '{name}' check"),
                    "ServiceID": id, "Status": "passing",
                });
                let node = format!("node-{}", number % PER_SERVICE);
                (
                    "catalog/register",
                    json!({"Node": node, "Address": "10.1.0.1", "Service": service, "Check": check}),
                )
            }
        };
        it.put(path, body.to_string()).await.map(drop)
    };
    rate(&cluster.connect(IN_FLIGHT).await?, INSTANCES, register).await.map(drop)
}

async fn health(cluster: &Cluster) -> Result<f64, Failure> {
    let read = async |it: &mut Rc<Connection>, turn: usize| {
        let name = format!("service-{}", turn * 7919 % (INSTANCES / PER_SERVICE));
        let (_, body) = it.get(&format!("health/service/{name}?passing")).await?;
        // To parse them all would measure the client.
        if !turn.is_multiple_of(100) {
            return check(body.len() > 500 * PER_SERVICE, "a service");
        }
        let entries: Vec<Value> = serde_json::from_slice(&body).map_err(Failure::other)?;
        check(
            entries.iter().filter(|it| it["Service"]["Service"] == name).count() == PER_SERVICE,
            "a service",
        )
    };
    rate(&cluster.connect(IN_FLIGHT).await?, READS, read).await
}

async fn wake(cluster: &Cluster) -> Result<f64, Failure> {
    let mut connections = cluster.connect(WAITERS + 1).await?;
    let writer = connections.remove(0);
    writer.put("kv/watched", "old".into()).await?;
    let (index, mut waiters) = (writer.get("kv/watched").await?.0, JoinSet::new());
    for connection in connections {
        waiters.spawn_local(async move {
            let (_, value) =
                connection.get(&format!("kv/watched?raw&index={index}&wait=1m")).await?;
            // The connection stays open until all have returned.
            check(value == "new", "a blocking query").map(|()| connection)
        });
    }
    sleep(Duration::from_secs(1)).await;
    let start = Instant::now();
    writer.put("kv/watched", "new".into()).await?;
    let returned = waiters.join_all().await;
    let time = start.elapsed().as_secs_f64() * 1e3;
    returned.into_iter().try_for_each(|it| it.map(drop)).map(|()| time)
}

fn check(holds: bool, what: &str) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::WrongAnswer(format!("for {what}"))) }
}
