//! Runs HTTP and TCP checks. Only addresses in the operator's networks are dialled.

use std::io;
use std::sync::Arc;

use gateway_consul::{Error, HttpProbe, Networks, Probe, Verdict};
use hyper::StatusCode;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    self, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use crate::error::Cause;
use crate::tasks::blocking;

const MAX_CONNECTIONS: usize = 1024;
const MAX_HEAD_BYTES: usize = 32 << 10;

pub(super) struct Prober {
    networks: Arc<Networks>,
    connections: Semaphore,
    /// The system's authorities.
    roots: OnceCell<Arc<RootCertStore>>,
}

/// For a check with `TLSSkipVerify`.
#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

impl Prober {
    pub(super) fn new(networks: Arc<Networks>) -> Self {
        Self {
            networks,
            connections: Semaphore::new(
                (protocol_net::open_file_limit() / 8).clamp(1, MAX_CONNECTIONS),
            ),
            roots: OnceCell::new(),
        }
    }

    pub(super) async fn run(&self, probe: &Probe) -> Verdict {
        if self.networks.0.is_empty() {
            return Verdict::not_run(Error::ChecksAreOff);
        }
        let _slot = self.connections.acquire().await;
        match timeout(probe.timeout, Box::pin(self.dial(probe))).await {
            Ok(Ok(verdict)) => verdict,
            Ok(Err(error)) if error.downcast_ref().is_some_and(is_local) => Verdict::not_run(error),
            Ok(Err(error)) => Verdict::failed(error),
            Err(_) => Verdict::failed(format!("no answer within {:?}", probe.timeout)),
        }
    }

    async fn dial(&self, probe: &Probe) -> Result<Verdict, Cause> {
        let resolved = lookup_host((&*probe.host, probe.port)).await?;
        let allowed: Vec<_> = resolved.filter(|it| self.networks.allow(it.ip())).collect();
        if allowed.is_empty() {
            return Ok(Verdict::not_run(Error::NotDialled(probe.host.clone())));
        }
        let socket = TcpStream::connect(&*allowed).await?;
        let Some(http) = &probe.http else { return Ok(Verdict::connected()) };
        let status = match &http.tls_name {
            Some(name) => {
                let (connector, name) = (self.connector(http).await?, name.clone().try_into()?);
                ask(http, connector.connect(name, socket).await?).await?
            }
            None => ask(http, socket).await?,
        };
        Ok(Verdict::answered(status))
    }

    async fn connector(&self, http: &HttpProbe) -> Result<TlsConnector, Cause> {
        #[allow(deprecated, reason = "it is the provider of the native port")]
        let provider = Arc::new(ring::default_provider());
        let config = ClientConfig::builder_with_provider(Arc::clone(&provider));
        let config = config.with_safe_default_protocol_versions()?;
        let config = if http.skips_verification {
            config.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(provider)))
        } else {
            let load = || {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                Arc::new(roots)
            };
            config
                .with_root_certificates(Arc::clone(self.roots.get_or_init(|| blocking(load)).await))
        };
        Ok(Arc::new(config.with_no_client_auth()).into())
    }
}

/// Whether this server has run out of files or memory.
fn is_local(error: &io::Error) -> bool {
    #[cfg(target_os = "linux")]
    if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOBUFS)) {
        return true;
    }
    error.kind() == io::ErrorKind::OutOfMemory
}

/// Sends one request, and so follows no redirect.
async fn ask(
    http: &HttpProbe,
    stream: impl AsyncRead + AsyncWrite + Unpin,
) -> Result<StatusCode, Cause> {
    let mut client = hyper::client::conn::http1::Builder::new();
    let client = client.title_case_headers(true).max_buf_size(MAX_HEAD_BYTES);
    let (mut sender, connection) = client.handshake(TokioIo::new(stream)).await?;
    let mut response = std::pin::pin!(sender.send_request(http.request()?));
    let response = tokio::select! {
        biased;
        response = &mut response => response,
        _ = connection => response.await,
    };
    Ok(response?.status())
}

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
