//! An output file, which replaces the one that is there only when it is complete.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// What has been written is dropped with it, unless it is committed.
pub(crate) struct OutputFile {
    file: File,
    /// The file beside the target, and the target. A device is written directly, and has neither.
    paths: Option<(PathBuf, PathBuf)>,
}

/// Who may read a file that is new. One that is replaced keeps its permissions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readers {
    Usual,
    Owner,
}

impl OutputFile {
    pub(crate) fn create(path: &Path, readers: Readers) -> io::Result<Self> {
        // Opening without truncating shows that the file may be written, and what it is.
        let (target, permissions) = match File::options().write(true).open(path) {
            Ok(file) if file.metadata()?.is_file() => {
                (fs::canonicalize(path)?, Some(file.metadata()?.permissions()))
            }
            Ok(device) => return Ok(Self { file: device, paths: None }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => (path.into(), None),
            Err(error) => return Err(error),
        };
        let partial = target.with_added_extension(format!("{}.partial", std::process::id()));
        let mut options = File::options();
        if readers == Readers::Owner {
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        let file = options.write(true).create_new(true).open(&partial)?;
        let output = Self { file, paths: Some((partial, target)) };
        permissions.map_or(Ok(()), |it| output.file.set_permissions(it)).map(|()| output)
    }

    pub(crate) fn commit(self) -> io::Result<()> {
        let Some((partial, target)) = &self.paths else { return Ok(()) };
        self.file.sync_all()?;
        fs::rename(partial, target)
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if let Some((partial, _)) = &self.paths {
            // After a commit there is nothing to remove.
            let _ = fs::remove_file(partial);
        }
    }
}
