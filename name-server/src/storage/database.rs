//! One redb file, and its errors.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use name_client::wire::encode;
use redb::{Database, ReadTransaction, ReadableDatabase, TableDefinition, WriteTransaction};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Cause, StoreError};

/// Reads come from the directory in memory, so the cache only has to serve writes.
const CACHE_BYTES: usize = 8 << 20;

/// Both database files have this table. The values of all tables are encoded with postcard.
const SETTINGS: TableDefinition<&str, &[u8]> = TableDefinition::new("settings");
pub(crate) const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("log");
pub(crate) const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("rows");

/// One of the two databases.
pub(crate) struct Db {
    path: PathBuf,
    database: Database,
    first_failure: OnceLock<StoreError>,
}

/// What can go wrong within a transaction.
#[derive(Debug)]
pub(crate) enum DbError {
    Database(redb::Error),
    Content(Cause),
}

impl Db {
    pub(crate) fn read<T>(
        &self,
        work: impl FnOnce(&ReadTransaction) -> Result<T, DbError>,
    ) -> Result<T, StoreError> {
        let transaction = self.database.begin_read().map_err(DbError::from);
        transaction.and_then(|it| work(&it)).map_err(|error| self.failed(error))
    }

    /// When this returns, the changes are on disk.
    pub(crate) fn write<T>(
        &self,
        work: impl FnOnce(&WriteTransaction) -> Result<T, DbError>,
    ) -> Result<T, StoreError> {
        let write = || {
            let mut transaction = self.database.begin_write()?;
            // With one phase, redb would take a damaged last commit for an unfinished one, and drop it.
            transaction.set_two_phase_commit(true);
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        write().map_err(|error| self.failed(error))
    }

    /// When its file was made, if the file system knows. A copy of the file has another time.
    pub(crate) fn created(&self) -> Option<SystemTime> {
        self.path.metadata().and_then(|it| it.created()).ok()
    }

    /// Turns `error` into the error of the store. The first one is kept, since it causes the others.
    pub(crate) fn failed(&self, error: DbError) -> StoreError {
        self.first_failure.get_or_init(|| error.at(&self.path)).clone()
    }

    pub(super) fn first_failure(&self) -> Option<&StoreError> {
        self.first_failure.get()
    }

    /// Makes the empty file at `path` a database with all tables.
    pub(super) fn create(path: &Path) -> Result<Self, StoreError> {
        let database = Database::create(path).map_err(|error| DbError::from(error).at(path))?;
        let db = Self { path: path.to_owned(), database, first_failure: OnceLock::new() };
        db.write(|it| Ok(it.open_table(LOG).map(drop).and(it.open_table(ROWS).map(drop))?))?;
        Ok(db)
    }

    pub(super) fn open(path: PathBuf) -> Result<Self, StoreError> {
        let database = Database::builder()
            .set_cache_size(CACHE_BYTES)
            .set_check_integrity_on_open(true)
            .open(&path);
        let database = database.map_err(|error| DbError::from(error).at(&path))?;
        Ok(Self { path, database, first_failure: OnceLock::new() })
    }
}

pub(crate) fn setting<T: DeserializeOwned>(
    from: &ReadTransaction,
    key: &str,
) -> Result<Option<T>, DbError> {
    from.open_table(SETTINGS)?.get_owned(key)?.map(|value| decode(value.value())).transpose()
}

pub(crate) fn set(to: &WriteTransaction, key: &str, value: &impl Serialize) -> Result<(), DbError> {
    to.open_table(SETTINGS)?.insert(key, &*encode(value))?;
    Ok(())
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DbError> {
    postcard::from_bytes(bytes).map_err(DbError::content)
}

impl DbError {
    pub(crate) fn content(error: impl Into<Cause>) -> Self {
        Self::Content(error.into())
    }

    pub(super) fn at(self, path: &Path) -> StoreError {
        let source: Cause = match self {
            Self::Database(redb::Error::Io(error)) => return io_error(path, error),
            Self::Database(redb::Error::DatabaseAlreadyOpen) => {
                return StoreError::InUse { path: path.to_owned() };
            }
            Self::Database(error) => error.into(),
            Self::Content(cause) => cause,
        };
        StoreError::Damaged { path: path.to_owned(), source: source.into() }
    }
}

impl<E: Into<redb::Error>> From<E> for DbError {
    fn from(error: E) -> Self {
        Self::Database(error.into())
    }
}

pub(super) fn io_error(path: &Path, error: io::Error) -> StoreError {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            StoreError::Full { path: path.to_owned() }
        }
        ErrorKind::NotFound => DbError::content("it is missing").at(path),
        ErrorKind::InvalidData | ErrorKind::UnexpectedEof => DbError::content(error).at(path),
        _ => StoreError::Io { path: path.to_owned(), source: error.into() },
    }
}
