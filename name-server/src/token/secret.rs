//! Files for keys and tokens.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::TokenError;

pub(super) fn write_new(path: &Path, line: &str, is_secret: bool) -> Result<(), TokenError> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_secret { 0o600 } else { 0o644 });
    let file = options.write(true).create_new(true).open(path);
    file.and_then(|mut file| writeln!(file, "{line}").and_then(|()| file.sync_all()))
        .map_err(|source| TokenError::File { path: path.to_owned(), source })
}
