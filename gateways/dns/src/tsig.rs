//! Keys that a server shares with its secondaries, and signatures made with them (TSIG, RFC 8945).

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use domain::base::message_builder::AdditionalBuilder;
use domain::base::wire::Composer;
use domain::base::{Message, MessageBuilder, ToName};
use domain::rdata::tsig::Time48;
use domain::tsig::{Algorithm, ClientTransaction, Key, KeyStore, ServerSequence};
use domain::utils::base64;

const MIN_SECRET_BYTES: usize = 16;

/// TSIG keys. By default there are none.
///
/// As text they are what BIND's `tsig-keygen` prints, or lines of the form `hmac-sha256:NAME:SECRET`.
#[derive(Clone, Default)]
pub struct Keys(Vec<Arc<Key>>);

/// The text is not valid as [`Keys`]. No message quotes it, since it holds secrets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseKeysError {
    /// It has no key, or something that is not one.
    #[error("keys are written as tsig-keygen prints them, or as hmac-sha256:NAME:SECRET")]
    Syntax,
    /// An algorithm is not known.
    #[error("the algorithm must be hmac-sha1, hmac-sha256, hmac-sha384 or hmac-sha512")]
    Algorithm,
    /// A secret is not valid.
    #[error("a secret must be base64, of at least {MIN_SECRET_BYTES} bytes")]
    Secret,
    /// A secondary could use only one of them.
    #[error("two keys have the same name")]
    SameName,
}

/// What is known of a query's signature.
pub(super) enum Signature {
    None,
    Unchecked,
    Valid(Box<Signer>),
    /// With the whole reply.
    Invalid(Vec<u8>),
}

pub(super) struct Signer {
    sequence: Mutex<ServerSequence<Arc<Key>>>,
    bytes: usize,
    /// The time of the query, since the Unix epoch and on the monotonic clock.
    started: (Duration, Instant),
}

impl Keys {
    /// Whether there is no key.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn verify(&self, query: &[u8], now: Duration) -> Signature {
        let Ok(mut message) = Message::from_octets(query.to_vec()) else { return Signature::None };
        match ServerSequence::request(self, &mut message, time(now)) {
            Ok(None) => Signature::None,
            Ok(Some(sequence)) => {
                let (bytes, started) = (sequence.key().compose_len().into(), (now, Instant::now()));
                Signature::Valid(Box::new(Signer {
                    sequence: Mutex::new(sequence),
                    bytes,
                    started,
                }))
            }
            Err(error) => {
                let reply = error.build_message(&message, MessageBuilder::new_vec());
                reply.map_or(Signature::None, |it| Signature::Invalid(it.finish()))
            }
        }
    }

    /// Signs a request with the key at `index`, if there is one.
    pub(super) fn sign_request(
        &self,
        index: usize,
        request: &mut AdditionalBuilder<Vec<u8>>,
        now: Duration,
    ) {
        if let Some(key) = self.0.get(index) {
            ClientTransaction::request(key, request, time(now)).expect("a vector has room");
        }
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }
}

impl Signature {
    /// The room that a reply's signature needs.
    pub(super) fn bytes(&self) -> usize {
        if let Self::Valid(signer) = self { signer.bytes } else { 0 }
    }

    pub(super) fn sign_reply(&self, reply: &mut AdditionalBuilder<impl Composer>) {
        if let Self::Valid(signer) = self {
            let now = time(signer.started.0 + signer.started.1.elapsed());
            let mut sequence = signer.sequence.lock().unwrap_or_else(PoisonError::into_inner);
            sequence.answer(reply, now).expect("a vector has room");
        }
    }
}

impl KeyStore for Keys {
    type Key = Arc<Key>;

    fn get_key<N: ToName>(&self, name: &N, algorithm: Algorithm) -> Option<Arc<Key>> {
        self.0.iter().find(|it| it.name().name_eq(name) && it.algorithm() == algorithm).cloned()
    }
}

impl FromStr for Keys {
    type Err = ParseKeysError;

    fn from_str(text: &str) -> Result<Self, ParseKeysError> {
        // Two slashes may also be part of a secret.
        let lines = text.lines().filter(|line| !line.starts_with("//"));
        let lines = lines
            .filter_map(|line| line.split('#').next()?.split(" //").next()?.split("\t//").next());
        let words = lines
            .flat_map(|line| line.split(|it: char| it.is_whitespace() || "\"{};:".contains(it)));
        let words: Vec<_> = words.filter(|it| !it.is_empty()).collect();
        let (mut rest, mut keys) = (&words[..], Vec::new());
        while keys.is_empty() || !rest.is_empty() {
            let (["key", name, "algorithm", algorithm, "secret", secret, later @ ..]
            | ["key", name, "secret", secret, "algorithm", algorithm, later @ ..]
            | [algorithm, name, secret, later @ ..]) = rest
            else {
                return Err(ParseKeysError::Syntax);
            };
            let algorithm = algorithm.to_ascii_lowercase();
            if !algorithm.starts_with("hmac-") {
                return Err(ParseKeysError::Syntax);
            }
            let algorithm = algorithm.parse().map_err(|_| ParseKeysError::Algorithm)?;
            let secret =
                base64::decode::<Vec<u8>>(secret).ok().filter(|it| it.len() >= MIN_SECRET_BYTES);
            let name = name.parse().map_err(|_| ParseKeysError::Syntax)?;
            let key = Key::new(algorithm, &secret.ok_or(ParseKeysError::Secret)?, name, None, None);
            let key = key.map_err(|_| ParseKeysError::Secret)?;
            if keys.iter().any(|it: &Arc<Key>| it.name() == key.name()) {
                return Err(ParseKeysError::SameName);
            }
            keys.push(Arc::new(key));
            rest = later;
        }
        Ok(Self(keys))
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|it| it.name())).finish()
    }
}

impl fmt::Debug for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signature").finish_non_exhaustive()
    }
}

fn time(since_epoch: Duration) -> Time48 {
    Time48::from_u64(since_epoch.as_secs() & ((1 << 48) - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_are_skipped_and_faults_are_named() {
        let secret = "//8AAAAAAAAAAAAAAAAAAA==";
        let count = |text: &str| text.replace('S', secret).parse().map(|it: Keys| it.len());
        let text =
            "// a\nkey a { # b\n algorithm hmac-sha1; // c\n secret \"S\"; };\nhmac-sha512:b:S";
        assert_eq!(count(text), Ok(2));
        assert_eq!(count("hmac-sha256:a:S hmac-sha1:a.:S"), Err(ParseKeysError::SameName));
        assert_eq!(count("hmac-md5:a:S"), Err(ParseKeysError::Algorithm));
        assert_eq!(count("hmac-sha256:a:AAAA"), Err(ParseKeysError::Secret));
        assert_eq!(count("# none"), Err(ParseKeysError::Syntax));
    }
}
