//! The data directory: what it keeps, and when it is refused.

use std::fs;
use std::path::Path;

use name_server::{Mode, Record, Server, StartError, StoreError, Update};
use tempfile::TempDir;

use crate::{Outcome, Running, at, client_of, config, start, start_with, until};

/// With entries both in a checkpoint and in the log.
async fn stored() -> (TempDir, Vec<Record>) {
    let Running { client, server, folder } = start_with(|config| config.history = 5).await;
    for number in 0..33 {
        client.bind(format!("/n{number}"), at(&format!("host-{number}:1"))).await.unwrap();
    }
    until(async || server.status().await.unwrap().log_entries < 20).await;
    let records = client.export("/").await.unwrap();
    server.shutdown().await.unwrap();
    (folder, records)
}

async fn open(data: &Path) -> Result<Vec<Record>, StoreError> {
    let server = match Server::start(config(data)).await {
        Err(StartError::Store(error)) => return Err(error),
        started => started.unwrap(),
    };
    let records = client_of(&server).export("/").await.unwrap();
    server.shutdown().await.unwrap();
    Ok(records)
}

fn copy(from: &Path) -> TempDir {
    let to = tempfile::tempdir().unwrap();
    for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), to.path().join(file.file_name())).unwrap();
    }
    to
}

#[tokio::test]
async fn a_restart_keeps_every_entry_with_its_version() {
    let (folder, records) = stored().await;
    assert_eq!(records.len(), 34);
    assert_eq!(open(folder.path()).await.unwrap(), records);
}

#[tokio::test]
async fn renames_and_removals_reach_the_checkpoint() -> Outcome {
    let Running { client, server, folder } = start_with(|config| config.history = 1).await;
    let tree = |top: &str| {
        Update::new().create_context_all(format!("{top}/B"))?.bind(format!("{top}/B/c"), at("db:1"))
    };
    for update in [
        tree("/a")?.followed_by(tree("/gone")?),
        Update::new().rename("/a", "/Moved")?,
        Update::new().unbind_recursive("/gone")?,
        Update::new().rename("/moved/b", "/moved/b2")?.followed_by(tree("/A")?),
    ] {
        client.update(update).await?;
        for round in 0..4 {
            client.update(Update::new().rebind("/filler", at(&format!("db:{round}")))?).await?;
        }
        until(async || server.status().await.unwrap().log_entries < 4).await;
    }
    let records = client.export("/").await?;
    server.shutdown().await?;
    assert_eq!(open(folder.path()).await.unwrap(), records);
    Ok(())
}

#[tokio::test]
async fn a_directory_that_is_in_use_newer_or_of_other_settings_is_refused() -> Outcome {
    let Running { server, folder, .. } = start().await;
    assert!(matches!(open(folder.path()).await, Err(StoreError::InUse { .. })));
    server.shutdown().await?;

    let (mut zone, mut mode) = (config(folder.path()), config(folder.path()));
    zone.zone = "/eu".parse()?;
    mode.group = vec!["127.0.0.1:1".parse()?];
    (mode.mode, mode.advertise) = (Mode::Symmetric, mode.group.first().cloned());
    for config in [zone, mode] {
        let refusal = Server::start(config).await;
        assert!(matches!(refusal, Err(StartError::Store(StoreError::Mismatch { .. }))));
    }
    fs::write(folder.path().join("FORMAT"), "rota-names 3\n")?;
    assert!(matches!(
        open(folder.path()).await,
        Err(StoreError::NewerFormat { found: 3, supported: 2, .. })
    ));
    Ok(())
}

#[tokio::test]
async fn a_file_that_is_missing_empty_or_cut_short_is_damage() {
    let (folder, _) = stored().await;
    for file in ["FORMAT", "log.redb", "names.redb"] {
        let bytes = fs::read(folder.path().join(file)).unwrap();
        for kept in [None, Some(0), Some(bytes.len() / 2)] {
            let damaged = copy(folder.path());
            let path = damaged.path().join(file);
            kept.map_or_else(|| fs::remove_file(&path), |kept| fs::write(&path, &bytes[..kept]))
                .unwrap();
            let opened = open(damaged.path()).await;
            assert!(
                matches!(opened, Err(StoreError::Damaged { .. })),
                "{file} {kept:?}: {opened:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_flipped_bit_is_damage_unless_it_changes_nothing() {
    let (folder, records) = stored().await;
    for file in ["log.redb", "names.redb"] {
        let bytes = fs::read(folder.path().join(file)).unwrap();
        let used: Vec<_> = (0..bytes.len()).filter(|&at| !matches!(bytes[at], 0 | 0xff)).collect();
        let mut refusals = 0;
        for &at in used[..12].iter().chain(used.iter().step_by(used.len() / 40)) {
            let (damaged, mut bytes) = (copy(folder.path()), bytes.clone());
            bytes[at] ^= 1;
            fs::write(damaged.path().join(file), bytes).unwrap();
            match open(damaged.path()).await {
                Err(StoreError::Damaged { .. }) => refusals += 1,
                opened => assert_eq!(opened.unwrap(), records, "{file} at {at}"),
            }
        }
        assert!(refusals > 12, "{file}: {refusals}");
    }
}
