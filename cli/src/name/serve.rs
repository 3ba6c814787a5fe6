//! `rota name serve`. A flag overrides its environment variable, and either overrides the file of
//! settings.

use std::env;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args as _;
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use humantime::parse_duration;
use name_server::{
    ConfigError, ConfigFile, Gateway, Mode, Network, Server, ServerAddress, ServerConfig,
    StartError, StoreError,
};
use naming_core::Name;
use tokio::runtime::Builder;
use tracing_subscriber::filter::Targets;

use super::connect::address;
use crate::failure::Failure;
use crate::output::print_line;
use crate::runtime::{block_on_runtime, termination};
use crate::server::{Log, log_filter, raise_open_file_limit, reload_on_hangup};
use crate::tls::separate_files;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A TOML file with any of these settings, but for --log
    #[arg(long, env = "ROTA_NAME_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to accept connections [default: 127.0.0.1:7353]
    #[arg(long, env = "ROTA_NAME_LISTEN", value_name = "ADDR")]
    listen: Option<ServerAddress>,
    /// The address by which others know this server, if it is not that of --listen
    #[arg(long, env = "ROTA_NAME_ADVERTISE", value_name = "ADDR")]
    advertise: Option<ServerAddress>,
    /// The data directory [default: rota-names]
    #[arg(long, env = "ROTA_NAME_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The members of the group, this one included, spelled alike on each
    #[arg(long, env = "ROTA_NAME_GROUP", value_name = "ADDR,...", value_delimiter = ',', value_parser = address)]
    group: Option<Vec<ServerAddress>>,
    /// How the group replicates [default: primary]
    #[arg(long, env = "ROTA_NAME_MODE", value_parser = mode())]
    mode: Option<Mode>,
    /// The context that this group holds [default: /]
    #[arg(long, env = "ROTA_NAME_ZONE", value_name = "NAME")]
    zone: Option<Name>,
    /// The servers that get the names outside the zone
    #[arg(long, env = "ROTA_NAME_PARENT_SERVERS", value_name = "ADDR,...", value_delimiter = ',', value_parser = address)]
    parent_servers: Option<Vec<ServerAddress>>,
    /// Use TLS, with what `rota certs` wrote here, or with ca.crt, tls.crt and tls.key
    #[arg(long, env = "ROTA_NAME_TLS", value_name = "DIR")]
    tls: Option<PathBuf>,
    /// Use TLS, and trust the authority in this file
    #[arg(long, env = "ROTA_NAME_TLS_CA", value_name = "FILE", requires_all = ["tls_cert", "tls_key"])]
    tls_ca: Option<PathBuf>,
    /// The certificate to show, with --tls-ca
    #[arg(long, env = "ROTA_NAME_TLS_CERT", value_name = "FILE", requires = "tls_ca")]
    tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert
    #[arg(long, env = "ROTA_NAME_TLS_KEY", value_name = "FILE", requires = "tls_ca")]
    tls_key: Option<PathBuf>,
    /// Require tokens, and check them with this token.pub
    #[arg(long, env = "ROTA_NAME_TOKEN_KEY", value_name = "FILE")]
    token_key: Option<PathBuf>,
    /// Go beyond loopback without TLS or without tokens. Without TLS, whoever reaches the port can change any name
    #[arg(long, env = "ROTA_NAME_INSECURE", value_name = "BOOL", num_args = 0..=1, require_equals = true,
          default_missing_value = "true", value_parser = BoolishValueParser::new())]
    insecure: Option<bool>,
    /// Serve /metrics for Prometheus, /healthz and /readyz here
    #[arg(long, env = "ROTA_NAME_METRICS", value_name = "ADDR")]
    metrics: Option<ServerAddress>,
    /// Answer DNS here, over UDP and TCP, for what `rota name publish --dns` names
    #[arg(long, env = "ROTA_NAME_DNS", value_name = "ADDR")]
    dns: Option<ServerAddress>,
    /// The addresses that may transfer DNS zones
    #[arg(long, env = "ROTA_NAME_DNS_TRANSFER", value_name = "IP,...", value_delimiter = ',', value_parser = |text: &str| text.trim().parse::<IpAddr>())]
    dns_transfer: Option<Vec<IpAddr>>,
    /// Take only zone transfers that are signed with a TSIG key in this file, as tsig-keygen writes it
    #[arg(long, env = "ROTA_NAME_DNS_TRANSFER_KEYS", value_name = "FILE")]
    dns_transfer_keys: Option<PathBuf>,
    /// Tell this secondary DNS server of each change; can be repeated
    #[arg(long, env = "ROTA_NAME_DNS_NOTIFY", value_name = "ADDR", value_delimiter = ',', value_parser = address)]
    dns_notify: Option<Vec<ServerAddress>>,
    /// Answer LDAP here, for what `rota name publish --ldap` names
    #[arg(long, env = "ROTA_NAME_LDAP", value_name = "ADDR")]
    ldap: Option<ServerAddress>,
    /// Serve Consul's HTTP API here, for services, keys and locks
    #[arg(long, env = "ROTA_NAME_HTTP", value_name = "ADDR")]
    http: Option<ServerAddress>,
    /// The context of that API's services [default: services, in the zone]
    #[arg(long, env = "ROTA_NAME_HTTP_SERVICES", value_name = "NAME")]
    http_services: Option<Name>,
    /// The context of that API's keys [default: kv, in the zone]
    #[arg(long, env = "ROTA_NAME_HTTP_KEYS", value_name = "NAME")]
    http_keys: Option<Name>,
    /// The networks that HTTP and TCP checks may dial, such as 10.0.0.0/8 [default: none]
    #[arg(
        long,
        env = "ROTA_NAME_HTTP_CHECK_NETWORKS",
        value_name = "NET,...",
        value_delimiter = ','
    )]
    http_check_networks: Option<Vec<Network>>,
    /// The attributes to index for searches
    #[arg(long, env = "ROTA_NAME_INDEXES", value_name = "KEY,...", value_delimiter = ',')]
    indexes: Option<Vec<String>>,
    /// For how many updates a watch can be behind [default: 10000]
    #[arg(long, env = "ROTA_NAME_HISTORY", value_name = "N")]
    history: Option<usize>,
    /// How often a primary shows that it is alive [default: 100ms]
    #[arg(long, env = "ROTA_NAME_HEARTBEAT", value_name = "D", value_parser = parse_duration)]
    heartbeat: Option<Duration>,
    /// For how long a member that is cut off still answers stale reads [default: 60s]
    #[arg(long, env = "ROTA_NAME_MAX_STALENESS", value_name = "D", value_parser = parse_duration)]
    max_staleness: Option<Duration>,
    /// The longest that anyone may cache an answer [default: 30s]
    #[arg(long, env = "ROTA_NAME_CACHE_LIFETIME", value_name = "D", value_parser = parse_duration)]
    cache_lifetime: Option<Duration>,
    /// Past this many connections, the longest idle is closed [default: 10000]
    #[arg(long, env = "ROTA_NAME_MAX_CONNECTIONS", value_name = "N")]
    max_connections: Option<usize>,
    /// The most bytes of imports under way [default: 268435456]
    #[arg(long, env = "ROTA_NAME_MAX_IMPORT", value_name = "BYTES")]
    max_import: Option<usize>,
    /// The most bytes of memory that the names may take [default: a sixth of what the process may use]
    #[arg(long, env = "ROTA_NAME_MAX_ZONE", value_name = "BYTES")]
    max_zone: Option<usize>,
    /// What to log: a level, or levels by crate
    #[arg(long, env = "ROTA_NAME_LOG", value_name = "FILTER", default_value = "info,openraft=off", value_parser = log_filter)]
    log: Targets,
}

