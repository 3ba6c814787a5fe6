//! The input with its progress bar, and an output that replaces a file only on success.

use std::error::Error;
use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::recognise::{Content, needs_more, recognise};
use crate::failure::{Failure, note};
use crate::output::{OutputFile, Readers};

#[derive(Debug)]
pub(super) struct Input {
    /// `None` for standard input.
    file: Option<(PathBuf, File)>,
    /// What has been read already, to recognise the format.
    start: Vec<u8>,
    progress: ProgressBar,
}

impl Input {
    pub(super) fn open(path: &Path) -> Result<Self, Failure> {
        let open = || File::open(path).map_err(|error| Failure::input(file_error(path, error)));
        let file = if path == "-" { None } else { Some(open()?) };
        let metadata = file.as_ref().and_then(|file| file.metadata().ok());
        let progress = match metadata.filter(Metadata::is_file).map(|file| file.len()) {
            None => progress_bar(None, "{spinner} {bytes} read, {bytes_per_sec}"),
            len => progress_bar(len, "{wide_bar} {bytes} of {total_bytes}, {eta} left"),
        };
        Ok(Self { file: file.map(|file| (path.into(), file)), start: Vec::new(), progress })
    }

    pub(super) fn content(&mut self) -> Result<Content, Failure> {
        self.read_while(needs_more).map(recognise)
    }

    /// At least `len`, if the input has as many.
    pub(super) fn first_bytes(&mut self, len: usize) -> Result<&[u8], Failure> {
        self.read_while(|start| start.len() < len)
    }

    pub(super) fn start(&self) -> &[u8] {
        &self.start
    }

    fn read_while(&mut self, needs_more: impl Fn(&[u8]) -> bool) -> Result<&[u8], Failure> {
        let mut buffer = [0; 8192];
        while needs_more(&self.start) {
            let read = self.rest().read(&mut buffer);
            match read.map_err(|error| self.error(error))? {
                0 => break,
                len => self.start.extend_from_slice(&buffer[..len]),
            }
        }
        Ok(&self.start)
    }

    pub(super) fn reader(&self) -> impl Read {
        self.progress.wrap_read(self.start.chain(self.rest()))
    }

    fn rest(&self) -> Box<dyn Read + '_> {
        match &self.file {
            Some((_, file)) => Box::new(file),
            None => Box::new(io::stdin().lock()),
        }
    }

    pub(super) fn note(&self, message: std::fmt::Arguments<'_>) {
        self.progress.suspend(|| note(message));
    }

    pub(super) fn is_regular_file(&self) -> bool {
        self.file.as_ref().is_some_and(|(path, _)| path.is_file())
    }

    pub(super) fn clear_progress(&self) {
        self.progress.finish_and_clear();
    }

    /// A failure for bad input, whose message starts with this file's name.
    pub(super) fn error(&self, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Failure {
        Failure::input(file_error(self.name(), cause))
    }

    pub(super) fn name(&self) -> &Path {
        self.file.as_ref().map_or(Path::new("standard input"), |(path, _)| path)
    }

    pub(super) fn is_stored_at(&self, path: &Path) -> bool {
        let own_path = self.file.as_ref().map_or(Path::new("/dev/stdin"), |(path, _)| path);
        is_same_file(own_path, path)
    }
}

pub(super) enum Output {
    Standard,
    File(OutputFile),
}

impl Output {
    pub(super) fn create(path: Option<&Path>, input: &Input) -> Result<Self, Failure> {
        let stdout = Path::new("/dev/stdout");
        if path.is_none() && io::stdout().is_terminal() {
            return Err(Failure::input(
                "the output is binary, and this is a terminal; give -o FILE, or pipe it",
            ));
        }
        let file = path.filter(|&path| path != "-" && path != stdout);
        if input.is_stored_at(file.unwrap_or(stdout)) {
            return Err(input.error("the output would overwrite the input"));
        }
        let Some(path) = file else {
            return Ok(Self::Standard);
        };
        OutputFile::create(path, Readers::Usual)
            .map(Self::File)
            .map_err(|error| Failure::Output(io::Error::other(file_error(path, error))))
    }

    /// Writes at once, so that the bits of a slow source do not wait in a buffer.
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let sink: &mut dyn Write = match self {
            Self::Standard => &mut io::stdout(),
            Self::File(file) => file,
        };
        sink.write_all(bytes).and_then(|()| sink.flush()).map_err(Failure::Output)
    }

    pub(super) fn commit(self) -> Result<(), Failure> {
        match self {
            Self::Standard => Ok(()),
            Self::File(file) => file.commit().map_err(Failure::Output),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", path.display())]
struct FileError {
    path: PathBuf,
    source: Box<dyn Error + Send + Sync>,
}

fn file_error(path: &Path, cause: impl Into<Box<dyn Error + Send + Sync>>) -> FileError {
    FileError { path: path.into(), source: cause.into() }
}

/// Whether both paths lead to one regular file. A terminal may well be both input and output.
fn is_same_file(a: &Path, b: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path| {
        use std::os::unix::fs::MetadataExt;
        fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
    };
    #[cfg(not(unix))]
    let identity = |path| fs::canonicalize(path).ok();
    a.is_file() && identity(a) == identity(b)
}

/// A bar on standard error, which indicatif draws only on a terminal.
pub(super) fn progress_bar(len: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are well formed");
    let bar = len.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
