//! Settings as a file has them.

use std::net::ToSocketAddrs;
use std::path::{Path, PathBuf};

use name_client::{PublicKey, Tls, TlsFiles};
use name_model::text::read_small_file;
use serde::{Deserialize, de};
use toml::de::{DeTable, Deserializer, ValueDeserializer};

use super::ServerConfig;
use crate::error::ConfigError;

/// Settings that name the certificate and the key by their paths. Use this in place of
/// [`ServerConfig::load`] to override some of a file's settings, since the server's address decides
/// which certificate is loaded.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ConfigFile {
    /// All other settings.
    pub config: ServerConfig,
    /// The folder from which to load [`ServerConfig::tls`].
    pub tls: Option<PathBuf>,
    /// Separate files, which are used in place of that folder.
    pub tls_files: Option<TlsFiles>,
    /// The file from which to load [`ServerConfig::token_key`].
    pub token_key: Option<PathBuf>,
}

impl ConfigFile {
    /// Reads a TOML file. Relative paths in it start from its folder.
    ///
    /// # Errors
    ///
    /// If it cannot be read, has an unknown key, or has a value that is not valid.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let path = path.as_ref();
        let text = read_small_file(path)
            .map_err(|source| ConfigError::Read { path: path.to_owned(), source })?;
        Self::parse(&text, path.parent().unwrap_or(path)).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let mut reason = error.message().to_owned();
            // serde lists only the keys that it reads itself.
            if reason.starts_with("unknown field") {
                reason += ", `tls`, `tls-ca`, `tls-cert`, `tls-key`, `token-key`";
            }
            let line = before.matches('\n').count() + 1;
            ConfigError::Invalid { path: path.to_owned(), line, reason }
        })
    }

    /// Loads the certificate for the server's own host, and the key.
    ///
    /// # Errors
    ///
    /// If either cannot be used, or the settings do not tell the server's host.
    pub fn into_config(self) -> Result<ServerConfig, ConfigError> {
        let Self { mut config, tls, tls_files, token_key } = self;
        if tls.is_some() || tls_files.is_some() {
            let mut address = config.advertise.clone().unwrap_or_else(|| config.listen.clone());
            // If it does not resolve, the server says so when it starts.
            let resolved = (config.listen.host(), config.listen.port()).to_socket_addrs();
            if let Some(listening) = resolved.into_iter().flatten().next() {
                address = config.own_address(listening);
                ServerConfig::check_has_host(&address, listening)?;
            }
            let host = Some(address.host());
            let files = tls_files.map(Ok).or(tls.map(|folder| TlsFiles::in_folder(folder, host)));
            config.tls = files.map(|files| Tls::load(files?, host)).transpose()?;
        }
        config.token_key = token_key.map(PublicKey::load).transpose()?.or(config.token_key);
        Ok(config)
    }

    fn parse(text: &str, folder: &Path) -> Result<Self, toml::de::Error> {
        let mut table = DeTable::parse(text)?;
        let mut take_path = |key| {
            let value = table.get_mut().remove(key).map(ValueDeserializer::from);
            value.map(|value| Ok(folder.join(PathBuf::deserialize(value)?))).transpose()
        };
        let [tls, token_key, authority, certificate, key]: [Result<_, toml::de::Error>; _] =
            ["tls", "token-key", "tls-ca", "tls-cert", "tls-key"].map(&mut take_path);
        let tls_files = match (authority?, certificate?, key?) {
            (Some(authority), Some(certificate), Some(key)) => {
                Some(TlsFiles { authority, certificate, key })
            }
            (None, None, None) => None,
            _ => return Err(de::Error::custom("`tls-ca`, `tls-cert` and `tls-key` go together")),
        };
        let has_data = table.get_ref().contains_key("data");
        let mut config = ServerConfig::deserialize(Deserializer::from(table))?;
        // The default stays where it is, or a server that gains a file would leave its data behind.
        if has_data {
            config.data = folder.join(&config.data);
        }
        config.dns_transfer_keys = config.dns_transfer_keys.map(|it| folder.join(it));
        Ok(Self { config, tls: tls?, tls_files, token_key: token_key? })
    }
}
