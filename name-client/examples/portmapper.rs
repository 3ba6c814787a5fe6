//! A portmapper (RFC 1833, version 2) whose table is a context. `docs/writing-a-gateway.md` explains it.
//!
//! `CONTEXT/100003/3/tcp`, bound to `2049`, says that version 3 of NFS listens on that port.

mod rpc;

use std::collections::HashMap;
use std::error::Error;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Parser;
use name_client::naming_core::{Entry, Name, ReadDirectory};
use name_client::{Address, Client, ClientConfig, Mirror, Offer, Registration, ServerAddress};
use onc_rpc::AcceptedStatus::{ProcedureUnavailable, ProgramMismatch, Success};
use rpc::xdr::{self, Garbage};
use rpc::{Call, Caller, PORTMAPPER, Program, Reply, TCP, UDP};
use tokio::net::{TcpListener, UdpSocket, UnixListener, UnixStream};
use tokio::sync::Mutex;

const PROTOCOLS: [(u32, &str); 2] = [(TCP, "tcp"), (UDP, "udp")];
const NULL: u32 = 0;
const SET: u32 = 1;
const UNSET: u32 = 2;
const GETPORT: u32 = 3;
const DUMP: u32 = 4;

/// Serves the table of RPC programs of one host from a context
#[derive(Parser)]
struct Options {
    /// The table of this host, such as /rpc/db1
    context: Name,
    #[arg(long, env = "ROTA_SERVER", value_delimiter = ',', default_value = "127.0.0.1:7353")]
    server: Vec<ServerAddress>,
    #[arg(long, default_value = "127.0.0.1:111")]
    listen: SocketAddr,
    /// Also listen here. Local clients that are given no host ask at /run/rpcbind.sock
    #[arg(long)]
    socket: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Service {
    program: u32,
    version: u32,
    protocol: u32,
}

/// All that the gateway knows of names: what the table says, in any directory.
fn table(directory: &dyn ReadDirectory<Address>, context: &Name) -> Vec<(Service, u16)> {
    let mapping = |entry: Entry<'_, Address>| {
        let (protocol, _) = PROTOCOLS.into_iter().find(|(_, name)| entry.label() == *name)?;
        let version = entry.parent()?;
        let program = version.parent()?.label().parse().ok()?;
        let service = Service { program, version: version.label().parse().ok()?, protocol };
        Some((service, entry.addresses().first()?.as_str().parse().ok()?))
    };
    let programs = directory.find(context).into_iter().flat_map(|it| it.children());
    programs.flat_map(|it| it.children()).flat_map(|it| it.children()).filter_map(mapping).collect()
}

struct Portmapper {
    context: Name,
    client: Client,
    mirror: Mirror,
    /// Their leases end with this process, so no port is still listed after the host has crashed.
    registrations: Mutex<HashMap<Service, (Registration, u16)>>,
}

impl Portmapper {
    fn port(&self, service: Service) -> Option<u16> {
        let table = table(&*self.mirror.directory(), &self.context);
        table.into_iter().find_map(|(it, port)| (it == service).then_some(port))
    }

    async fn set(&self, service: Service, port: u16) -> Result<(), Box<dyn Error>> {
        let Service { program, version, protocol } = service;
        let (_, protocol) =
            PROTOCOLS.iter().find(|it| it.0 == protocol).ok_or("no such protocol")?;
        let mut registrations = self.registrations.lock().await;
        if let Some((_, held)) = registrations.get(&service) {
            return if *held == port { Ok(()) } else { Err("it has another port".into()) };
        }
        let name = self.context.join(format!("{program}/{version}/{protocol}"))?;
        let mut offer = Offer::new(port.to_string().parse::<Address>()?);
        // An entry with a lease is left from an earlier run. One without is the operator's.
        let directory = self.mirror.directory();
        if directory.find(&name).is_some_and(|it| directory.expiry(it).is_some()) {
            offer = offer.take_over();
        }
        drop(directory);
        registrations.insert(service, (self.client.register(name, offer).await?, port));
        self.await_mirror(service, Some(port)).await;
        Ok(())
    }

    /// Only what was set through this portmapper can be unset through it.
    async fn unset(&self, service: Service, caller: Caller) -> bool {
        let mut registrations = self.registrations.lock().await;
        let allowed =
            registrations.get(&service).is_some_and(|it| may_change(caller, service, it.1));
        let Some((registration, _)) = allowed.then(|| registrations.remove(&service)).flatten()
        else {
            return false;
        };
        // If no server answers, the entry goes when its lease ends.
        if registration.release().await.is_ok() {
            self.await_mirror(service, None).await;
        }
        true
    }

    /// A mirror lags a moment behind a write, and the caller's next question must see that write.
    async fn await_mirror(&self, service: Service, port: Option<u16>) {
        let mut mirror = self.mirror.clone();
        let shown = async { while self.port(service) != port && mirror.changed().await.is_ok() {} };
        let _ = tokio::time::timeout(Duration::from_secs(5), shown).await;
    }
}

fn may_change(caller: Caller, service: Service, port: u16) -> bool {
    caller.is_local && service.program != PORTMAPPER && (port >= 1024 || caller.is_privileged)
}

