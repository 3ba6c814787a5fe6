//! `rota uuid`. The flags are those of util-linux `uuidgen`.

mod inspect;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::ArgGroup;
use uuid_gen::{IdGenerator, StateFile, TypeId, Ulid, Uuid, V1, V4, V6, V7};

use crate::failure::Failure;
use crate::output::print_line;

#[derive(Debug, clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    args_override_self = true,
    infer_long_args = true,
    group = ArgGroup::new("timed").args(["time", "time_v6", "time_v7"]),
    group = ArgGroup::new("hashed").args(["md5", "sha1"]).requires_all(["namespace", "name"]),
)]
#[expect(clippy::struct_excessive_bools, reason = "one for each of uuidgen's switches")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Random ids, version 4 (the default)
    #[arg(short, long, group = "kind")]
    random: bool,
    /// Ids with the time and a random node, version 1
    #[arg(short, long, group = "kind")]
    time: bool,
    /// Ids with the fields of version 1 in an order that sorts by time, version 6
    #[arg(short = '6', long, group = "kind")]
    time_v6: bool,
    /// Ids that sort by Unix time, version 7
    #[arg(short = '7', long, group = "kind")]
    time_v7: bool,
    /// The id of a name by MD5, version 3
    #[arg(short, long, group = "kind")]
    md5: bool,
    /// The id of a name by SHA-1, version 5
    #[arg(short, long, group = "kind")]
    sha1: bool,
    /// The name's namespace: a UUID, @dns, @url, @oid or @x500
    #[arg(short, long, requires = "hashed", value_parser = namespace)]
    namespace: Option<Uuid>,
    /// The name, byte for byte
    #[arg(short = 'N', long, requires = "hashed", allow_hyphen_values = true)]
    name: Option<OsString>,
    /// The name is written in hexadecimal
    #[arg(short = 'x', long, requires = "hashed")]
    hex: bool,
    /// How many ids to print, one per line
    #[arg(
        short = 'C',
        long,
        default_value_t = 1,
        allow_negative_numbers = true,
        conflicts_with = "hashed"
    )]
    count: u64,
    /// Keep the ids' times above all that were used with this file, even if the clock is set back.
    /// It is created if it is missing
    #[arg(long, value_name = "FILE", requires = "timed")]
    state: Option<PathBuf>,
    /// How to write the ids. The last two start with a time, and so need -7
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Uuid)]
    format: Format,
    /// What the ids are for, such as user, with --format typeid
    #[arg(long)]
    prefix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Uuid,
    Ulid,
    Typeid,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Print the version, time and node of ids
    Inspect(inspect::Args),
}

pub(crate) fn run(args: &Args) -> Result<(), Failure> {
    if let Some(Command::Inspect(args)) = &args.command {
        return inspect::run(args);
    }
    if args.format != Format::Uuid && !args.time_v7 {
        return Err(Failure::input(
            "a ULID or a TypeID starts with a time: add -7, and no other version",
        ));
    } else if args.prefix.is_some() && args.format != Format::Typeid {
        return Err(Failure::input("only a TypeID has a prefix: add --format typeid"));
    }
    if let (Some(namespace), Some(name)) = (args.namespace, &args.name) {
        let name = name.as_encoded_bytes();
        let name = if args.hex { from_hex(name)? } else { name.to_vec() };
        return print_line(if args.md5 { uuid_gen::v3 } else { uuid_gen::v5 }(namespace, name));
    }
    let state = args.state.as_ref().map(StateFile::open).transpose().map_err(Failure::input)?;
    let state = state.into_iter();
    if args.time {
        print(state.fold(V1::new(), V1::with_state), args)
    } else if args.time_v6 {
        print(state.fold(V6::new(), V6::with_state), args)
    } else if args.time_v7 {
        print(state.fold(V7::new(), V7::with_state), args)
    } else {
        print(V4::new(), args)
    }
}

fn print(
    mut ids: impl IdGenerator<Id = Uuid, Error = uuid_gen::Error>,
    args: &Args,
) -> Result<(), Failure> {
    let mut output = BufWriter::new(io::stdout().lock());
    for _ in 0..args.count {
        let id = ids.generate().map_err(Failure::input)?;
        let written = match args.format {
            Format::Uuid => writeln!(output, "{id}"),
            Format::Ulid => writeln!(output, "{}", Ulid(id)),
            Format::Typeid => {
                let id = TypeId::new(args.prefix.as_deref().unwrap_or_default(), id);
                writeln!(output, "{}", id.map_err(Failure::input)?)
            }
        };
        written.map_err(Failure::Output)?;
    }
    output.flush().map_err(Failure::Output)
}

fn namespace(text: &str) -> Result<Uuid, String> {
    match text.to_ascii_lowercase().as_str() {
        "@dns" => Ok(Uuid::NAMESPACE_DNS),
        "@url" => Ok(Uuid::NAMESPACE_URL),
        "@oid" => Ok(Uuid::NAMESPACE_OID),
        "@x500" | "@x.500" => Ok(Uuid::NAMESPACE_X500),
        _ => uuid_gen::parse(text)
            .map_err(|error| format!("give @dns, @url, @oid, @x500 or a UUID; {error}")),
    }
}

fn from_hex(name: &[u8]) -> Result<Vec<u8>, Failure> {
    base16ct::mixed::decode_vec(name)
        .map_err(|_| Failure::input("with --hex, --name must be pairs of hexadecimal digits"))
}
