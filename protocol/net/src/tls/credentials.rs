//! Parsed certificates and a key, ready for handshakes.

use std::sync::Arc;

use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{TlsError, unusable};

pub(super) struct Credentials {
    authority: Vec<CertificateDer<'static>>,
    chain: Vec<CertificateDer<'static>>,
    pub(super) acceptor: TlsAcceptor,
    pub(super) acceptor_without_client_auth: TlsAcceptor,
    pub(super) connector: TlsConnector,
}

/// The first certificate of a chain: the one that names its holder.
#[derive(Clone)]
pub(crate) struct Certificate(Option<CertificateDer<'static>>);

impl Credentials {
    pub(super) fn from_pem(authority: &[u8], chain: &[u8], key: &[u8]) -> Result<Self, TlsError> {
        let parse = |pem| CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
        let authority = parse(authority).map_err(unusable("the authority"))?;
        let mut roots = RootCertStore::empty();
        for root in &authority {
            roots.add(root.clone()).map_err(unusable("the authority"))?;
        }
        let chain = parse(chain).map_err(unusable("the certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(unusable("the private key"))?;

        #[allow(deprecated, reason = "it lacks only post-quantum keys, and builds far more simply")]
        let (roots, crypto) = (Arc::new(roots), Arc::new(rustls::crypto::ring::default_provider()));
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), crypto.clone());
        let clients = clients.build().map_err(unusable("the authority"))?;
        // Stock clients of other protocols may have only TLS 1.2.
        let (own, any) = (&[&rustls::version::TLS13][..], rustls::ALL_VERSIONS);
        let [server, anonymous] = [(clients, own), (WebPkiClientVerifier::no_client_auth(), any)]
            .map(|(clients, versions)| {
                ServerConfig::builder_with_provider(crypto.clone())
                    .with_protocol_versions(versions)?
                    .with_client_cert_verifier(clients)
                    .with_single_cert(chain.clone(), key.clone_key())
            });
        let client = ClientConfig::builder_with_provider(crypto)
            .with_protocol_versions(own)
            .and_then(|client| {
                client.with_root_certificates(roots).with_client_auth_cert(chain.clone(), key)
            });
        Ok(Self {
            authority,
            chain,
            acceptor: Arc::new(server.map_err(unusable("the certificate"))?).into(),
            acceptor_without_client_auth: Arc::new(anonymous.map_err(unusable("the certificate"))?)
                .into(),
            connector: Arc::new(client.map_err(unusable("the certificate"))?).into(),
        })
    }

    pub(super) fn certificate(&self) -> Certificate {
        Certificate::first_of(Some(&self.chain))
    }
}

/// The key is not compared: it belongs to the certificate.
impl PartialEq for Credentials {
    fn eq(&self, other: &Self) -> bool {
        self.authority == other.authority && self.chain == other.chain
    }
}

impl Certificate {
    pub(super) fn first_of(chain: Option<&[CertificateDer<'static>]>) -> Self {
        Self(chain.and_then(<[_]>::first).cloned())
    }

    pub(crate) fn is_valid_for(&self, host: &str) -> bool {
        let certificate = self.0.as_ref().map(ParsedCertificate::try_from);
        matches!((certificate, ServerName::try_from(host)), (Some(Ok(certificate)), Ok(host))
            if rustls::client::verify_server_name(&certificate, &host).is_ok())
    }
}
