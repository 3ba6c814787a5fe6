//! Mirrors, registrations that change, and exports while the names do.

use std::time::Duration;

use name_server::naming_core::ReadDirectory;
use name_server::{Client, Mirror, Offer, Record, Server, Update};

use crate::{Outcome, Running, at, config, start, until};

fn many(context: &str, count: usize) -> Update {
    let bind = |all: Update, number| all.bind(format!("{context}/n{number}"), at("db:1")).unwrap();
    (0..count).fold(Update::new().create_context_all(context).unwrap(), bind)
}

async fn catches_up(mirror: &mut Mirror, client: &Client, top: &str) {
    let expected = client.export(top).await.unwrap_or_default();
    let copy = |mirror: &Mirror| -> Vec<Record> {
        mirror.directory().records().filter(|it| it.name.to_string().starts_with(top)).collect()
    };
    while copy(mirror) != expected {
        tokio::time::timeout(Duration::from_mins(1), mirror.changed()).await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_mirror_follows_commits_and_reads_again_after_a_large_one() -> Outcome {
    let running = start().await;
    let client = &running.client;
    let mut mirror = client.mirror("/a/svc").await?;
    let leased = Update::new().lease("/a/svc/n1", Duration::from_secs(1000))?;
    for update in [
        many("/a/svc", 3),
        many("/other", 3),
        leased.clone(),
        leased,
        Update::new().unbind("/a/svc/n0")?,
    ] {
        client.update(update).await?;
        catches_up(&mut mirror, client, "/a/svc").await;
    }
    let early = mirror.directory();
    assert!(early.find(&"/other".parse()?).is_none());

    client.import("/a/svc/big", many("/a/svc/big", 20_000)).await?;
    catches_up(&mut mirror, client, "/a/svc").await;
    client.update(Update::new().rename("/a", "/b")?).await?;
    catches_up(&mut mirror, client, "/a/svc").await;
    assert_eq!(early.names().len(), 4);
    Ok(())
}

#[tokio::test]
async fn a_mirror_says_that_it_is_stalled_until_its_server_is_back() -> Outcome {
    let Running { server, folder, .. } = start().await;
    let mut settings = name_server::ClientConfig::new([server.local_addr()]);
    settings.timeout = Duration::from_secs(1);
    let (client, mut again) = (Client::new(settings)?, config(folder.path()));
    let mut mirror = client.mirror("/").await?;
    again.listen = server.local_addr().into();
    server.shutdown().await?;
    mirror.changed().await?;
    assert!(mirror.is_stalled());
    let _server = Server::start(again).await?;
    until(async || !mirror.is_stalled()).await;
    Ok(())
}

#[tokio::test]
async fn a_changed_attribute_of_a_registration_survives_the_loss_of_its_entry() -> Outcome {
    let running = start().await;
    let client = &running.client;
    let offer = Offer::new(at("db:1")).attribute("role", "standby").attribute("zone", "a");
    let registration = client.register("/db", offer.lease(Duration::from_secs(1))).await?;
    registration.set_attribute("Role", "primary").await?;
    registration.set_attribute_values("zone", [""; 0]).await?;
    assert!(registration.set_attribute("", "x").await.is_err());
    let is_as_changed = async || {
        client.entry("/db").await.is_ok_and(|it| {
            it.attribute("role").is_some_and(|role| role.texts().eq(["primary"]))
                && it.attribute("zone").is_none()
        })
    };
    assert!(is_as_changed().await);
    client.unbind("/db").await?;
    until(is_as_changed).await;
    Ok(())
}

#[tokio::test]
async fn a_registration_that_was_taken_over_does_not_take_the_name_back() -> Outcome {
    let running = start().await;
    let offer = |role| Offer::new(at("db:1")).attribute("run", role);
    let old =
        running.client.register("/db", offer("old").lease(Duration::from_millis(300))).await?;
    let _new = running.client.register("/db", offer("new")).await?;
    until(async || old.last_error().is_some()).await;
    assert!(old.set_attribute("run", "again").await.is_err());
    old.release().await?;
    assert_eq!(running.client.entry("/db").await?.attribute("run").unwrap().text(), Some("new"));
    Ok(())
}
