//! A voter's data directory: a file to lock, and its last record.
//!
//! `reservation` holds `rota-voter`, a format byte, a body, and the CRC-32 of all that. It is replaced
//! by a rename. In format 4 the body is a [`Record`] in postcard. Formats 2 and 3 differ only in the votes of a clean
//! stop, which are skipped. In format 1 it was the tokens and the longest lease in nanoseconds, as
//! big-endian `u64`s.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol_net::files;

use super::JoinError;
use crate::lease_quorum::Record;

const MAGIC: &[u8] = b"rota-voter";
const VERSION: u8 = 4;

pub(super) struct Store {
    directory: PathBuf,
    pub(super) inherited: Option<Record>,
    _lock: File,
}

impl Store {
    pub(super) fn open(directory: &Path) -> Result<Self, JoinError> {
        let failed = |path: &Path, source| JoinError::Data { path: path.to_owned(), source };
        let lock = files::create_folder(directory, 0o777)
            .and_then(|()| File::create(directory.join("lock")));
        let lock = lock.map_err(|error| failed(directory, error))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => JoinError::DataInUse(directory.to_owned()),
            TryLockError::Error(error) => failed(directory, error),
        })?;
        let path = directory.join("reservation");
        let inherited = match fs::read(&path) {
            Ok(bytes) => Some(decode(&bytes, path)?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(failed(&path, error)),
        };
        Ok(Self { directory: directory.to_owned(), inherited, _lock: lock })
    }

    pub(super) fn save(&mut self, record: &Record) -> io::Result<()> {
        files::replace(&self.directory.join("reservation"), &encode(record))
    }
}

fn encode(record: &Record) -> Vec<u8> {
    let bytes = postcard::to_extend(record, [MAGIC, &[VERSION]].concat());
    let mut bytes = bytes.expect("a record is plain data, and the buffer grows");
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}

fn decode(bytes: &[u8], path: PathBuf) -> Result<Record, JoinError> {
    let intact =
        bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body).to_be_bytes() == **sum);
    match intact.and_then(|(body, _)| body.strip_prefix(MAGIC)?.split_first()) {
        Some((&version, _)) if version > VERSION => Err(JoinError::NewerFormat { path, version }),
        Some((&version, body))
            if let Ok((record, rest)) = postcard::take_from_bytes::<Record>(body)
                && (matches!(version, 2 | 3) || version == VERSION && rest.is_empty())
                && record.is_valid() =>
        {
            Ok(record)
        }
        Some((1, numbers))
            if let (&[tokens, lease], []) = numbers.as_chunks()
                && let Ok(tokens) = u64::from_be_bytes(tokens).try_into() =>
        {
            Ok(Record::without_group(tokens, Duration::from_nanos(u64::from_be_bytes(lease))))
        }
        _ => Err(JoinError::DataDamaged(path)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The checksum is from Python's `zlib.crc32`.
    const FORMAT_1: &[u8] =
        b"rota-voter\x01\0\0\0\0\0\0\x01\x02\0\0\0\0\x3b\x9a\xca\0\x27\x1b\x85\x25";

    #[test]
    fn format_1_opens_and_is_written_as_format_4() {
        let record = Record::without_group(258.try_into().unwrap(), Duration::from_secs(1));
        assert_eq!(decode(FORMAT_1, PathBuf::new()).unwrap(), record);
        assert!(encode(&record).starts_with(b"rota-voter\x04"));
        assert_eq!(decode(&encode(&record), PathBuf::new()).unwrap(), record);
    }

    #[test]
    fn damage_and_a_later_format_are_errors() {
        for intact in [FORMAT_1, &encode(&decode(FORMAT_1, PathBuf::new()).unwrap())] {
            for at in 0..intact.len() {
                let mut flipped = intact.to_vec();
                flipped[at] ^= 4;
                for bytes in [&flipped, &intact[..at]] {
                    let outcome = decode(bytes, PathBuf::new());
                    assert!(matches!(outcome, Err(JoinError::DataDamaged(_))));
                }
            }
        }
        let later = b"rota-voter\x05";
        let later = [later, &crc32fast::hash(later).to_be_bytes()[..]].concat();
        assert!(matches!(
            decode(&later, PathBuf::new()),
            Err(JoinError::NewerFormat { version: 5, .. })
        ));
    }
}
