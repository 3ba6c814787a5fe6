//! A read-only NIS server (version 2) whose maps are contexts. `docs/writing-a-gateway.md` explains it.
//!
//! `CONTEXT/lab/passwd.byname/ann` is the key `ann` of that map in the domain `lab`.

mod rpc;

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use clap::Parser;
use name_client::naming_core::{Entry, Name, ReadDirectory};
use name_client::{Address, Client, ClientConfig, Mirror, ServerAddress};
use name_model::reserved::is_reserved;
use onc_rpc::AcceptedStatus::{ProcedureUnavailable, ProgramMismatch, Success};
use onc_rpc::auth::AuthFlavor::AuthNone;
use onc_rpc::{CallBody, MessageType, ReplyBody, RpcMessage};
use rpc::xdr::{self, Garbage};
use rpc::{Call, Caller, PORTMAPPER, Program, Reply, TCP, UDP};
use tokio::net::{TcpListener, UdpSocket};

const NULL: u32 = 0;
const DOMAIN: u32 = 1;
const DOMAIN_OR_SILENCE: u32 = 2;
const MATCH: u32 = 3;
const FIRST: u32 = 4;
const NEXT: u32 = 5;
const ALL: u32 = 8;
const MASTER: u32 = 9;
const ORDER: u32 = 10;
const MAP_LIST: u32 = 11;

/// How the names of the maps with password hashes start.
const PASSWORD_MAPS: [&str; 3] = ["shadow", "passwd.adjunct", "master.passwd"];

/// The longest key or value that a client takes.
const MAX_RECORD: usize = 1024;

/// Serves NIS maps from a context
#[derive(Parser)]
struct Options {
    /// The context that holds the domains, such as /nis
    context: Name,
    #[arg(long, env = "ROTA_SERVER", value_delimiter = ',', default_value = "127.0.0.1:7353")]
    server: Vec<ServerAddress>,
    #[arg(long, default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// The host name by which clients know this server
    #[arg(long, default_value = "localhost")]
    master: String,
}

#[derive(Clone, Copy)]
enum Status {
    Found = 1,
    NoMore = 2,
    NoMap = -1,
    NoDomain = -2,
    NoKey = -3,
    BadDatabase = -5,
}

type Item<'a> = Entry<'a, Address>;

/// All that the gateway knows of names: where the maps lie, in any directory.
#[derive(Clone, Copy)]
struct Maps<'a> {
    directory: &'a dyn ReadDirectory<Address>,
    context: &'a Name,
    caller: Caller,
}

impl<'a> Maps<'a> {
    /// NIS tells letter cases apart, and the namespace does not: `ROOT` must not log in as `root`.
    fn child(self, parent: Item<'a>, label: &str) -> Option<Item<'a>> {
        self.follow(parent.child(label).filter(|it| it.label() == label)?)
    }

    /// An alias stands for its target, unless that would show what the caller may not see.
    fn follow(self, entry: Item<'a>) -> Option<Item<'a>> {
        let target = self.directory.names().lookup(entry.name()).ok()?;
        let is_hidden = |label: &str| {
            let lower = label.to_ascii_lowercase();
            let has_passwords = PASSWORD_MAPS.iter().any(|it| lower.starts_with(it));
            has_passwords && !self.caller.is_privileged
        };
        let shows = |it: &Item<'_>| {
            let is_map = it.name().labels().len() == self.context.labels().len() + 2;
            !(is_reserved(it.label()) || is_map && is_hidden(it.label()))
        };
        [entry, target].iter().chain(&target.parent()).all(shows).then_some(target)
    }

    fn domain(self, domain: &str) -> Result<Item<'a>, Status> {
        let domains = self.directory.find(self.context);
        domains.and_then(|it| self.child(it, domain)).ok_or(Status::NoDomain)
    }

    fn map(self, domain: &str, map: &str) -> Result<Item<'a>, Status> {
        self.child(self.domain(domain)?, map).ok_or(Status::NoMap)
    }

    /// The keys after `key` with their values, in the order of the namespace.
    fn after(self, map: Item<'a>, key: &'a str) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let entries = map.children_from(key).filter(move |it| it.label() != key);
        entries.filter_map(move |it| Some((it.label(), value(self.follow(it)?)?)))
    }
}

/// The attribute `value`, which takes any bytes, or else the first address.
fn value(entry: Item<'_>) -> Option<&[u8]> {
    let address = entry.addresses().first().map(|it| it.as_str().as_bytes());
    entry.attribute("value").and_then(|it| it.values().next()).or(address)
}

fn opaque(bytes: &[u8]) -> Vec<u8> {
    let mut field = xdr::numbers(u32::try_from(bytes.len()));
    field.extend(bytes);
    field.resize(field.len().next_multiple_of(4), 0);
    field
}

/// A status and `N` fields, which are empty after a failure.
fn fields<const N: usize>(outcome: Result<[&[u8]; N], Status>) -> Vec<u8> {
    let fits = |fields: &[&[u8]; N]| fields.iter().all(|it| it.len() <= MAX_RECORD);
    let outcome = outcome.and_then(|it| Some(it).filter(fits).ok_or(Status::BadDatabase));
    let status = outcome.err().unwrap_or(Status::Found) as i32;
    status
        .to_be_bytes()
        .into_iter()
        .chain(outcome.unwrap_or([&[]; N]).into_iter().flat_map(opaque))
        .collect()
}

struct Nis {
    context: Name,
    master: String,
    mirror: Mirror,
}

