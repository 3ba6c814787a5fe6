//! Results, on standard output or in a file. A closed pipe is an error and not a panic.

mod file;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

pub(crate) use self::file::{OutputFile, Readers};
use crate::failure::Failure;

pub(crate) fn print_line(line: impl Display) -> Result<(), Failure> {
    writeln!(io::stdout(), "{line}").map_err(Failure::Output)
}

pub(crate) fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    print_line(serde_json::to_string(value).map_err(Failure::input)?)
}

pub(crate) fn print_row(
    row: &(impl serde::Serialize + Display),
    json: bool,
) -> Result<(), Failure> {
    if json { print_json(row) } else { print_line(row) }
}

/// Writes a document to a file, or to standard output for `-`.
pub(crate) fn save(path: &Path, document: &str) -> Result<(), Failure> {
    write_to(path, Readers::Usual, |output| writeln!(output, "{}", document.trim_end()))
}

/// Like [`save`], for a document that `content` writes in pieces.
pub(crate) fn write_to<T>(
    path: &Path,
    readers: Readers,
    content: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> Result<T, Failure> {
    if takes_stdout(Some(path)) {
        return content(&mut io::stdout().lock()).map_err(Failure::Output);
    }
    let written = OutputFile::create(path, readers).and_then(|mut file| {
        let outcome = content(&mut file)?;
        file.commit().map(|()| outcome)
    });
    written.map_err(|error| Failure::OutputFile(path.into(), error))
}

/// Whether a document goes to standard output, which then carries nothing else.
pub(crate) fn takes_stdout(path: Option<&Path>) -> bool {
    path.is_some_and(|path| path == "-")
}
