//! Entries as JSON Lines, for backups and for scripts.
//!
//! ```text
//! {"format":"rota-names","version":1,"entries":2}
//! {"name":".","kind":"context"}
//! {"name":"db","kind":"object","addresses":["10.0.0.5:5432"],"attributes":{"role":["primary"]}}
//! ```
//!
//! The first line lets [`read`] notice a file that was cut short. A file that is written by hand
//! can leave it out. If the export is not a complete backup, its key `lacks` says what is missing.
//!
//! | Key | Holds |
//! | --- | --- |
//! | `name` | A name below the context, or `.` for the context. A full name must lie within it. |
//! | `kind` | `object`, `context`, `alias`, `reference` or `delegation`. Without it, it is inferred from the other keys. |
//! | `addresses` | The addresses of an object or a context. |
//! | `target` | The target of an alias or a reference. |
//! | `servers` | The servers of a delegation. |
//! | `attributes` | For each key, a value or a list of them. A value is a string, or `{"hex":"00ff"}`. |
//! | `expires` | When the lease ends, in RFC 3339 and UTC. |
//! | `protection` | Protection bits, if a program has set any. |
//! | `version`, `revision` | Written by [`to_line`] and [`to_listed_line`], and ignored by [`read`]. |

mod line;
mod unsorted;

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use naming_core::{Name, Revision, ToName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::line::Line;
use self::unsorted::Unsorted;
use crate::{Backup, IfExists, Import, Record};
use name_model::ImportBuilder;
use name_model::text::decoded;

const FORMAT: &str = "rota-names";
const VERSION: u64 = 1;

/// Enough for the largest entry, with every byte escaped.
const MAX_LINE_BYTES: u64 = 32 << 20;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// A file cannot be imported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// A line, counted from 1, is not an entry. The source says why.
    #[error("line {line}")]
    #[expect(missing_docs, reason = "the variant's doc covers its fields")]
    #[non_exhaustive]
    Line { line: usize, source: AnyError },
    /// Reading has failed at a line, counted from 1.
    #[error("cannot read line {line}")]
    #[expect(missing_docs, reason = "the variant's doc covers its fields")]
    #[non_exhaustive]
    Io { line: usize, source: io::Error },
    /// The number of entries differs from the count in the first line.
    #[error(
        "the first line announces {announced} entries, but {found} follow; the file was cut short or edited"
    )]
    #[expect(missing_docs, reason = "the variant's doc covers its fields")]
    #[non_exhaustive]
    Count { announced: usize, found: usize },
    /// The first line is not a JSON object.
    #[error("this is not JSON Lines, which has one object a line")]
    OtherFormat,
    /// The file is empty.
    #[error("there is nothing in it")]
    Empty,
    /// The context is not a valid name.
    #[error(transparent)]
    Context(#[from] naming_core::NameError),
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
    entries: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lacks: Vec<String>,
}

/// One entry as a line of JSON, under its full name and with its version. Characters that could control a terminal are
/// escaped.
pub fn to_line(record: &Record) -> String {
    json(&shown(record))
}

/// Like [`to_line`], with the revision of the listing that the entry is from.
pub fn to_listed_line(record: &Record, revision: Revision) -> String {
    let mut line = shown(record);
    line.revision = Some(revision.to_string());
    json(&line)
}

fn shown(record: &Record) -> Line {
    let mut line = Line::new(record.name.clone(), record);
    line.version = Some(record.version.to_string());
    line
}

/// Writes what [`Client::export`](crate::Client::export) returned. Names are written relative to
/// the first record.
///
/// # Errors
///
/// If writing fails.
pub fn write(records: &[Record], output: impl Write) -> io::Result<()> {
    write_all(records, Vec::new(), output)
}

/// Like [`write()`], and notes what the backup lacks, so that [`read`] reports it.
///
/// # Errors
///
/// If writing fails.
pub fn write_backup(backup: &Backup, output: impl Write) -> io::Result<()> {
    write_all(&backup.records, backup.missing.clone(), output)
}

fn write_all(records: &[Record], lacks: Vec<String>, output: impl Write) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    let header =
        Header { format: FORMAT.into(), version: VERSION, entries: Some(records.len()), lacks };
    writeln!(output, "{}", json(&header))?;
    let depth = records.first().map_or(0, |top| top.name.labels().len());
    let here: Name = ".".parse().map_err(io::Error::other)?;
    for record in records {
        let name =
            record.name.labels().skip(depth).try_fold(here.clone(), |name, it| name.child(it));
        writeln!(output, "{}", json(&Line::new(name.map_err(io::Error::other)?, record)))?;
    }
    output.flush()
}

