//! `rota name import` and `export`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use name_server::dns::{self, Domain, Snapshot};
use name_server::ldap::{self, Dn};
use name_server::{
    Backup, Client, Difference, Gateway, IfExists, Leftovers, Record, Update, jsonl,
};
use naming_core::printable;
use naming_core::{Binding, CaseRule, Name};

use super::connect::Connection;
use crate::failure::{Failure, note};
use crate::output::{Readers, print_line, write_to};

#[derive(Debug, clap::Args)]
pub(crate) struct Import {
    /// A file of JSON Lines, a zone file or LDIF; - for standard input
    file: PathBuf,
    /// Where its entries go. It is created if need be
    context: Name,
    #[command(flatten)]
    options: FormatOptions,
    /// Replace names that are already bound, instead of failing
    #[arg(long)]
    replace: bool,
    /// Make the context equal to the file: replace what differs, and remove what the file lacks
    #[arg(long)]
    prune: bool,
    /// Print what would be added, changed and removed, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Export {
    context: Name,
    #[command(flatten)]
    options: FormatOptions,
    /// Write to this file, which is replaced only by a complete export
    #[arg(long, short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Read the data directory of a stopped server, if its group has lost members for good
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// In a symmetric group, take what one member has, also if it is cut off
    #[arg(long, conflicts_with = "data")]
    stale: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Args)]
struct FormatOptions {
    /// [default: zone for a file named *.zone, ldif for *.ldif, and otherwise jsonl]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// What the context is called in the file: a domain, or for LDIF also a DN [default: what it is
    /// published or was imported as, or else what the file says]
    #[arg(long, value_name = "DOMAIN")]
    origin: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Jsonl,
    Zone,
    Ldif,
}

impl Import {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let Self { file, context, options, .. } = &self;
        let (client, if_exists) = (
            self.connection.client()?,
            if self.replace { IfExists::Replace } else { IfExists::Fail },
        );
        let input: Box<dyn Read> = match file {
            path if path == "-" => Box::new(io::stdin()),
            path => Box::new(File::open(path).map_err(|error| Failure::in_file(file, error))?),
        };
        let import = match options.format(file)? {
            Format::Jsonl => jsonl::read(input, context, if_exists).map_err(|error| {
                let is_assumed = options.format.is_none()
                    && file.extension().is_none_or(|it| it != "jsonl")
                    && matches!(error, jsonl::ReadError::OtherFormat);
                if is_assumed {
                    Failure::in_file(
                        file,
                        format!("{error}; for a zone file or LDIF, give --format"),
                    )
                } else {
                    Failure::in_file(file, error)
                }
            })?,
            Format::Zone => {
                let origin = match options.domain()? {
                    None => {
                        stored_origin(&client, context, Gateway::Dns, dns::imported_origin).await?
                    }
                    given => given,
                };
                dns::read(input, file, context, origin.as_ref(), if_exists)
                    .map_err(Failure::input)?
            }
            Format::Ldif => {
                let base = match options.base()? {
                    None => {
                        stored_origin(&client, context, Gateway::Ldap, ldap::imported_base).await?
                    }
                    given => given,
                };
                ldap::read(input, context, base.as_ref(), if_exists)
                    .map_err(|error| Failure::in_file(file, error))?
            }
        };
        if self.prune || self.dry_run {
            self.run_plan(&client, import.update).await?;
        } else {
            client.import(context, import.update).await?;
            note(format_args!("entries imported: {}", import.entries));
        }
        for line in &import.notes {
            note(format_args!("{}", printable(line)));
        }
        Ok(())
    }

    async fn run_plan(&self, client: &Client, update: Update) -> Result<(), Failure> {
        let leftovers = if self.prune { Leftovers::Prune } else { Leftovers::Keep };
        let (mut counts, mut lines) = ([0_usize; 3], Vec::new());
        // The lines are printed afterwards, since a slow reader would hold up the comparison.
        let report = |difference, name: &Name| {
            let (index, word) = match difference {
                Difference::Added => (0, "add"),
                Difference::Changed => (1, "change"),
                Difference::Removed => (2, "remove"),
            };
            counts[index] += 1;
            lines.extend(self.dry_run.then(|| format!("{word:6}  {name}")));
        };
        let update = client.plan_import(&self.context, update, leftovers, report).await?;
        let [added, changed, removed] = counts;
        if self.dry_run {
            lines.iter().try_for_each(|line| print_line(format_args!("{line}")))?;
            note(format_args!(
                "nothing was changed; it would add {added}, change {changed} and remove {removed}"
            ));
        } else {
            client.import(&self.context, update).await?;
            note(format_args!("entries added: {added}, changed: {changed}, removed: {removed}"));
        }
        Ok(())
    }
}

