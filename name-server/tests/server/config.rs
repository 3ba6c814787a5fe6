//! Settings, from a file and from code.

use std::fs;
use std::time::Duration;

use name_server::{Mode, Server, ServerConfig};

use crate::{Outcome, config};

#[test]
fn a_file_sets_what_it_names_and_its_paths_start_from_its_folder() -> Outcome {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("rota.toml");
    fs::write(&file, "\u{feff}data = 'names'\r\nmode = 'symmetric'\r\nmax-staleness = '2m'\r\n")?;
    let mut expected = ServerConfig::default();
    (expected.data, expected.mode) = (folder.path().join("names"), Mode::Symmetric);
    expected.max_staleness = Duration::from_mins(2);
    assert_eq!(ServerConfig::load(&file)?, expected);

    fs::write(&file, "")?;
    assert_eq!(ServerConfig::load(&file)?, ServerConfig::default());
    Ok(())
}

#[tokio::test]
async fn settings_that_do_not_fit_are_refused() {
    type Change = fn(&mut ServerConfig);
    let cases: [(Change, &str); 6] = [
        (|it| it.heartbeat = Duration::ZERO, "heartbeat"),
        (|it| it.max_staleness = it.heartbeat, "ten heartbeats"),
        (|it| it.mode = Mode::Symmetric, "needs a group"),
        (|it| it.zone = "eu".parse().unwrap(), "full name"),
        (|it| it.indexes = vec![String::new()], "cannot index"),
        (|it| it.group = vec![it.listen.clone(); 2], "twice"),
    ];
    for (change, message) in cases {
        let folder = tempfile::tempdir().unwrap();
        let mut config = config(folder.path());
        change(&mut config);
        let error = Server::start(config).await.unwrap_err().to_string();
        assert!(error.contains(message), "{message}: {error}");
    }
}