impl Nis {
    fn results(&self, call: Call<'_>) -> Result<Option<Vec<u8>>, Garbage> {
        let Call { procedure, mut arguments, caller, .. } = call;
        let directory = self.mirror.directory();
        let maps = Maps { directory: &*directory, context: &self.context, caller };
        let (more, end) = (xdr::numbers([1]), xdr::numbers([0]));
        let domain = arguments.text()?;
        match (procedure, maps.domain(domain)) {
            (DOMAIN_OR_SILENCE, Err(_)) => return Ok(None),
            (DOMAIN | DOMAIN_OR_SILENCE, found) => {
                return Ok(Some(xdr::numbers([found.is_ok().into()])));
            }
            (MAP_LIST, found) => {
                let names =
                    found.iter().flat_map(Entry::children).filter(|it| maps.follow(*it).is_some());
                let list =
                    names.flat_map(|it| [more.clone(), opaque(it.label().as_bytes())].concat());
                return Ok(Some(
                    fields(found.map(|_| [])).into_iter().chain(list).chain(end).collect(),
                ));
            }
            _ => {}
        }
        let map = maps.map(domain, arguments.text()?);
        let key = if matches!(procedure, MATCH | NEXT) { arguments.text()? } else { "" };
        Ok(Some(match procedure {
            MATCH => {
                let found =
                    map.and_then(|it| maps.child(it, key).and_then(value).ok_or(Status::NoKey));
                fields(found.map(|value| [value]))
            }
            FIRST | NEXT => {
                let found = map.and_then(|it| maps.after(it, key).next().ok_or(Status::NoMore));
                fields(found.map(|(key, value)| [value, key.as_bytes()]))
            }
            ALL => {
                let rows = map.iter().flat_map(|it| maps.after(*it, ""));
                let rows = rows.map(|(key, value)| Ok([value, key.as_bytes()]));
                let rows = rows.chain([Err(map.err().unwrap_or(Status::NoMore))]);
                rows.flat_map(|it| [more.clone(), fields(it)].concat()).chain(end).collect()
            }
            MASTER => fields(map.map(|_| [self.master.as_bytes()])),
            // The order number only has to rise when the map changes.
            _ => {
                let order = directory.revision().number.try_into().unwrap_or(u32::MAX);
                [fields(map.map(|_| [])), xdr::numbers([order])].concat()
            }
        }))
    }
}

impl Program for Nis {
    const NUMBER: u32 = 100_004;

    async fn call(&self, call: Call<'_>) -> Result<Reply, Garbage> {
        Ok(match (call.version, call.procedure) {
            (2, NULL) => Some(Success(Vec::new())),
            (2, ALL) if !(call.caller.is_connected || call.caller.is_local) => {
                Some(ProcedureUnavailable)
            }
            (
                2,
                DOMAIN | DOMAIN_OR_SILENCE | MATCH | FIRST | NEXT | ALL | MASTER | ORDER | MAP_LIST,
            ) => self.results(call)?.map(Success),
            (2, _) => Some(ProcedureUnavailable),
            _ => Some(ProgramMismatch { low: 2, high: 2 }),
        })
    }
}

/// Makes one change at the local portmapper, and says whether it was made.
async fn tell_portmapper(procedure: u32, protocol: u32, port: u16) -> Result<bool, Box<dyn Error>> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    socket.connect((Ipv4Addr::LOCALHOST, 111)).await?;
    let mapping = xdr::numbers([Nis::NUMBER, 2, protocol, port.into()]);
    let call = CallBody::<&[u8], _>::new(
        PORTMAPPER,
        2,
        procedure,
        AuthNone(None),
        AuthNone(None),
        mapping,
    );
    socket.send(&RpcMessage::new(1, MessageType::Call(call)).serialise()?[4..]).await?;
    let mut reply = [0; 128];
    let length = tokio::time::timeout(Duration::from_secs(20), socket.recv(&mut reply)).await??;
    let record = rpc::record(&reply[..length]);
    let reply = RpcMessage::try_from(&record[..])?;
    let Some(ReplyBody::Accepted(reply)) = reply.reply_body() else { return Ok(false) };
    Ok(matches!(reply.status(), Success([0, 0, 0, 1])))
}

async fn register(port: u16) -> Result<(), Box<dyn Error>> {
    let (set, unset) = (1, 2);
    tell_portmapper(unset, 0, 0).await?;
    for protocol in [TCP, UDP] {
        tell_portmapper(set, protocol, port).await?.then_some(()).ok_or("it refuses")?;
    }
    Ok(())
}

async fn run(Options { context, server, listen, master }: Options) -> Result<(), Box<dyn Error>> {
    let cannot_listen = |error| format!("cannot listen on {listen}: {error}");
    let tcp = TcpListener::bind(listen).await.map_err(cannot_listen)?;
    let address = tcp.local_addr()?;
    let udp = UdpSocket::bind(address).await.map_err(cannot_listen)?;

    let mirror = Client::new(ClientConfig::new(server))?.mirror(&context).await?;
    mirror.directory().find(&context).ok_or(format!("{context} is not bound"))?;
    let registered = register(address.port()).await;
    registered.map_err(|error| {
        format!("cannot register with the portmapper at 127.0.0.1:111: {error}")
    })?;
    println!("listening on {address}");
    let nis = Nis { context, master, mirror };
    rpc::while_following(nis.mirror.clone(), rpc::serve(&nis, udp, tcp)).await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    rpc::exit_code(run(Options::parse()).await)
}