impl Export {
    pub(super) async fn run(self) -> Result<(), Failure> {
        match self.options.format(&self.output)? {
            Format::Jsonl => {
                let backup = match &self.data {
                    Some(data) => Backup {
                        records: salvaged(data, &self.context)?,
                        missing: vec!["any updates that had not reached that member".into()],
                    },
                    None => self.client()?.backup(&self.context).await?,
                };
                self.write(|output| jsonl::write_backup(&backup, output))?;
                let Backup { records, missing } = backup;
                for missing in missing {
                    note(format_args!("this backup is incomplete: it lacks {missing}"));
                }
                for record in
                    records.iter().filter(|it| matches!(it.binding, Binding::Delegation(_)))
                {
                    note(format_args!(
                        "{} is delegated, and needs an export of its own",
                        record.name
                    ));
                }
            }
            Format::Zone => {
                let origin =
                    self.origin(self.options.domain()?, Gateway::Dns, dns::imported_origin).await?;
                let snapshot = match &self.data {
                    Some(_) => Snapshot::new(self.records().await?)?,
                    None => self.client()?.export_dns(&self.context).await?,
                };
                self.write(|output| snapshot.write(&origin, output))?;
                for skipped in snapshot.skipped(&origin) {
                    note(format_args!("{skipped}"));
                }
                self.note_if_incomplete().await;
            }
            Format::Ldif => {
                let base =
                    self.origin(self.options.base()?, Gateway::Ldap, ldap::imported_base).await?;
                let records = self.records().await?;
                for skipped in self.write(|output| ldap::write(records, &base, output))? {
                    note(format_args!("{skipped}"));
                }
                self.note_if_incomplete().await;
            }
        }
        Ok(())
    }

    /// Warns of an incomplete backup, for the formats that cannot record that in the file.
    async fn note_if_incomplete(&self) {
        if self.stale || self.data.is_some() {
            note(format_args!(
                "this backup is incomplete: it lacks any updates that had not reached that member"
            ));
        } else if let (Ok(client), Ok(list)) = (self.client(), self.context.child(".revoked"))
            && client.entry(list).await.is_ok()
        {
            note(format_args!(
                "this backup is incomplete: it lacks the revocations, which only JSON Lines has"
            ));
        }
    }

    /// The domain or base DN to export under: the `given` one, or else the one that the servers
    /// know.
    async fn origin<T: FromStr + PartialEq>(
        &self,
        given: Option<T>,
        gateway: Gateway,
        imported: fn(&Record) -> Option<T>,
    ) -> Result<T, Failure> {
        let name = match given {
            None if self.data.is_none() => {
                let client = self.connection.client()?;
                client.lookup(&self.context).await?;
                stored_origin(&client, &self.context, gateway, imported).await?
            }
            given => given,
        };
        name.ok_or_else(|| {
            Failure::input(format!(
                "say with --origin what `{}` is called in {}",
                self.context,
                gateway.to_string().to_uppercase()
            ))
        })
    }

    fn client(&self) -> Result<Client, Failure> {
        let client = self.connection.client()?;
        Ok(if self.stale { client.stale() } else { client })
    }

    async fn records(&self) -> Result<Vec<Record>, Failure> {
        match &self.data {
            Some(data) => salvaged(data, &self.context),
            None => Ok(self.client()?.export(&self.context).await?),
        }
    }

    fn write<T>(
        &self,
        content: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> Result<T, Failure> {
        write_to(&self.output, Readers::Owner, content)
    }
}

impl FormatOptions {
    fn format(&self, file: &Path) -> Result<Format, Failure> {
        let named =
            file.extension().and_then(|it| clap::ValueEnum::from_str(it.to_str()?, true).ok());
        match self.format.or(named).unwrap_or(Format::Jsonl) {
            Format::Jsonl if self.origin.is_some() => {
                Err(Failure::input("--origin needs --format zone or ldif"))
            }
            format => Ok(format),
        }
    }

    fn domain(&self) -> Result<Option<Domain>, Failure> {
        self.origin.as_deref().map(str::parse).transpose().map_err(Failure::input)
    }

    fn base(&self) -> Result<Option<Dn>, Failure> {
        let text = match &self.origin {
            Some(text) if text.contains('=') => Some(text.clone()),
            _ => self.domain()?.map(|it| format!("dc={}", it.to_string().replace('.', ",dc="))),
        };
        text.as_deref().map(str::parse).transpose().map_err(Failure::input)
    }
}

/// The domain or base DN under which the context is published, or else was imported. Only an
/// administrator can read the publications.
async fn stored_origin<T: FromStr + PartialEq>(
    client: &Client,
    context: &Name,
    gateway: Gateway,
    imported: fn(&Record) -> Option<T>,
) -> Result<Option<T>, Failure> {
    let record = match client.lookup(context).await {
        Err(name_server::Error::Refused(_)) => return Ok(None),
        outcome => outcome?,
    };
    let all = client.publications(context).await.unwrap_or_default().into_iter();
    let ours = all.filter(|it| it.gateway == gateway && it.context == record.name);
    let published: Vec<T> = ours.filter_map(|it| it.name.parse().ok()).collect();
    let imported = imported(&record).filter(|it| published.is_empty() || published.contains(it));
    Ok(imported.or(published.into_iter().next()))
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