/// The service, and its port unless the call gives none.
fn arguments(call: &mut Call<'_>) -> Result<(Service, Option<u16>), Garbage> {
    let reader = &mut call.arguments;
    let (program, version) = (reader.number()?, reader.number()?);
    let (protocol, port) = if call.version == 2 {
        (reader.number()?, reader.number()?.try_into().ok())
    } else {
        // Version 3 names the protocol, and ends the address with the two bytes of the port.
        let (name, mut bytes) = (reader.text()?, reader.text()?.rsplit('.').flat_map(str::parse));
        let protocol = PROTOCOLS.iter().find(|it| it.1 == name).map(|it| it.0);
        let port =
            bytes.next().zip(bytes.next()).map(|(low, high)| u16::from_be_bytes([high, low]));
        (protocol.unwrap_or(if name.is_empty() { 0 } else { u32::MAX }), port)
    };
    Ok((Service { program, version, protocol }, port.filter(|it| *it != 0)))
}

impl Program for Portmapper {
    const NUMBER: u32 = PORTMAPPER;

    async fn call(&self, mut call: Call<'_>) -> Result<Reply, Garbage> {
        let caller = call.caller;
        // Linux's RPC library sets and unsets only with version 3, and falls back to 2 for the rest.
        let results = match (call.version, call.procedure) {
            (2, NULL) => vec![],
            (2 | 3, SET) => {
                let (service, port) = arguments(&mut call)?;
                let is_served = [TCP, UDP].contains(&service.protocol);
                let Some(port) = port.filter(|it| is_served && may_change(caller, service, *it))
                else {
                    return Ok(Some(Success(xdr::numbers([0]))));
                };
                let outcome = self.set(service, port).await;
                let report =
                    |error: &_| eprintln!("program {} is not set: {error}", service.program);
                vec![outcome.inspect_err(report).is_ok().into()]
            }
            (2 | 3, UNSET) => {
                let ((service, _), mut is_gone) = (arguments(&mut call)?, false);
                for (protocol, _) in PROTOCOLS {
                    if call.version == 2 || [0, protocol].contains(&service.protocol) {
                        is_gone |= self.unset(Service { protocol, ..service }, caller).await;
                    }
                }
                vec![is_gone.into()]
            }
            (2, GETPORT) => {
                // Another version will do: the program then tells the caller which it has.
                let (wanted, _) = arguments(&mut call)?;
                let mut table = table(&*self.mirror.directory(), &self.context);
                table.retain(|(it, _)| Service { version: wanted.version, ..*it } == wanted);
                vec![table.iter().max_by_key(|(it, _)| *it == wanted).map_or(0, |it| it.1.into())]
            }
            (2, DUMP) if caller.is_connected || caller.is_local => {
                let table = table(&*self.mirror.directory(), &self.context).into_iter();
                let rows =
                    table.map(|(it, port)| [1, it.program, it.version, it.protocol, port.into()]);
                rows.flatten().chain([0]).collect()
            }
            (2, _) => return Ok(Some(ProcedureUnavailable)),
            _ => return Ok(Some(ProgramMismatch { low: 2, high: 2 })),
        };
        Ok(Some(Success(xdr::numbers(results))))
    }
}

/// Takes the place of a socket that nothing listens at, and lets every user connect.
async fn listen_at(path: &Path) -> std::io::Result<UnixListener> {
    use std::os::unix::fs::{FileTypeExt, PermissionsExt};
    let is_socket = path.symlink_metadata().is_ok_and(|it| it.file_type().is_socket());
    let error = UnixStream::connect(path).await.err();
    if is_socket && error.is_some_and(|it| it.kind() == std::io::ErrorKind::ConnectionRefused) {
        std::fs::remove_file(path)?;
    }
    let listener = UnixListener::bind(path)?;
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o666))?;
    Ok(listener)
}

async fn run(Options { context, server, listen, socket }: Options) -> Result<(), Box<dyn Error>> {
    let cannot_listen = |error| format!("cannot listen on {listen}: {error}");
    let tcp = TcpListener::bind(listen).await.map_err(cannot_listen)?;
    let address = tcp.local_addr()?;
    let udp = UdpSocket::bind(address).await.map_err(cannot_listen)?;
    let local = match socket {
        Some(path) => {
            Some(listen_at(&path).await.map_err(|it| format!("{}: {it}", path.display()))?)
        }
        None => None,
    };

    let client = Client::new(ClientConfig::new(server))?;
    let mirror = client.mirror(&context).await?;
    let portmapper = Portmapper { context, client, mirror, registrations: Mutex::default() };
    for (protocol, _) in PROTOCOLS {
        portmapper
            .set(Service { program: PORTMAPPER, version: 2, protocol }, address.port())
            .await?;
    }
    println!("listening on {address}");

    let accept = async || {
        let Some(local) = &local else { return std::future::pending().await };
        let (stream, _) = local.accept().await?;
        let is_privileged = stream.peer_cred()?.uid() == 0;
        Ok((stream, Caller { is_local: true, is_privileged, is_connected: true }))
    };
    let serving = async {
        tokio::join!(rpc::serve(&portmapper, udp, tcp), rpc::serve_streams(&portmapper, accept));
    };
    rpc::while_following(portmapper.mirror.clone(), serving).await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    rpc::exit_code(run(Options::parse()).await)
}
