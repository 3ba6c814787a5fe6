//! The data directory.
//!
//! | File | Holds |
//! | --- | --- |
//! | `FORMAT` | `rota-names 2`. It appears last when the directory is made. |
//! | `LOCK` | Nothing. A running server has it locked. |
//! | `log.redb` | The latest updates, and the vote. |
//! | `names.redb` | With a primary: the entries as of a point in the log. |
//!
//! redb allows one writer for each file. With two files, a checkpoint never blocks the log.

mod database;
pub(crate) mod heap;

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use name_client::ServerAddress;
use name_model::CASE;
use name_model::text::read_small_file;
use naming_core::Name;
use protocol_net::files::{create_folder, replace, sync_parent};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use self::database::io_error;
pub(crate) use self::database::{Db, DbError, LOG, ROWS, decode, set, setting};
use crate::config::{Mode, ServerConfig};
use crate::error::StoreError;

/// Version 2 only adds kinds of log entries and rows, so a directory of version 1 needs only a new
/// `FORMAT`.
const VERSION: u64 = 2;
const FORMAT_PREFIX: &str = "rota-names ";

pub(crate) struct Store {
    /// Random, so that a member that has lost its data gets a new id.
    pub(crate) id: u64,
    pub(crate) log: Db,
    pub(crate) names: Db,
    // These are dropped last.
    _lock: File,
    _released: oneshot::Sender<()>,
}

/// The settings that a directory is tied to.
#[derive(Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) zone: Name,
    /// The server's own address and its group, which its stamps refer to.
    pub(crate) symmetric: Option<(ServerAddress, BTreeSet<ServerAddress>)>,
}

impl Store {
    /// Also returns a channel that closes when the store does.
    pub(crate) fn open(
        folder: &Path,
        ours: &Identity,
    ) -> Result<(Arc<Self>, oneshot::Receiver<()>), StoreError> {
        let (opened, format) = (Self::open_as_it_is(folder, ours)?, folder.join("FORMAT"));
        if check_format(&format)? < VERSION {
            write_format(&format).map_err(|error| io_error(&format, error))?;
        }
        Ok(opened)
    }

    fn open_as_it_is(
        folder: &Path,
        ours: &Identity,
    ) -> Result<(Arc<Self>, oneshot::Receiver<()>), StoreError> {
        let lock = lock(folder)?;
        let [format, log, names] =
            ["FORMAT", "log.redb", "names.redb"].map(|name| folder.join(name));
        let (unfinished, is_new) = (folder.join("FORMAT.new"), !format.exists());
        if is_new && (unfinished.exists() || !(log.exists() || names.exists())) {
            create(folder, &unfinished, &format, [&log, &names], ours)?;
        }
        check_format(&format)?;
        let (log, names) = (Db::open(log)?, Db::open(names)?);
        let [(id, theirs), (other_id, _)] = [Identity::read(&log)?, Identity::read(&names)?];
        if id != other_id {
            return Err(names.failed(DbError::content("it is another server's")));
        }
        if theirs.symmetric != ours.symmetric
            || theirs.zone.sort_key(CASE) != ours.zone.sort_key(CASE)
        {
            let (path, found, expected) = (folder.to_owned(), theirs.to_string(), ours.to_string());
            return Err(StoreError::Mismatch { path, found, expected });
        }
        let (sender, released) = oneshot::channel();
        Ok((Arc::new(Self { id, log, names, _lock: lock, _released: sender }), released))
    }

    /// Opens a directory that exists, whatever it was made for.
    pub(crate) fn inspect(folder: &Path) -> Result<(Arc<Self>, Identity), StoreError> {
        check_format(&folder.join("FORMAT"))?;
        let (_, identity) = Identity::read(&Db::open(folder.join("log.redb"))?)?;
        Ok((Self::open_as_it_is(folder, &identity)?.0, identity))
    }

    pub(crate) fn failure(&self) -> Option<StoreError> {
        self.log.first_failure().or(self.names.first_failure()).cloned()
    }
}

impl Identity {
    pub(crate) fn new(config: &ServerConfig, address: &ServerAddress) -> Self {
        let symmetric =
            (config.mode == Mode::Symmetric).then(|| (address.clone(), config.members()));
        Self { zone: config.zone.clone(), symmetric }
    }

    /// Returns the data directory's id and its identity.
    fn read(db: &Db) -> Result<(u64, Self), StoreError> {
        db.read(|it| setting(it, "identity")?.ok_or(DbError::content("it has no identity")))
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((me, group)) = &self.symmetric else {
            return write!(f, "the zone `{}` in primary mode", self.zone);
        };
        let group: Vec<_> = group.iter().map(ToString::to_string).collect();
        write!(f, "the zone `{}` at {me} in the symmetric group {}", self.zone, group.join(","))
    }
}

fn lock(folder: &Path) -> Result<File, StoreError> {
    let file = create_folder(folder, 0o700).and_then(|()| File::create(folder.join("LOCK")));
    let file = file.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => io_error(folder, ErrorKind::NotADirectory.into()),
        _ => io_error(folder, error),
    })?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::InUse { path: folder.to_owned() }),
        Err(TryLockError::Error(error)) => Err(io_error(folder, error)),
    }
}

/// While `unfinished` exists, the databases have served nobody, and can be made anew.
fn create(
    folder: &Path,
    unfinished: &Path,
    format: &Path,
    parts: [&Path; 2],
    identity: &Identity,
) -> Result<(), StoreError> {
    let failed = |error| io_error(folder, error);
    write_format(unfinished).map_err(failed)?;
    let id = getrandom::u64().map_err(|error| failed(error.into()))?;
    for path in parts {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create(true).truncate(true).open(path).map_err(failed)?;
        Db::create(path)?.write(|it| set(it, "identity", &(id, identity)))?;
    }
    fs::rename(unfinished, format).and_then(|()| sync_parent(format)).map_err(failed)
}

fn write_format(path: &Path) -> std::io::Result<()> {
    replace(path, format!("{FORMAT_PREFIX}{VERSION}\n").as_bytes())
}

/// Returns the version.
fn check_format(path: &Path) -> Result<u64, StoreError> {
    let text = read_small_file(path).map_err(|error| io_error(path, error))?;
    match text.trim().strip_prefix(FORMAT_PREFIX).and_then(|version| version.parse().ok()) {
        Some(found @ 1..=VERSION) => Ok(found),
        Some(found) if found > VERSION => {
            Err(StoreError::NewerFormat { path: path.to_owned(), found, supported: VERSION })
        }
        _ => Err(DbError::content("it names no format version").at(path)),
    }
}
