//! Capability tokens, as biscuits.
//!
//! Each block holds one fact, `grant(subtree, rights, expiry)`, and a token is good for what all its
//! grants share. A block with anything else makes the token invalid, so a restriction that another
//! tool has added is never passed over, and no Datalog from a caller is ever run.

mod grant;
mod keys;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, io};

use biscuit_auth::{BlockBuilder, UnverifiedBiscuit};
use naming_core::service::Credential;
use protocol_net::key_files;
use sha2::{Digest, Sha256};

pub(crate) use self::grant::Caller;
pub use self::grant::Grant;
pub use self::keys::{PublicKey, SigningKey};
use crate::text::read_small_file;

const MAX_BLOCKS: usize = 32;
const MAX_BYTES: usize = 16 << 10;
const ED25519_SIGNATURE_BYTES: usize = 64;

/// Proves the rights of whoever holds it. It is a secret, which `Debug` does not show.
///
/// ```
/// use std::time::{Duration, SystemTime};
/// use name_server::naming_core::Rights;
/// use name_server::{Grant, SigningKey};
///
/// let tomorrow = SystemTime::now() + Duration::from_hours(24);
/// let team = SigningKey::generate().issue(&Grant::new("/svc", Rights::WRITE, tomorrow)?)?;
///
/// // Narrowing needs no key and no server.
/// let reader = team.narrow(&Grant::new("/svc/db", Rights::READ, tomorrow)?)?;
/// assert!(reader.narrow(team.grant()).is_err());
/// # Ok::<(), name_server::TokenError>(())
/// ```
#[derive(Clone)]
pub struct Token {
    biscuit: UnverifiedBiscuit,
    credential: Credential,
    grant: Grant,
}

/// What a token is revoked by: 32 hexadecimal digits. It is no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct TokenId([u8; 16]);

/// A token or a key could not be made, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// A file could not be read or written.
    #[error("{}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// What the operating system said, or what is wrong with the content.
        source: io::Error,
    },
    /// The text is not what it should be. It may be a secret, and so is not repeated.
    #[error("it is not {0}")]
    Malformed(&'static str),
    /// The subtree is not a name.
    #[error(transparent)]
    Name(#[from] naming_core::NameError),
    /// A token cannot get more of this than it has.
    #[error("a token can only be narrowed, and this would widen its {0}")]
    Wider(&'static str),
    /// The token would be past its limits.
    #[error("a token has at most {MAX_BLOCKS} grants, and 16 KiB")]
    TooLarge,
}

const MALFORMED: TokenError = TokenError::Malformed("a token");

impl Token {
    /// What it says that it is good for. Only a server checks that.
    pub fn grant(&self) -> &Grant {
        &self.grant
    }

    /// Revoking this also revokes every token that was narrowed from it.
    #[expect(clippy::missing_panics_doc, reason = "a biscuit has at least one block")]
    pub fn id(&self) -> TokenId {
        *self.lineage().last().expect("a biscuit has a block")
    }

    /// A token for less.
    ///
    /// # Errors
    ///
    /// If `grant` is not within this token's.
    pub fn narrow(&self, grant: &Grant) -> Result<Self, TokenError> {
        if let Some(what) = grant.excess_over(&self.grant) {
            return Err(TokenError::Wider(what));
        }
        let block = BlockBuilder::new().fact(grant.to_fact());
        let bytes = block.and_then(|block| self.biscuit.append(block)?.to_vec());
        Self::from_bytes(&bytes.map_err(|_| TokenError::Malformed("a token that can be narrowed"))?)
    }

    /// The text that [`FromStr`] takes.
    #[expect(clippy::missing_panics_doc, reason = "it was decoded from such bytes")]
    pub fn reveal(&self) -> String {
        self.biscuit.to_base64().expect("it can be encoded")
    }

    /// Reads a file with the token's text.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or holds no token.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, TokenError> {
        let path = path.as_ref();
        load(path)
    }

    /// Writes a new file that only its owner can read.
    ///
    /// # Errors
    ///
    /// If the file exists, or cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), TokenError> {
        let path = path.as_ref();
        key_files::write(path, &(self.reveal() + "\n"), true)
            .map_err(|source| TokenError::File { path: path.to_owned(), source })
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self, TokenError> {
        if bytes.len() > MAX_BYTES {
            return Err(TokenError::TooLarge);
        }
        let biscuit = UnverifiedBiscuit::from(bytes).map_err(|_| MALFORMED)?;
        if biscuit.block_count() > MAX_BLOCKS {
            return Err(TokenError::TooLarge);
        }
        // Another tool could narrow a token under P-256, which would let its holder change its id.
        if biscuit.revocation_identifiers().iter().any(|it| it.len() != ED25519_SIGNATURE_BYTES) {
            return Err(TokenError::Malformed("a token that is signed with Ed25519 throughout"));
        }
        let grants = (0..biscuit.block_count())
            .map(|block| Grant::from_source(&biscuit.print_block_source(block).ok()?));
        let grant =
            grants.reduce(|all, next| all?.shared_with(next?)).flatten().ok_or(MALFORMED)?;
        Ok(Self { biscuit, credential: Credential::new(bytes), grant })
    }

    pub(crate) fn credential(&self) -> &Credential {
        &self.credential
    }

    /// The ids of the tokens that it was narrowed from, and its own.
    pub(crate) fn lineage(&self) -> Vec<TokenId> {
        let id = |signature| {
            let digest = Sha256::digest(signature);
            TokenId(std::array::from_fn(|index| digest[index]))
        };
        self.biscuit.revocation_identifiers().into_iter().map(id).collect()
    }
}

impl FromStr for Token {
    type Err = TokenError;

    fn from_str(text: &str) -> Result<Self, TokenError> {
        let bytes = UnverifiedBiscuit::from_base64(text.trim()).and_then(|it| it.to_vec());
        Self::from_bytes(&bytes.map_err(|_| MALFORMED)?)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("grant", &self.grant).finish_non_exhaustive()
    }
}

impl fmt::Display for TokenId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&base16ct::lower::encode_string(&self.0))
    }
}

impl FromStr for TokenId {
    type Err = TokenError;

    fn from_str(text: &str) -> Result<Self, TokenError> {
        let bytes = base16ct::mixed::decode_vec(text).ok().and_then(|it| it.try_into().ok());
        bytes.map(Self).ok_or(TokenError::Malformed("a token's id, of 32 hexadecimal digits"))
    }
}

fn load<T: FromStr<Err = TokenError>>(path: &Path) -> Result<T, TokenError> {
    let value = read_small_file(path).and_then(|text| text.parse().map_err(io::Error::other));
    value.map_err(|source| TokenError::File { path: path.to_owned(), source })
}
