//! `rota name watch`.

use name_server::{WatchEvent, jsonl};
use naming_core::{Change, Name, Revision};
use tokio::task::spawn_blocking;

use super::connect::Connection;
use super::print;
use crate::failure::{Failure, note};
use crate::output::print_line;
use crate::runtime::termination;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[arg(default_value = "/")]
    context: Name,
    /// Go on after this revision, as an earlier watch printed it
    #[arg(long, value_name = "REVISION")]
    after: Option<Revision>,
    /// Print one JSON object a change
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let stop_signal = termination().map_err(Failure::input)?;
        tokio::select! {
            () = stop_signal => Ok(()),
            outcome = self.print_changes() => outcome,
        }
    }

    async fn print_changes(&self) -> Result<(), Failure> {
        let mut watch = self.connection.client()?.watch(&self.context, self.after).await?;
        note(format_args!("watching after {}", watch.revision()));
        if watch.has_delegations() {
            note(format_args!(
                "parts of {} are delegated, and need watches of their own",
                self.context
            ));
        }
        loop {
            let event = watch.next_event().await?;
            let (lines, message): (Vec<_>, _) = match event {
                WatchEvent::Commit(commit) => {
                    let revision = commit.revision.to_string();
                    (commit.changes.iter().map(|it| self.describe(&revision, it)).collect(), None)
                }
                WatchEvent::Stalled => {
                    (Vec::new(), Some("the watch is stalled: no server answers. It keeps trying"))
                }
                _ => (Vec::new(), Some("the watch goes on, and has missed nothing")),
            };
            // A pipe that is full blocks only this other thread, so a signal still ends the command.
            let print = move || {
                message.inspect(|it| note(format_args!("{it}")));
                lines.iter().try_for_each(print_line)
            };
            spawn_blocking(print).await.map_err(Failure::input)??;
        }
    }

    fn describe(&self, revision: &str, change: &Change<name_server::Address>) -> String {
        let (kind, record) = match change {
            Change::Put(record) => ("put", Some(record)),
            Change::Renewed(..) => ("renewed", None),
            _ => ("removed", None),
        };
        let name = change.name().to_string();
        if !self.json {
            return format!(
                "{revision}  {kind}  {name}{}",
                record.map(|it| print::binding(&it.binding)).unwrap_or_default()
            );
        }
        let (name, entry) =
            (serde_json::Value::from(name), record.map_or("null".into(), jsonl::to_line));
        format!(r#"{{"revision":"{revision}","change":"{kind}","name":{name},"entry":{entry}}}"#)
    }
}
