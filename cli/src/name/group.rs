//! `rota name status` and `member`.

use name_server::{Error, Role, ServerAddress};

use super::connect::Connection;
use crate::failure::{Failure, note};
use crate::output::{print_json, print_line};

#[derive(Debug, clap::Args)]
pub(crate) struct Status {
    /// Print one JSON object a server
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Member {
    /// Add a server that is waiting, or put it in the place of a member that has lost its data
    Add(MemberArgs),
    /// Take a server out of the group
    Remove(MemberArgs),
}

#[derive(Debug, clap::Args)]
pub(crate) struct MemberArgs {
    /// The server, as the group knows it
    #[arg(value_name = "ADDR")]
    member: ServerAddress,
    #[command(flatten)]
    connection: Connection,
}

impl Status {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let all = self.connection.client()?.status().await;
        let answered = || all.iter().filter_map(|(_, status)| status.as_ref().ok());
        if answered().next().is_none() {
            let errors = all.iter().filter_map(|(_, status)| status.as_ref().err());
            return Err(merge_errors(errors.cloned()).into());
        }
        let width = all.iter().map(|(server, _)| server.to_string().len()).max().unwrap_or(0);
        if !self.json {
            print_line(format_args!(
                "{:width$}  {:11}  {:>8}  {:>8}  {:>6}  {:>8}  zone",
                "server", "role", "names", "revision", "behind", "lag"
            ))?;
        }
        for (server, status) in &all {
            match status {
                Ok(status) => self.print(server, status, behind(status, answered()), width)?,
                Err(error) if self.json => {
                    print_json(
                        &serde_json::json!({"server": server, "role": "unreachable", "error": reason(error)}),
                    )?;
                }
                Err(error) => {
                    print_line(format_args!("{server:width$}  unreachable  {}", reason(error)))?;
                }
            }
        }
        if answered().any(|status| status.role == Role::Waiting) {
            note(format_args!("the log of a waiting server says what it waits for"));
        }
        let mut pairs = answered().flat_map(|one| answered().map(move |other| (one, other)));
        if let Some((one, other)) = pairs.find(|(one, other)| one.conflicts_with(other)) {
            let (zone, one, other) = (&one.zone, &one.address, &other.address);
            let message = format!("{one} and {other} are of two groups, which both hold `{zone}`");
            return Err(Failure::Unavailable(message.into()));
        }
        if answered()
            .any(|status| matches!(status.role, Role::Primary | Role::Secondary | Role::Symmetric))
        {
            return Ok(());
        }
        Err(Failure::Unavailable("no server takes updates".into()))
    }

    fn print(
        &self,
        server: &ServerAddress,
        status: &name_server::Status,
        behind: Option<u64>,
        width: usize,
    ) -> Result<(), Failure> {
        let name_server::Status { role, names, revision, lag, zone, .. } = status;
        if self.json {
            return print_json(&serde_json::json!({
                "server": server, "role": role.to_string(), "zone": zone, "names": names,
                "revision": revision.to_string(), "behind": behind, "lag": lag.map(|it| it.as_secs_f64()),
                "members": status.members, "log_entries": status.log_entries,
                "size": status.size, "max_size": status.max_size,
            }));
        }
        let behind = behind.map_or("-".into(), |commits| commits.to_string());
        let lag = lag.map_or("-".into(), |lag| format!("{:.1}s", lag.as_secs_f64()));
        print_line(format_args!(
            "{server:width$}  {role:11}  {names:8}  {:8}  {behind:>6}  {lag:>8}  {zone}",
            revision.number
        ))
    }
}

impl Member {
    pub(super) async fn run(self) -> Result<(), Failure> {
        match self {
            Self::Add(args) => Ok(args.connection.client()?.add_member(args.member).await?),
            Self::Remove(args) => Ok(args.connection.client()?.remove_member(args.member).await?),
        }
    }
}

/// How many commits `status` is behind the most advanced server of its group. `None` for a server
/// that is waiting, or symmetric, since those each count their own commits.
fn behind<'a>(
    status: &name_server::Status,
    all: impl Iterator<Item = &'a name_server::Status>,
) -> Option<u64> {
    let own = Some(status.revision)
        .filter(|_| !matches!(status.role, Role::Symmetric | Role::Waiting))?;
    // A member that has applied nothing yet has no branch, but the others list it.
    let is_listed =
        |other: &name_server::Status| own.branch == 0 && other.members.contains(&status.address);
    all.filter(|other| other.revision.branch == own.branch || is_listed(other))
        .map(|other| other.revision.number.saturating_sub(own.number))
        .max()
}

fn merge_errors(errors: impl Iterator<Item = Error>) -> Error {
    let mut causes = Vec::new();
    for error in errors {
        match error {
            Error::Unavailable(more) => causes.extend(more),
            error => return error,
        }
    }
    Error::Unavailable(causes)
}

fn reason(error: &Error) -> String {
    match error {
        Error::Unavailable(causes) if !causes.is_empty() => {
            naming_core::printable(&causes[0].1.to_string()).into()
        }
        error => error.to_string(),
    }
}
