//! The data directory.
//!
//! | File | Holds |
//! | --- | --- |
//! | `FORMAT` | `rota-names 1`. It appears last when the directory is made. |
//! | `LOCK` | Nothing. A running server has it locked. |
//! | `log.redb` | The latest updates, and the vote. |
//! | `names.redb` | With a primary: the entries as of a point in the log. |
//!
//! redb has one writer to a file, so with two, a checkpoint never holds up the log.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use naming_core::Name;
use protocol_net::durable::{create_folder, replace, sync_name};
use redb::{Database, ReadTransaction, ReadableDatabase, TableDefinition, WriteTransaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::StoreError;
use crate::text::read_small_file;
use crate::wire::encode;
use crate::{CASE, ServerAddress};

const VERSION: u64 = 1;
const FORMAT_PREFIX: &str = "rota-names ";

/// Reads come from the directory in memory, so the cache only has to serve writes.
const CACHE_BYTES: usize = 8 << 20;

/// In both files. Values here and in the other tables are in postcard.
const SETTINGS: TableDefinition<&str, &[u8]> = TableDefinition::new("settings");
pub(super) const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("log");
pub(super) const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("rows");

pub(super) struct Store {
    /// Random, so that a member that has lost its data is another.
    pub(super) id: u64,
    pub(super) log: Part,
    pub(super) names: Part,
    // These are dropped last.
    _lock: File,
    _released: oneshot::Sender<()>,
}

/// One of the two databases.
pub(super) struct Part {
    path: PathBuf,
    database: Database,
    first_failure: OnceLock<StoreError>,
}

/// The settings that a directory is tied to.
#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) zone: Name,
    /// The server's own address and its group, which its stamps refer to.
    pub(super) symmetric: Option<(ServerAddress, BTreeSet<ServerAddress>)>,
}

/// What can go wrong within a transaction.
#[derive(Debug)]
pub(super) enum Fault {
    Database(redb::Error),
    Content(String),
}

impl Store {
    /// Also returns what hangs up once the store is closed.
    pub(super) fn open(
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
        let (log, names) = (Part::open(log)?, Part::open(names)?);
        let [(id, theirs), (other_id, _)] = [log.identity()?, names.identity()?];
        if id != other_id {
            return Err(names.failed(Fault::Content("it is another server's".into())));
        }
        if theirs.symmetric != ours.symmetric
            || theirs.zone.sort_key(CASE) != ours.zone.sort_key(CASE)
        {
            let (path, theirs, ours) = (folder.to_owned(), theirs.to_string(), ours.to_string());
            return Err(StoreError::Foreign { path, theirs, ours });
        }
        let (sender, released) = oneshot::channel();
        Ok((Arc::new(Self { id, log, names, _lock: lock, _released: sender }), released))
    }

    /// Opens a directory that exists, whatever it was made for.
    pub(super) fn inspect(folder: &Path) -> Result<(Arc<Self>, Identity), StoreError> {
        check_format(&folder.join("FORMAT"))?;
        let (_, identity) = Part::open(folder.join("log.redb"))?.identity()?;
        Ok((Self::open(folder, &identity)?.0, identity))
    }

    pub(super) fn failure(&self) -> Option<StoreError> {
        self.log.first_failure.get().or(self.names.first_failure.get()).cloned()
    }
}

impl Part {
    pub(super) fn read<T>(
        &self,
        work: impl FnOnce(&ReadTransaction) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        let transaction = self.database.begin_read().map_err(Fault::from);
        transaction.and_then(|it| work(&it)).map_err(|fault| self.failed(fault))
    }

