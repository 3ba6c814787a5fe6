//! `rota name import` and `export`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use name_server::Record;
use name_server::jsonl::{self, Taken};
use naming_core::{Binding, CaseRule, Name};

use super::connect::Connection;
use crate::failure::{Failure, note};
use crate::output::takes_stdout;

#[derive(Debug, clap::Args)]
pub(crate) struct Import {
    /// What `export` wrote, or - for standard input
    file: PathBuf,
    /// Where its entries go. It is created if need be
    context: Name,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Bind names anew that are bound already, instead of failing
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Export {
    context: Name,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write to this file, which is replaced only by a complete export
    #[arg(long, short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Read the data directory of a stopped server, if its group has lost a majority for good
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Jsonl,
}

impl Import {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let client = self.connection.client()?;
        let failed = |error: &dyn std::error::Error| {
            Failure::input(format!("{}: {error}", self.file.display()))
        };
        let input: Box<dyn Read> = match &self.file {
            path if path == "-" => Box::new(io::stdin()),
            path => Box::new(File::open(path).map_err(|error| failed(&error))?),
        };
        let import = match self.format {
            Format::Jsonl => jsonl::read(
                input,
                &self.context,
                if self.replace { Taken::Replace } else { Taken::Fail },
            ),
        };
        let jsonl::Import { update, entries, expired, .. } =
            import.map_err(|error| failed(&error))?;
        client.import(&self.context, update).await?;
        note(format_args!("entries imported: {entries}"));
        if expired > 0 {
            note(format_args!("left out, since their leases have ended: {expired}"));
        }
        Ok(())
    }
}

impl Export {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let records = match &self.data {
            Some(data) => salvaged(data, &self.context)?,
            None => self.connection.client()?.export(&self.context).await?,
        };
        match self.format {
            Format::Jsonl if takes_stdout(Some(&self.output)) => {
                jsonl::write(&records, io::stdout().lock())
            }
            Format::Jsonl => save(&records, &self.output)
                .map_err(|error| io::Error::other(format!("{}: {error}", self.output.display()))),
        }
        .map_err(Failure::Output)?;
        for record in records.iter().filter(|it| matches!(it.binding, Binding::Delegation(_))) {
            note(format_args!("{} is delegated, and needs an export of its own", record.name));
        }
        Ok(())
    }
}

fn salvaged(data: &Path, context: &Name) -> Result<Vec<Record>, Failure> {
    let context = Name::root().join(context).map_err(Failure::input)?;
    let mut records = name_server::salvage(data).map_err(Failure::input)?;
    let top = records.first().map_or(Name::root(), |top| top.name.clone());
    records.retain(|record| record.name.is_within(&context, CaseRule::Insensitive));
    if records.first().is_none_or(|first| first.name.labels().len() != context.labels().len()) {
        return Err(Failure::negative(format!(
            "`{context}` is not in this copy of the zone `{top}`"
        )));
    }
    Ok(records)
}

fn save(records: &[Record], path: &Path) -> io::Result<()> {
    // A device or a link is written through, and not replaced.
    if path.symlink_metadata().is_ok_and(|it| !it.is_file()) {
        return jsonl::write(records, File::create(path)?);
    }
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    jsonl::write(records, &file)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
