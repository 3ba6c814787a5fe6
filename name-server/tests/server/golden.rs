//! Data directories, exports, tokens and settings of the first release. None is ever written anew: a
//! later format gets files of its own beside them.
//!
//! Each directory has every kind of binding in its checkpoint. The log after that has many kinds of
//! action, and with a primary also refused updates and a batch in two pieces. The key was made for
//! these tests, and guards nothing.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flate2::read::GzDecoder;
use name_server::naming_core::{self, Rights};
use name_server::{
    Client, ClientConfig, ConfigFile, Error, Gateway, Grant, Mode, PublicKey, Server, ServerConfig,
    SigningKey, Token,
};
use tokio::net::UdpSocket;

use crate::backup::{export, import};
use crate::{Outcome, Running, at, config, start, until};

fn golden(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/server/golden").join(file)
}

fn golden_export(mode: Mode) -> String {
    fs::read_to_string(golden(&format!("{mode}.jsonl"))).unwrap()
}

/// A revocation loses its lease in an import, and as a symmetric member starts.
fn migrated(export: &str) -> String {
    export.replace(r#"["revoked"],"expires":"2426-04-27T16:00:00Z""#, r#"["revoked"]"#)
}

/// The entries of an export, but for the marks that symmetric members keep of their serials.
fn without_marks(export: &str) -> Vec<&str> {
    export.lines().skip(1).filter(|it| !it.starts_with(r#"{"name":".published/serials"#)).collect()
}

async fn exported(client: &Client, context: &str) -> String {
    String::from_utf8(export(client, context).await).unwrap()
}

fn holder(token: &str, server: &Server) -> Client {
    let mut config = ClientConfig::new([server.local_addr()]);
    config.token = Some(Token::load(golden(&format!("{token}.token"))).unwrap());
    config.timeout = Duration::from_secs(30);
    Client::new(config).unwrap()
}

/// A store remembers its server's address. That is only advertised here, and nobody dials it.
fn settings(mode: Mode, data: &Path) -> ServerConfig {
    let mut config = config(data);
    (config.mode, config.token_key) = (mode, Some(PublicKey::load(golden("token.pub")).unwrap()));
    config.group = vec!["127.0.0.1:1".parse().unwrap()];
    (config.advertise, config.dns) = (config.group.first().cloned(), Some(config.listen.clone()));
    config
}

async fn start_on_a_copy(mode: Mode) -> Running {
    let (from, folder) = (golden(&mode.to_string()), tempfile::tempdir().unwrap());
    fs::copy(from.join("FORMAT"), folder.path().join("FORMAT")).unwrap();
    for file in ["log.redb", "names.redb"] {
        let mut packed = GzDecoder::new(File::open(from.join(format!("{file}.gz"))).unwrap());
        io::copy(&mut packed, &mut File::create(folder.path().join(file)).unwrap()).unwrap();
    }
    let server = Server::start(settings(mode, folder.path())).await.unwrap();
    Running { client: holder("admin", &server), server, folder }
}

/// What secondaries see. An export does not have it for a symmetric zone.
async fn serial(server: &Server) -> u32 {
    let (socket, mut answer) = (UdpSocket::bind("127.0.0.1:0").await.unwrap(), [0; 512]);
    let query = b"\0\x01\0\0\0\x01\0\0\0\0\0\0\x07example\x04test\0\0\x06\0\x01";
    socket.send_to(query, server.gateway_addr(Gateway::Dns).unwrap()).await.unwrap();
    let received = tokio::time::timeout(Duration::from_secs(30), socket.recv(&mut answer));
    // An SOA record ends with five numbers, and this is the first.
    let start = received.await.unwrap().unwrap() - 20;
    u32::from_be_bytes(*answer[start..].first_chunk().unwrap())
}

async fn assert_goes_on(mode: Mode, revision: Option<&str>, dns_serials: &[u32]) -> Outcome {
    let Running { client, server, folder } = start_on_a_copy(mode).await;
    let export = golden_export(mode);
    let expected = if mode == Mode::Symmetric { migrated(&export) } else { export };
    if mode == Mode::Symmetric {
        until(async || client.list("/.published/serials").await.is_ok()).await;
    }
    until(async || dns_serials.contains(&serial(&server).await)).await;
    assert_eq!(without_marks(&exported(&client, "/").await), without_marks(&expected));
    if let Some(revision) = revision {
        assert_eq!(server.status().await.unwrap().revision, revision.parse()?);
    }
    assert_eq!(holder("revoked", &server).entry("/svc").await, Err(Error::Unauthenticated));

    holder("narrowed", &server).bind("/svc/new", at("db:9")).await?;
    let updated = exported(&client, "/").await;
    assert!(updated.contains(r#"{"name":"svc/new","kind":"object","addresses":["db:9"]}"#));
    server.shutdown().await?;
    let server = Server::start(settings(mode, folder.path())).await?;
    assert_eq!(exported(&holder("admin", &server), "/").await, updated);
    Ok(server.shutdown().await?)
}

#[tokio::test]
async fn a_released_directory_with_a_primary_opens_and_takes_updates() -> Outcome {
    assert_goes_on(Mode::Primary, Some("34.f83891da58528488"), &[2_026_010_101]).await
}

#[tokio::test]
async fn a_released_symmetric_directory_opens_and_takes_updates() -> Outcome {
    // Its revisions last only for one run. Its serial counts its writes, and the migration and
    // the mark take one or two.
    assert_goes_on(Mode::Symmetric, None, &[2_026_010_135, 2_026_010_136]).await
}

#[tokio::test]
async fn a_released_export_comes_back_whole() -> Outcome {
    for mode in [Mode::Primary, Mode::Symmetric] {
        let (Running { client, .. }, file) = (&start().await, golden_export(mode));
        // At the top of the zone, the import would raise the serial of its own publication.
        import(client, file.as_bytes(), "/copy").await?;
        assert_eq!(exported(client, "/copy").await, migrated(&file));
    }
    Ok(())
}

#[tokio::test]
async fn released_tokens_and_keys_mean_what_they_did() -> Outcome {
    let (key, token) =
        (SigningKey::load(golden("token.key"))?, Token::load(golden("narrowed.token"))?);
    assert_eq!(key.public(), PublicKey::load(golden("token.pub"))?);
    let end = SystemTime::UNIX_EPOCH + Duration::from_hours(4_000_000);
    assert_eq!(*token.grant(), Grant::new("/svc", Rights::WRITE, end)?);
    assert_eq!(token.reveal() + "\n", fs::read_to_string(golden("narrowed.token"))?);

    let Running { server, .. } = &start_on_a_copy(Mode::Primary).await;
    let client = holder("narrowed", server);
    client.entry("/svc/db").await?;
    let outside = client.bind("/outside", at("db:1")).await;
    assert!(
        matches!(outside, Err(Error::Refused(naming_core::Error::Denied { .. }))),
        "{outside:?}"
    );
    Ok(())
}

#[test]
fn a_released_file_with_every_setting_means_what_it_did() -> Outcome {
    let mut it = ServerConfig::default();
    (it.listen, it.advertise) = ("127.0.0.1:7401".parse()?, Some("a.invalid:7401".parse()?));
    it.group = vec!["a.invalid:7401".parse()?, "b.invalid:7401".parse()?];
    (it.mode, it.zone) = (Mode::Symmetric, "/eu".parse()?);
    it.parent_servers = vec!["[::1]:7353".parse()?];
    (it.data, it.insecure) = (golden("names"), true);
    (it.metrics, it.ldap) = (Some("127.0.0.1:9100".parse()?), Some("127.0.0.1:3890".parse()?));
    (it.dns, it.dns_transfer) = (Some("127.0.0.1:5300".parse()?), vec!["192.0.2.1".parse()?]);
    (it.indexes, it.history) = (vec!["role".into()], 500);
    (it.heartbeat, it.max_staleness) = (Duration::from_millis(250), Duration::from_mins(2));
    it.cache_lifetime = Duration::from_secs(7);
    (it.max_connections, it.max_import) = (64, 1 << 20);
    let file = ConfigFile::read(golden("settings.toml"))?;
    assert_eq!(file.config, it);
    assert_eq!((file.tls, file.token_key), (Some(golden("certs")), Some(golden("token.pub"))));
    Ok(())
}
