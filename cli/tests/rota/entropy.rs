//! `rota entropy`, as a user runs it.

mod assess;
mod files;
mod fit;
mod methods;
mod recognition;
mod validation;

use std::fs;
use std::path::PathBuf;

use assert_cmd::Command;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, bytes) in files {
            fs::write(folder.path(name), bytes).unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn file_count(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }

    fn command(&self, args: &str) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_rota"));
        command.current_dir(&self.0).arg("entropy").args(args.split(' '));
        command
    }

    fn extract(&self, args: &str) -> Command {
        Command::from_std(self.command(&format!("extract {args}")))
    }

    fn assess(&self, args: &str) -> Command {
        Command::from_std(self.command(&format!("assess {args}")))
    }

    #[track_caller]
    fn refuses(&self, args: &str, status: i32, cause: &str) {
        assert_stderr(self.extract(args), status, cause);
    }
}

/// Runs the command, and returns its messages.
#[track_caller]
fn assert_stderr(mut command: Command, status: i32, words: &str) -> String {
    let outcome = command.assert().code(status);
    let message = String::from_utf8_lossy(&outcome.get_output().stderr).into_owned();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
    message
}

fn seeded_bytes(len: usize) -> Vec<u8> {
    ChaCha8Rng::seed_from_u64(5).random_iter().take(len).collect()
}

fn test_data() -> PathBuf {
    let data = std::env::var_os("ROTA_TEST_DATA").expect("ROTA_TEST_DATA names the data folder");
    fs::canonicalize(data).unwrap()
}
