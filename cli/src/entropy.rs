//! `rota entropy`.

mod assess;
mod conditioning;
mod extract;
mod files;
mod format;
mod header;
mod hint;
mod recognise;
mod record;
mod restart;

use crate::failure::Failure;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Estimate a recording's min-entropy by SP 800-90B, and say which extractor suits it
    ///
    /// The result is an estimate and not a certification. It needs a million samples or more to be
    /// reliable, and takes at most 20 million. With --iid, the exit status is 1 if a test fails.
    Assess(assess::Args),
    /// Debias a recording or a stream, and write packed bits
    ///
    /// Bits are packed most significant first, and a last partial byte is dropped. The exit
    /// status is 1 if the source does not fit the method, fails a health test, is stuck or gives
    /// no byte, and 2 for bad usage or input.
    Extract(extract::Args),
    /// Test an estimate against 1,000 samples from each of 1,000 restarts of the source
    ///
    /// The input has the samples of one restart after another. The exit status is 1 if a test fails.
    Restart(restart::Args),
    /// Work out the min-entropy of a conditioning function's output, by SP 800-90B
    Conditioning(conditioning::Args),
}

pub(crate) fn run(args: &Args) -> Result<(), Failure> {
    match &args.command {
        Command::Assess(args) => assess::run(args),
        Command::Extract(args) => extract::run(args),
        Command::Restart(args) => restart::run(args),
        Command::Conditioning(args) => conditioning::run(args),
    }
}
