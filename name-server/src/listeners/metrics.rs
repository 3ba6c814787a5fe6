//! Prometheus metrics over HTTP. They are counts, and show no name.

use std::sync::Weak;

use name_client::Role;
use protocol_net::metrics::{self, Sample};
use tokio::net::TcpListener;

use crate::consensus::Member;
use crate::error::StopError;

pub(crate) async fn serve(listener: TcpListener, member: Weak<Member>) -> Result<(), StopError> {
    metrics::serve(listener, move || {
        let member = member.upgrade();
        async move { Some(sample(&*member?).await) }
    })
    .await
}

async fn sample(member: &Member) -> Sample {
    let status = member.status().await;
    let node = member.host.lock().await;
    let counters = vec![
        ("requests", "Requests from clients and other servers", node.machine.requests_received()),
        ("commits", "Updates that have changed something", member.commits(&node)),
        (
            "conflicts",
            "Writes that have lost to a newer one",
            node.effect_handler.handler.conflicts,
        ),
    ];
    let is_recent = member.is_recent(&node);
    drop(node);
    let is_serving = matches!(status.role, Role::Primary | Role::Secondary | Role::Symmetric);
    let gauges = vec![
        ("entries", "Names in the zone", status.names as f64),
        ("zone_bytes", "The memory that the names take", status.size as f64),
        ("zone_limit_bytes", "This server's limit on that", status.max_size as f64),
        (
            "is_primary",
            "Whether this server is the primary",
            f64::from(status.role == Role::Primary),
        ),
        ("is_in_touch", "Whether it is a working member of its group", f64::from(is_serving)),
        ("members", "Members of the group", status.members.len() as f64),
        (
            "lag_seconds",
            "Time since it was last known to have every write",
            status.lag.map_or(f64::MAX, |lag| lag.as_secs_f64()),
        ),
        ("log_entries", "Entries of the log beyond the last checkpoint", status.log_entries as f64),
        (
            "connections",
            "Connections that it has accepted",
            member.setup.endpoint.connections() as f64,
        ),
    ];
    let not_ready = match (is_serving, is_recent) {
        (false, _) => Some("it is not a working member of its group".to_owned()),
        (_, false) => Some("it has not caught up with its group".to_owned()),
        _ => None,
    };
    Sample { prefix: "rota_names", counters, gauges, not_ready }
}
