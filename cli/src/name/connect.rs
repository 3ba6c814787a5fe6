//! The flags of every client command, and the exit status of its errors.

use std::env;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use name_server::{Client, ClientConfig, DEFAULT_SERVER, Error, ServerAddress, Token};
use naming_core::service;

use crate::failure::{Failure, note};
use crate::tls::TlsArgs;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// The servers to ask first
    #[arg(long, env = "ROTA_SERVER", value_name = "ADDR,...", value_delimiter = ',', value_parser = address,
          default_values_t = [ServerAddress::from(DEFAULT_SERVER)])]
    server: Vec<ServerAddress>,
    #[command(flatten)]
    tls: TlsArgs,
    /// A file with your token. Without it, the token itself is taken from `ROTA_TOKEN`
    #[arg(long, env = "ROTA_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Send the token beyond loopback without TLS
    #[arg(long, env = "ROTA_INSECURE", value_parser = clap::builder::BoolishValueParser::new())]
    insecure: bool,
    /// How long to try without progress
    #[arg(long, value_name = "D", default_value = "5s", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

/// The flags of a command that only reads.
#[derive(Debug, clap::Args)]
pub(super) struct ReadOptions {
    /// Have the primary confirm with a majority that it still leads, instead of relying on its read lease
    #[arg(long)]
    fresh: bool,
    /// Ask any member, also without a majority. The answer may lack acknowledged updates
    #[arg(long, conflicts_with = "fresh")]
    stale: bool,
    #[command(flatten)]
    pub(super) connection: Connection,
}

impl Connection {
    pub(super) fn client(&self) -> Result<Client, Failure> {
        Ok(Client::new(self.config()?)?)
    }

    pub(super) fn config(&self) -> Result<ClientConfig, Failure> {
        let mut config = ClientConfig::new(self.server.iter().cloned());
        config.tls = self.tls.load(None)?;
        (config.token, config.insecure, config.timeout) =
            (self.token()?, self.insecure, self.timeout);
        config.token.iter().for_each(note_if_expired);
        Ok(config)
    }

    fn token(&self) -> Result<Option<Token>, Failure> {
        match (&self.token_file, env::var_os("ROTA_TOKEN").filter(|text| !text.is_empty())) {
            (Some(path), _) => load_token(path).map(Some),
            (None, Some(text)) => {
                let token = text.to_string_lossy().parse();
                token.map(Some).map_err(|error| Failure::input(format!("ROTA_TOKEN: {error}")))
            }
            (None, None) => Ok(None),
        }
    }
}

impl ReadOptions {
    pub(super) fn client(&self) -> Result<Client, Failure> {
        self.client_with(self.connection.config()?)
    }

    pub(super) fn client_with(&self, config: ClientConfig) -> Result<Client, Failure> {
        let client = Client::new(config)?;
        Ok(match self {
            Self { fresh: true, .. } => client.fresh(),
            Self { stale: true, .. } => client.stale(),
            _ => client,
        })
    }
}

/// Parses a server's address. It is trimmed, since people put a space after a comma in a list.
pub(super) fn address(text: &str) -> Result<ServerAddress, impl std::error::Error + use<>> {
    text.trim().parse()
}

pub(super) fn note_if_expired(token: &Token) {
    let end = token.grant().expires();
    if end <= SystemTime::now() {
        note(format_args!("the token expired at {}", humantime::format_rfc3339_seconds(end)));
    }
}

pub(super) fn load_token(path: &Path) -> Result<Token, Failure> {
    // The user passed a token in place of a path. A "file not found" message would print that
    // secret.
    if path.to_str().is_some_and(|text| text.parse::<Token>().is_ok()) {
        return Err(Failure::input("a file's name is needed, and not the token itself"));
    }
    Token::load(path).map_err(Failure::input)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use service::Error::{BrokenDelegation, NoServer, TooManySteps};
        match error {
            Error::Refused(error) => error.into(),
            Error::OutOfTouch(_) => {
                Self::Unavailable(format!("{error}; --stale exports what it has").into())
            }
            Error::Unavailable(_)
            | Error::RevocationsNotCopied(..)
            | Error::OutcomeUnknown
            | Error::TooManyImports
            | Error::Service(BrokenDelegation(_)) => Self::Unavailable(error.into()),
            Error::Unauthenticated
            | Error::Membership(_)
            | Error::Published(..)
            | Error::NotPublished(..)
            | Error::Service(NoServer(_) | TooManySteps) => Self::negative(error),
            _ => Self::input(error),
        }
    }
}

impl From<naming_core::Error> for Failure {
    fn from(error: naming_core::Error) -> Self {
        use naming_core::Error::{
            AttributesTooLarge, DelegateTooLong, InvalidAttributeKey, InvalidFilter, InvalidName,
            IsRoot, TooDeep, TooLong, TooManyAddresses, TooManyAttributes, ZoneFull,
        };
        match error {
            InvalidName(_)
            | InvalidFilter(_)
            | InvalidAttributeKey { .. }
            | IsRoot
            | TooLong { .. }
            | TooDeep { .. }
            | DelegateTooLong { .. }
            | AttributesTooLarge { .. }
            | TooManyAttributes { .. }
            | TooManyAddresses { .. } => Self::input(error),
            ZoneFull { .. } => Self::input(format!(
                "{error} with --max-zone; the lowest of any member counts, and `rota name status --json` shows each"
            )),
            _ => Self::negative(error),
        }
    }
}