    /// When this returns, the changes are on disk.
    pub(super) fn write<T>(
        &self,
        work: impl FnOnce(&WriteTransaction) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        let write = || {
            let mut transaction = self.database.begin_write()?;
            // With one phase, redb would take a damaged last commit for an unfinished one, and drop it.
            transaction.set_two_phase_commit(true);
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        write().map_err(|fault| self.failed(fault))
    }

    pub(super) fn failed(&self, fault: Fault) -> StoreError {
        self.first_failure.get_or_init(|| fault.at(&self.path)).clone()
    }

    fn open(path: PathBuf) -> Result<Self, StoreError> {
        let database = Database::builder()
            .set_cache_size(CACHE_BYTES)
            .set_check_integrity_on_open(true)
            .open(&path);
        let database = database.map_err(|error| Fault::from(error).at(&path))?;
        Ok(Self { path, database, first_failure: OnceLock::new() })
    }

    fn identity(&self) -> Result<(u64, Identity), StoreError> {
        self.read(|it| setting(it, "identity")?.ok_or(Fault::Content("it has no identity".into())))
    }
}

pub(super) fn setting<T: DeserializeOwned>(
    from: &ReadTransaction,
    key: &str,
) -> Result<Option<T>, Fault> {
    from.open_table(SETTINGS)?.get_owned(key)?.map(|value| decode(value.value())).transpose()
}

pub(super) fn set(to: &WriteTransaction, key: &str, value: &impl Serialize) -> Result<(), Fault> {
    to.open_table(SETTINGS)?.insert(key, &*encode(value))?;
    Ok(())
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Fault> {
    postcard::from_bytes(bytes).map_err(Fault::content)
}

impl Fault {
    pub(super) fn content(error: impl fmt::Display) -> Self {
        Self::Content(error.to_string())
    }

    fn at(self, path: &Path) -> StoreError {
        let reason = match self {
            Self::Database(redb::Error::Io(error)) => return io_error(path, &error),
            Self::Database(redb::Error::DatabaseAlreadyOpen) => {
                return StoreError::InUse { path: path.to_owned() };
            }
            Self::Database(error) => error.to_string(),
            Self::Content(reason) => reason,
        };
        StoreError::Damaged { path: path.to_owned(), reason }
    }
}

impl<E: Into<redb::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Database(error.into())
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
        ErrorKind::AlreadyExists => io_error(folder, &ErrorKind::NotADirectory.into()),
        _ => io_error(folder, &error),
    })?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::InUse { path: folder.to_owned() }),
        Err(TryLockError::Error(error)) => Err(io_error(folder, &error)),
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
    let failed = |error| io_error(folder, &error);
    replace(unfinished, format!("{FORMAT_PREFIX}{VERSION}\n").as_bytes()).map_err(failed)?;
    let id = getrandom::u64().map_err(|error| failed(io::Error::other(error.to_string())))?;
    for path in parts {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create(true).truncate(true).open(path).map_err(failed)?;
        let database = Database::create(path).map_err(|error| Fault::from(error).at(path))?;
        Part { path: path.to_owned(), database, first_failure: OnceLock::new() }.write(|it| {
            drop((it.open_table(LOG)?, it.open_table(ROWS)?));
            set(it, "identity", &(id, identity))
        })?;
    }
    fs::rename(unfinished, format).and_then(|()| sync_name(format)).map_err(failed)
}

fn check_format(path: &Path) -> Result<(), StoreError> {
    let text = read_small_file(path).map_err(|error| io_error(path, &error))?;
    match text.trim().strip_prefix(FORMAT_PREFIX).and_then(|version| version.parse().ok()) {
        Some(VERSION) => Ok(()),
        Some(found) if found > VERSION => {
            Err(StoreError::NewerFormat { path: path.to_owned(), found, supported: VERSION })
        }
        _ => Err(Fault::Content("it names no format version".into()).at(path)),
    }
}

fn io_error(path: &Path, error: &io::Error) -> StoreError {
    let (path, reason) = (path.to_owned(), error.to_string());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            StoreError::Full { path }
        }
        ErrorKind::NotFound => StoreError::Damaged { path, reason: "it is missing".into() },
        ErrorKind::InvalidData | ErrorKind::UnexpectedEof => StoreError::Damaged { path, reason },
        _ => StoreError::Io { path, reason },
    }
}