pub(super) fn run(args: Args) -> Result<(), Failure> {
    check_variables()?;
    name_server::save_address_space();
    let _log = Log::start(args.log.clone()).map_err(Failure::input)?;
    raise_open_file_limit();
    block_on_runtime(&mut Builder::new_multi_thread(), serve(args.into_config()?))?
}

async fn serve(config: ServerConfig) -> Result<(), Failure> {
    let stop_signal = termination().map_err(Failure::input)?;
    reload_on_hangup(config.tls.clone()).map_err(Failure::input)?;
    let server = Server::start(config).await.map_err(with_advice)?;
    print_line(format_args!("listening on {}", server.local_addr()))?;
    if let Some(address) = server.metrics_addr() {
        print_line(format_args!("metrics on {address}"))?;
    }
    for gateway in [Gateway::Dns, Gateway::Ldap] {
        if let Some(address) = server.gateway_addr(gateway) {
            print_line(format_args!("{gateway} on {address}"))?;
        }
    }
    if let Some(address) = server.http_addr() {
        print_line(format_args!("http on {address}"))?;
    }
    tokio::select! {
        () = stop_signal => {}
        _ = server.stopped() => {}
    }
    server.shutdown().await.map_err(|cause| Failure::Unavailable(cause.into()))
}

impl Args {
    fn into_config(self) -> Result<ServerConfig, Failure> {
        let file = self.config.as_deref().map(ConfigFile::read).transpose();
        let mut file = file.map_err(Failure::input)?.unwrap_or_default();
        macro_rules! take {
            ($($setting:ident),+) => {$(
                if let Some(value) = self.$setting {
                    file.config.$setting = value.into();
                }
            )+};
        }
        take!(
            listen,
            advertise,
            data,
            group,
            mode,
            zone,
            parent_servers,
            insecure,
            metrics,
            indexes,
            history,
            heartbeat,
            max_staleness,
            cache_lifetime,
            max_connections,
            max_import
        );
        take!(dns, dns_transfer, dns_transfer_keys, dns_notify, ldap, max_zone);
        take!(http, http_services, http_keys, http_check_networks);
        let in_file = file.tls_files.filter(|_| self.tls.is_none());
        file.tls_files = separate_files(self.tls_ca, self.tls_cert, self.tls_key).or(in_file);
        (file.tls, file.token_key) = (self.tls.or(file.tls), self.token_key.or(file.token_key));
        file.into_config().map_err(Failure::input)
    }
}

