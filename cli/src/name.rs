//! `rota name`.

mod backup;
mod change;
mod compare;
mod conflicts;
mod connect;
mod group;
mod print;
mod publish;
mod read;
#[cfg(target_os = "linux")]
mod register;
mod serve;
mod token;
mod watch;

use crate::failure::Failure;
use crate::runtime::block_on;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Run a name server
    Serve(Box<serve::Args>),
    /// Bind a name to addresses
    Bind(change::Bind),
    /// Print the addresses of a name
    Resolve(read::Resolve),
    /// Remove a name
    Unbind(change::Unbind),
    /// Hold a name while a command runs
    #[cfg(target_os = "linux")]
    Register(register::Args),
    /// Make a name stand for another
    Alias(change::Alias),
    /// Set and remove the attributes of an entry
    Set(change::Set),
    /// Rename an entry and all below it
    Move(change::Move),
    /// Print an entry with its attributes and lease
    Show(read::Show),
    /// Print the labels in a context
    List(read::List),
    /// Print all below a context
    Tree(read::Tree),
    /// Print the names that match a filter
    Search(read::Search),
    /// Print each change in a subtree
    Watch(watch::Args),
    /// Print the writes that have lost to concurrent ones, in a symmetric group
    Conflicts(conflicts::Args),
    /// Hand a context to other servers
    Delegate(change::Delegate),
    /// Issue, narrow and revoke capability tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Show each member's role and lag
    Status(group::Status),
    /// Add a server to a group, or remove one
    #[command(subcommand)]
    Member(group::Member),
    /// Bind all entries of a file, or none
    Import(backup::Import),
    /// Write a subtree as it is at one moment
    Export(backup::Export),
    /// Show a context through DNS or LDAP, or list what is shown
    Publish(publish::Args),
    /// Simulate every way to navigate with every kind of cache, and measure them
    Compare(compare::Args),
}

pub(crate) fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::Serve(args) => serve::run(*args),
        Command::Bind(args) => block_on(args.run())?,
        Command::Resolve(args) => block_on(args.run())?,
        Command::Unbind(args) => block_on(args.run())?,
        #[cfg(target_os = "linux")]
        Command::Register(args) => block_on(args.run())?,
        Command::Alias(args) => block_on(args.run())?,
        Command::Set(args) => block_on(args.run())?,
        Command::Move(args) => block_on(args.run())?,
        Command::Show(args) => block_on(args.run())?,
        Command::List(args) => block_on(args.run())?,
        Command::Tree(args) => block_on(args.run())?,
        Command::Search(args) => block_on(args.run())?,
        Command::Watch(args) => block_on(args.run())?,
        Command::Conflicts(args) => block_on(args.run())?,
        Command::Delegate(args) => block_on(args.run())?,
        Command::Token(command) => block_on(command.run())?,
        Command::Status(args) => block_on(args.run())?,
        Command::Member(command) => block_on(command.run())?,
        Command::Import(args) => block_on(args.run())?,
        Command::Export(args) => block_on(args.run())?,
        Command::Publish(args) => block_on(args.run())?,
        Command::Compare(args) => compare::run(&args),
    }
}
