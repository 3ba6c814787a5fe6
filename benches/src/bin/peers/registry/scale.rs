//! One of our servers against another: whether a bind costs more beside much that it does not concern.

use std::time::Instant;

use name_server::naming_core::{Binding, Name};
use name_server::{Client, Gateway, Update, Watch};
use tokio::runtime::Builder;

use super::Registry;
use super::rota::Rota;
use crate::case::{Case, Failure, Unit};

const BINDS: usize = 2000;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

pub(crate) fn scale() -> Result<Vec<Case>, Failure> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let time = |publications, watches| runtime.block_on(bind_time(publications, watches));
    let mut cases = Vec::new();
    for (name, [publications, watches]) in
        [("names/10k-publications-vs-100", [100, 0]), ("names/10k-watches-vs-100", [0, 100])]
    {
        cases.extend(Case::measure_several(
            [(name, Unit::Cost("µs a bind"))],
            || time(100 * publications, 100 * watches),
            || time(publications, watches),
        )?);
    }
    Ok(cases)
}

async fn bind_time(publications: usize, watches: usize) -> Result<[f64; 1], Failure> {
    let server = Rota::start(1)?;
    let mut client = server.client_sets().await?.concat().remove(0);
    let _watches = fill(&client, publications, watches).await.map_err(Failure::other)?;
    let start = Instant::now();
    for number in 0..BINDS {
        super::Client::bind(&mut client, number..number + 1).await?;
    }
    Ok([start.elapsed().as_secs_f64() * 1e6 / BINDS as f64])
}

async fn fill(
    client: &Client,
    publications: usize,
    watches: usize,
) -> Result<Vec<Watch>, AnyError> {
    let list = Gateway::Dns.list(&Name::root())?;
    let mut update = Update::new().create_context_all(&list)?;
    for number in 0..publications {
        let context: Name = format!("/published/{number}").parse()?;
        let domain = list.child(&format!("d{number}.example"))?;
        update =
            update.create_context_all(&context)?.bind_to(domain, Binding::Reference(context))?;
    }
    client.import("/", update).await?;
    if client.publications("/").await?.len() != publications {
        return Err("a publication is missing".into());
    }
    let mut all = Vec::new();
    for number in 0..watches {
        all.push(client.watch(format!("/watched/{number}"), None).await?);
    }
    Ok(all)
}
