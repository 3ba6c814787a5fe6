//! `rota uuid inspect`.

use std::fmt;
use std::io::{self, BufRead, Read};

use chrono::{DateTime, SecondsFormat};
use uuid_gen::{AnyId, Details, Variant};

use crate::failure::{Failure, note};
use crate::output::{print_json, print_line};

const LONGEST_LINE: u64 = 1024;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// UUIDs in upper or lower case, with or without hyphens, in braces or as URNs; ULIDs; TypeIDs;
    /// or - to read one id per line from standard input
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// Print one JSON object for each id
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<(), Failure> {
    let mut is_all_read = true;
    let mut show = |place: fmt::Arguments<'_>, text: &str| match AnyId::parse(text) {
        Ok(id) if args.json => print_json(&Row::of(id)),
        Ok(id) => print_line(Row::of(id)),
        Err(error) => {
            note(format_args!("rota: {place}cannot read {text:?}: {error}"));
            is_all_read = false;
            Ok(())
        }
    };
    for id in &args.ids {
        if id == "-" {
            for_each_line(|number, line| show(format_args!("line {number}: "), line))?;
        } else {
            show(format_args!(""), id)?;
        }
    }
    if is_all_read { Ok(()) } else { Err(Failure::Status(2)) }
}

/// Calls `take` with the number and text of each line of standard input that is not blank.
fn for_each_line(mut take: impl FnMut(u64, &str) -> Result<(), Failure>) -> Result<(), Failure> {
    let (mut input, mut line) = (io::stdin().lock(), Vec::new());
    for number in 1.. {
        line.clear();
        match input.by_ref().take(LONGEST_LINE + 1).read_until(b'\n', &mut line) {
            Ok(0) => break,
            Ok(len) if len as u64 > LONGEST_LINE => {
                return Err(Failure::input(LineError::TooLong { number }));
            }
            Ok(_) => match String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim() {
                "" => {}
                text => take(number, text)?,
            },
            Err(source) => return Err(Failure::input(LineError::Read { number, source })),
        }
    }
    Ok(())
}

#[derive(Debug, thiserror::Error)]
enum LineError {
    #[error("line {number}: more than {LONGEST_LINE} bytes; give one id a line")]
    TooLong { number: u64 },
    #[error("line {number}")]
    Read { number: u64, source: io::Error },
}

#[derive(serde::Serialize)]
struct Row {
    id: String,
    variant: &'static str,
    version: Option<u8>,
    time: Option<String>,
    unix_ms: Option<i128>,
    clock_sequence: Option<u16>,
    node: Option<String>,
    lamport: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prefix: Option<String>,
}

impl Row {
    fn of(given: AnyId<'_>) -> Self {
        let id = given.id();
        let Details { version, mut time, mut clock_sequence, mut node, .. } = Details::of(id);
        let mut stamp = uuid_gen::lamport::decode::<u64>(id).ok();
        // The rest of a ULID is random, and has a version only by chance.
        if let AnyId::Ulid(ulid) = given {
            (time, clock_sequence, node, stamp) = (Some(ulid.time()), None, None, None);
        }
        let in_millis = version == Some(7) || matches!(given, AnyId::Ulid(_));
        let date =
            time.and_then(|time| DateTime::from_timestamp(time.as_secs(), time.subsec_nanos()));
        let precision = if in_millis { SecondsFormat::Millis } else { SecondsFormat::Nanos };
        Self {
            id: id.to_string(),
            variant: match id.get_variant() {
                _ if id.is_nil() => "nil",
                _ if id.is_max() => "max",
                Variant::RFC4122 => "rfc9562",
                Variant::NCS => "ncs",
                Variant::Microsoft => "microsoft",
                _ => "reserved",
            },
            version,
            time: date.map(|date| date.to_rfc3339_opts(precision, true)),
            unix_ms: time.map(uuid_gen::UnixTime::as_millis),
            clock_sequence,
            node: node.map(|node| node.map(|byte| format!("{byte:02x}")).join(":")),
            lamport: stamp.map(|stamp| stamp.to_string()),
            prefix: if let AnyId::TypeId(it) = given { Some(it.prefix().into()) } else { None },
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.version {
            Some(version) => write!(f, "{}  version {version}", self.id)?,
            None => write!(f, "{}  variant {}", self.id, self.variant)?,
        }
        let sequence = self.clock_sequence.map(|sequence| sequence.to_string());
        let fields = [
            ("time", &self.time),
            ("clock sequence", &sequence),
            ("node", &self.node),
            ("Lamport stamp", &self.lamport),
            ("prefix", &self.prefix),
        ];
        fields.iter().try_for_each(|(name, value)| {
            value.iter().try_for_each(|value| write!(f, "  {name} {value}"))
        })
    }
}
