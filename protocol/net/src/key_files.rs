//! New files for keys, certificates and tokens. None is ever overwritten.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::durable::{create_folder, sync_name};

/// Writes a file that does not exist yet. Only its owner can read a secret one.
///
/// # Errors
///
/// If it exists, or cannot be written.
pub fn write(path: &Path, text: &str, is_secret: bool) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_secret { 0o600 } else { 0o644 });
    let mut file = options.write(true).create_new(true).open(path)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    sync_name(path)
}

/// Creates `folder` if need be, and then each of `files` in it, from the arguments of [`write()`].
///
/// # Errors
///
/// With the path that has failed. If one of the files exists already, none is written.
pub fn write_all<'a>(
    folder: &Path,
    mut files: impl Iterator<Item = (&'a PathBuf, &'a str, bool)> + Clone,
) -> Result<(), (PathBuf, io::Error)> {
    if let Some((taken, ..)) = files.clone().find(|(path, ..)| path.exists()) {
        return Err((
            taken.clone(),
            io::Error::new(io::ErrorKind::AlreadyExists, "it exists already"),
        ));
    }
    create_folder(folder, 0o777).map_err(|error| (folder.to_owned(), error))?;
    files.try_for_each(|(path, text, is_secret)| {
        write(path, text, is_secret).map_err(|error| (path.clone(), error))
    })
}