fn mode() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(["primary", "symmetric"]).try_map(|text| text.parse::<Mode>())
}

/// Refuses an unknown `ROTA_NAME_` variable, so that a misspelt setting is not silently ignored.
fn check_variables() -> Result<(), Failure> {
    let command = Args::augment_args(clap::Command::new("serve"));
    let is_known =
        |key: &str| command.get_arguments().any(|flag| flag.get_env() == Some(key.as_ref()));
    for (key, value) in env::vars_os() {
        let (key, value) = (key.to_string_lossy(), value.to_string_lossy());
        if key.starts_with("ROTA_NAME_") && !is_known(&key) && !is_service_link(&key, &value) {
            return Err(Failure::input(format!(
                "{key} is not a setting; see `rota name serve --help`"
            )));
        }
    }
    Ok(())
}

/// Whether Kubernetes set this variable, as it does in every pod for a service with a name such as
/// `rota-name-server`.
fn is_service_link(key: &str, value: &str) -> bool {
    key.contains("_SERVICE_")
        || key.contains("_PORT_")
        || key.ends_with("_PORT") && value.contains("://")
}

fn with_advice(error: StartError) -> Failure {
    let advice = match error {
        StartError::Config(ConfigError::Exposed(_)) => {
            "give --tls DIR and --token-key FILE, or --insecure"
        }
        StartError::Config(ConfigError::NotInGroup(_)) => {
            "add it, or say which member this is with --advertise"
        }
        StartError::Stopped(_) | StartError::Store(StoreError::Full { .. }) => {
            return Failure::Unavailable(error.into());
        }
        _ => return Failure::input(error),
    };
    Failure::input(format!("{error}; {advice}"))
}
