//! Files and folders that outlast a loss of power.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// Puts a file with `bytes` in the place of any that is there, in one step.
///
/// # Errors
///
/// If it cannot be written. The old file is then whole.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(bytes)?;
    file.commit()
}

/// Creates `folder` and those above it, as far as they are missing. On Unix they get `mode`.
///
/// # Errors
///
/// If one cannot be made or synced.
pub fn create_folder(folder: &Path, mode: u32) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let missing: Vec<_> = folder.ancestors().take_while(|it| fs::metadata(it).is_err()).collect();
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, mode);
    #[cfg(not(unix))]
    let _ = mode;
    builder.recursive(true).create(&folder)?;
    missing.into_iter().try_for_each(sync_name)
}

/// Makes the entry for `path` in its folder last.
///
/// # Errors
///
/// If the folder cannot be synced.
pub fn sync_name(path: &Path) -> io::Result<()> {
    // Only Unix lets a folder be synced, or needs it.
    match std::path::absolute(path)?.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