/// Parses a file into one update, which binds its entries in `context`. They may come in any order,
/// and contexts that are missing are created.
///
/// # Errors
///
/// At the first line that is not an entry, or repeats a name.
pub fn read(
    input: impl Read,
    context: impl ToName,
    if_exists: IfExists,
) -> Result<Import, ReadError> {
    let (context, now) = (Name::root().join(context)?, protocol_net::now().wall);
    let (mut input, mut text) = (BufReader::new(decoded(input)), String::new());
    let (mut header, mut expired) = (None, 0);
    let (mut builder, mut entries) = (ImportBuilder::new(&context), Unsorted::default());
    for number in 1.. {
        let failed = |source: AnyError| ReadError::Line { line: number, source };
        text.clear();
        match input.by_ref().take(MAX_LINE_BYTES).read_line(&mut text) {
            Ok(0) => break,
            Ok(length) if length as u64 == MAX_LINE_BYTES => {
                return Err(failed("it is longer than 32 MiB".into()));
            }
            Ok(_) if text.trim().is_empty() => continue,
            Ok(_) => {}
            Err(source) => return Err(ReadError::Io { line: number, source }),
        }
        let is_first = header.is_none() && entries.len() == 0 && expired == 0;
        // A lone brace starts pretty-printed JSON, which spreads an object over several lines.
        if is_first && text.trim().strip_prefix('{').is_none_or(str::is_empty) {
            return Err(ReadError::OtherFormat);
        }
        if is_first && is_header(&text) {
            header = Some(parse(&text).and_then(check).map_err(failed)?);
            continue;
        }
        let line: Line = parse(&text).map_err(failed)?;
        if line.lease_end().is_some_and(|end| end <= now) {
            expired += 1;
            continue;
        }
        let is_leaf = line.is_leaf();
        let (name, update) =
            line.into_update(&builder, if_exists).map_err(|it| failed(it.into()))?;
        entries.add(number, &name, &update, is_leaf);
    }
    let found = entries.len() + expired;
    let (announced, lacks) = header.map(|it: Header| (it.entries, it.lacks)).unzip();
    let notes =
        lacks.into_iter().flatten().map(|it| format!("this backup is incomplete: it lacks {it}"));
    let notes = notes.chain(
        (expired > 0).then(|| format!("left out, since their leases have ended: {expired}")),
    );
    match announced {
        Some(Some(announced)) if announced != found => Err(ReadError::Count { announced, found }),
        None if found == 0 => Err(ReadError::Empty),
        _ => {
            entries.add_to(&mut builder)?;
            Ok(builder.finish(notes))
        }
    }
}

/// Whether `line` is meant as a header. It need not be a valid one, so that a broken header is
/// reported as such.
fn is_header(line: &str) -> bool {
    line.trim_start().starts_with(r#"{"format""#) || parse::<Header>(line).is_ok()
}

fn parse<T: DeserializeOwned>(line: &str) -> Result<T, AnyError> {
    serde_json::from_str(line.trim_end()).map_err(|error| {
        let place = format!(" at line {} column {}", error.line(), error.column());
        // Each line is parsed by itself, so the parser's line number would mislead.
        error.to_string().replace(&place, &format!(", at column {}", error.column())).into()
    })
}

fn check(header: Header) -> Result<Header, AnyError> {
    match header {
        Header { ref format, .. } if format != FORMAT => {
            Err(format!("its format is {format:?}, not {FORMAT:?}").into())
        }
        Header { version: VERSION, .. } => Ok(header),
        Header { version, .. } => Err(format!(
            "its format has version {version}, and this release reads version {VERSION}"
        )
        .into()),
    }
}

/// Serializes `value`, and escapes each character that could control a terminal. JSON itself
/// escapes only those below U+0020.
fn json(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("all keys are strings");
    if !json.contains(naming_core::is_unprintable) {
        return json;
    }
    let escape = |it| {
        if naming_core::is_unprintable(it) {
            format!("\\u{:04x}", u32::from(it))
        } else {
            it.into()
        }
    };
    json.chars().map(escape).collect()
}
