//! The file that keeps stamps and ids rising across restarts.

use core::hash::BuildHasher;
use core::time::Duration;
use std::fs::{self, File, TryLockError};
use std::hash::RandomState;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::string::String;
use std::time::Instant;
use std::vec::Vec;
use std::{format, process, thread};

use super::record::{self, FORMAT, Fault, MAGIC};
use crate::fork::ForkGuard;
use crate::{Store, StoreError};

const LONGEST_RECORD: u64 = 256;
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// The stock [`Store`]: a small file with a checksum, which any number of processes can share.
///
/// Give it to a [`Durable`](crate::Durable) clock, or to a generator of `rota-uuid-gen`.
#[derive(Debug, Clone)]
pub struct StateFile {
    path: PathBuf,
}

impl StateFile {
    /// Checks the file at `path`, or creates it if there is none.
    ///
    /// # Errors
    ///
    /// If the file cannot be written or locked, or is not a valid state file. An empty file counts
    /// as damaged. A damaged file is left unchanged.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StateError> {
        let given = Self { path: path.as_ref().into() };
        // The file is opened again for each reservation, when the working directory may differ.
        let file = Self { path: std::path::absolute(path).map_err(|error| given.failed(error))? };
        if !file.path.exists() {
            file.create().map_err(|error| file.failed(error))?;
        }
        file.update(|mark| mark)?;
        Ok(file)
    }

    /// Opens and locks the file. It is not kept open, since a forked child would share its lock.
    fn lock(&self) -> Result<LockedFile, StateError> {
        // Reading a pipe or a device could block.
        if !fs::metadata(&self.path).map_err(|error| self.failed(error))?.is_file() {
            return Err(self.damaged("it is not a regular file"));
        }
        let start = Instant::now();
        loop {
            if let Some(locked) = self.try_lock().map_err(|error| self.failed(error))? {
                return Ok(locked);
            } else if start.elapsed() > LOCK_TIMEOUT {
                return Err(StateError::Busy { path: self.path.clone() });
            }
            thread::sleep(Duration::from_micros(500));
        }
    }

    fn try_lock(&self) -> io::Result<Option<LockedFile>> {
        let fork_guard = ForkGuard::new();
        let file = File::options().read(true).write(true).open(&self.path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(LockedFile { file, _fork_guard: fork_guard })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// A hard link makes the file appear atomically, and never replaces an existing one.
    fn create(&self) -> io::Result<()> {
        let unique = RandomState::new().hash_one(process::id());
        let draft = self.path.with_file_name(format!(".{MAGIC}-{unique:x}"));
        let linked = overwrite(&File::create_new(&draft)?, 0, 0)
            .and_then(|()| fs::hard_link(&draft, &self.path));
        fs::remove_file(&draft)?;
        match linked {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ if cfg!(unix) => File::open(self.path.parent().unwrap_or(&self.path))?.sync_all(),
            _ => Ok(()),
        }
    }

    fn failed(&self, source: io::Error) -> StateError {
        StateError::Io { path: self.path.clone(), source }
    }

    fn damaged(&self, reason: &'static str) -> StateError {
        StateError::Damaged { path: self.path.clone(), reason }
    }
}

impl Store for StateFile {
    type Error = StateError;

    fn update(&self, change: impl FnOnce(u64) -> u64) -> Result<(), StateError> {
        let (locked, mut bytes) = (self.lock()?, Vec::new());
        let read = (&locked.file).take(LONGEST_RECORD).read_to_end(&mut bytes);
        read.map_err(|error| self.failed(error))?;
        let old =
            record::decode(&String::from_utf8_lossy(&bytes)).map_err(|fault| match fault {
                Fault::Damaged(reason) => self.damaged(reason),
                Fault::NewerFormat(format) => {
                    StateError::NewerFormat { path: self.path.clone(), format }
                }
            })?;
        match change(old) {
            new if new == old => Ok(()),
            new => overwrite(&locked.file, new, bytes.len()).map_err(|error| self.failed(error)),
        }
    }
}

struct LockedFile {
    file: File,
    /// Declared after `file`, so that forks wait until the file is closed.
    _fork_guard: ForkGuard,
}

/// Closing is not enough: a child that is being spawned, which runs no fork handlers, has the
/// file open too.
impl Drop for LockedFile {
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

/// One write within a sector, which is atomic. Spaces cover the rest of a longer record, so the file is
/// valid whether or not its new length reaches the disk.
fn overwrite(mut file: &File, mark: u64, old_len: usize) -> io::Result<()> {
    let text = record::encode(mark);
    file.rewind()?;
    file.write_all(format!("{text:old_len$}").as_bytes())?;
    if text.len() < old_len {
        file.set_len(text.len() as u64)?;
    }
    file.sync_data()
}

/// Why a state file cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The file could not be created, read or written.
    #[error("cannot use the state file {}", path.display())]
    Io {
        /// The path of the state file.
        path: PathBuf,
        /// The operating system's error.
        source: io::Error,
    },
    /// The file is corrupt, or is not a state file.
    #[error(
        "{} is damaged, or is not a state file: {reason}; a new file starts afresh, and its ids \
         or stamps rise only if the clock is past the last one made",
        path.display()
    )]
    Damaged {
        /// The path of the state file.
        path: PathBuf,
        /// What is wrong with the file.
        reason: &'static str,
    },
    /// A later release wrote the file.
    #[error("the state file {} has format {format}; this release reads {FORMAT}", path.display())]
    NewerFormat {
        /// The path of the state file.
        path: PathBuf,
        /// The format version in the file.
        format: u32,
    },
    /// Another process held the file's lock for 10 seconds.
    #[error("another process has had the state file {} locked for {LOCK_TIMEOUT:?}", path.display())]
    Busy {
        /// The path of the state file.
        path: PathBuf,
    },
}

impl From<StateError> for StoreError {
    fn from(error: StateError) -> Self {
        match error {
            StateError::Io { source, .. } => source.into(),
            StateError::Damaged { .. } => Self::Other("the state file is damaged"),
            StateError::NewerFormat { .. } => {
                Self::Other("a later release has written the state file")
            }
            StateError::Busy { .. } => Self::Other("another process keeps the state file locked"),
        }
    }
}
