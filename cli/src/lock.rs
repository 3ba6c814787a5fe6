//! `rota lock`.

mod break_lock;
mod explain;
mod metrics;
#[cfg(target_os = "linux")]
mod run;
mod serve;
mod status;
mod voters;
mod watch;

use mutex_algos::locks::{Config, Locks, Voters};

use crate::failure::Failure;
use crate::runtime::block_on;
use crate::tls::TlsArgs;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Be one of a group's voters
    Serve(Box<serve::Args>),
    /// Run a command while holding a lock, a permit or the lead
    #[cfg(target_os = "linux")]
    Run(Box<run::Args>),
    /// Show who leads, at the start and at each change
    Watch(watch::Args),
    /// Show the state of the voters and the locks
    Status(status::Args),
    /// Show the voters, or change them while locks are held
    Voters(voters::Args),
    /// End the lock of a holder that hangs; the next enters after its lease
    Break(break_lock::Args),
    /// The helper process through which `run` starts its command
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Supervisor(run::supervisor::Args),
    /// The helper process that becomes the command of `run`
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Launcher(run::launcher::Args),
    /// The helper process that `run` starts in its command's process group
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Witness,
}

pub(crate) fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::Serve(args) => block_on(serve::run(*args))?,
        #[cfg(target_os = "linux")]
        Command::Run(args) => block_on(run::run(*args))?,
        Command::Watch(args) => block_on(watch::run(args))?,
        Command::Status(args) => block_on(status::run(args))?,
        Command::Voters(args) => block_on(voters::run(args))?,
        Command::Break(args) => block_on(break_lock::run(args))?,
        #[cfg(target_os = "linux")]
        Command::Supervisor(args) => run::supervisor::run(&args).map_err(Failure::input),
        #[cfg(target_os = "linux")]
        Command::Launcher(args) => run::launcher::run(&args).map_err(Failure::input),
        #[cfg(target_os = "linux")]
        Command::Witness => run::witness::run().map_err(Failure::input),
    }
}

#[derive(Debug, clap::Args)]
struct Group {
    /// The voters. A client may list any of them, and learns the rest
    #[arg(long, env = "ROTA_VOTERS", value_name = "ADDR,...")]
    voters: Voters,
    #[command(flatten)]
    tls: TlsArgs,
}

impl Group {
    fn client_config(&self) -> Result<Config, Failure> {
        Ok(self.tls.load(None)?.into_iter().fold(Config::new(self.voters.clone()), Config::tls))
    }

    fn connect(&self) -> Result<Locks, Failure> {
        Locks::connect(self.client_config()?).map_err(Failure::input)
    }
}
