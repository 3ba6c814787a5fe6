//! `rota name resolve`, `show`, `list`, `tree` and `search`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use name_server::{Client, Record, jsonl};
use naming_core::printable;
use naming_core::service::{CacheHit, Navigation};
use naming_core::{Filter, Name, Revision};

use super::connect::ReadOptions;
use super::print::{self, Style, print_in_full};
use crate::failure::{Failure, note};
use crate::output::print_line;

#[derive(Debug, clap::Args)]
pub(crate) struct Resolve {
    name: Name,
    /// Print each server that handled the request, on standard error
    #[arg(long)]
    trace: bool,
    /// Who follows referrals
    #[arg(long, value_name = "WAY", default_value = "iterative", value_parser = navigation())]
    navigation: Navigation,
    /// Print the entry as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: ReadOptions,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Show {
    /// An alias is shown itself, and not followed
    name: Name,
    /// Print the entry as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: ReadOptions,
}

#[derive(Debug, clap::Args)]
pub(crate) struct List {
    #[arg(default_value = "/")]
    context: Name,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    options: ReadOptions,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Tree {
    #[arg(default_value = "/")]
    context: Name,
    /// Print one JSON object an entry
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: ReadOptions,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Search {
    context: Name,
    /// As in LDAP, such as '(&(role=primary)(load<=5))'
    filter: Filter,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    options: ReadOptions,
}

impl Resolve {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let mut config = self.options.connection.config()?;
        config.navigation = self.navigation;
        let trace = self.options.client_with(config)?.trace(&self.name).await?;
        for (step, server) in (1..).zip(&trace.path).filter(|_| self.trace) {
            let what = match trace.hit {
                _ if step < trace.path.len() => "passed it on",
                Some(CacheHit::Address) => "answered from its cache",
                _ if matches!(trace.result, Err(name_server::Error::Unavailable(_))) => {
                    "passed it on"
                }
                _ => "answered",
            };
            note(format_args!("{step}. {server} {what}"));
        }
        let record = trace.result?;
        if self.json {
            return print_line(jsonl::to_line(&record));
        }
        record.addresses().iter().try_for_each(|address| print_line(printable(address.as_str())))
    }
}

impl Show {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let record = self.options.client()?.entry(&self.name).await?;
        if self.json {
            print_line(jsonl::to_line(&record))
        } else {
            print_in_full(&record.name.to_string(), &record)
        }
    }
}

impl List {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let client = self.options.client()?;
        let print = |record: &Record, revision| {
            self.style.print(&print::label(&record.name), record, revision)
        };
        if print_matches(&client, &self.context, naming_core::Search::children(), print).await? == 0
        {
            let entry = client.lookup(&self.context).await?;
            if !matches!(entry.binding, naming_core::Binding::Context(_)) {
                return Err(naming_core::Error::NotAContext { at: entry.name }.into());
            }
        }
        Ok(())
    }
}

impl Tree {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let mut top_depth = None;
        let print = |record: &Record, revision| {
            let depth = record.name.labels().len();
            let heading = match depth.saturating_sub(*top_depth.get_or_insert(depth)) {
                _ if self.json => return print_line(jsonl::to_listed_line(record, revision)),
                0 => record.name.to_string(),
                level => "  ".repeat(level) + &print::label(&record.name),
            };
            print_line(heading + &print::binding(&record.binding))
        };
        let everything = naming_core::Search::new(Filter::everything());
        print_matches(&self.options.client()?, &self.context, everything, print).await.map(drop)
    }
}

impl Search {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let print = |record: &Record, revision| {
            self.style.print(&record.name.to_string(), record, revision)
        };
        match print_matches(
            &self.options.client()?,
            &self.context,
            naming_core::Search::new(self.filter),
            print,
        )
        .await?
        {
            0 => Err(Failure::negative("nothing matches")),
            _ => Ok(()),
        }
    }
}

/// Prints each page as it comes, with the revision of the first, and returns the number of matches.
async fn print_matches(
    client: &Client,
    base: &Name,
    search: naming_core::Search,
    mut print: impl FnMut(&Record, Revision) -> Result<(), Failure>,
) -> Result<usize, Failure> {
    let (mut hits, mut first, mut next) = (0, None, Some(search));
    while let Some(search) = next {
        let (page, revision) = client.search_page_with_revision(base, search.clone()).await?;
        let revision = *first.get_or_insert(revision);
        page.entries.iter().try_for_each(|record| print(record, revision))?;
        hits += page.entries.len();
        next = page.next.map(|cursor| search.resume(cursor));
    }
    Ok(hits)
}

fn navigation() -> impl TypedValueParser<Value = Navigation> {
    PossibleValuesParser::new(Navigation::ALL.iter().map(ToString::to_string)).try_map(|text| {
        Navigation::ALL
            .iter()
            .copied()
            .find(|navigation| navigation.to_string() == text)
            .ok_or("it is unknown")
    })
}
