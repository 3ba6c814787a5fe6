//! What an HTTP or TCP check dials, whether it may, and what its outcome means.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::IpAddr;
use std::time::Duration;

use http::header::{AUTHORIZATION, COOKIE, HOST, PROXY_AUTHORIZATION};
use http::uri::Authority;
use http::{HeaderName, StatusCode, Uri};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::check::{Report, Status};
use crate::Error;
use crate::request::fields::{Fields, invalid};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_mins(1);

/// What an HTTP or TCP check dials. This is a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Probe {
    /// A name, or an IP address without brackets.
    pub host: String,
    /// The port.
    pub port: u16,
    /// After this long, the check has failed.
    pub timeout: Duration,
    /// What to send. A TCP check only connects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpProbe>,
}

/// The request of an HTTP check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpProbe {
    url: String,
    method: String,
    headers: BTreeMap<String, Vec<String>>,
    body: String,
    /// For HTTPS, the name that the certificate must have.
    pub tls_name: Option<String>,
    /// Whether any certificate will do.
    pub skips_verification: bool,
}

/// The networks that checks may dial. By default there are none.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Networks(pub Vec<IpNet>);

/// The outcome of one run of a [`Probe`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    report: Report,
    was_run: bool,
}

impl Probe {
    pub(super) fn parse(fields: &mut Fields) -> Result<Option<Self>, Error> {
        let timeout = fields.duration("Timeout")?.unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT);
        let (authority, default_port, http, field) =
            match (fields.given("HTTP")?, fields.given::<String>("TCP")?) {
                (None, None) => return Ok(None),
                (Some(url), None) => {
                    let (authority, http) = HttpProbe::parse(url, fields)?;
                    let port = if http.tls_name.is_some() { 443 } else { 80 };
                    (authority, Some(port), Some(http), "HTTP")
                }
                (None, Some(address)) => {
                    (address.parse().map_err(|error| invalid("TCP", error))?, None, None, "TCP")
                }
                (Some(_), Some(_)) => return Err(invalid("Check", "it has both HTTP and TCP")),
            };
        if authority.as_str().contains('@') {
            return Err(no_secrets(field));
        }
        let has_port = authority.as_str().len() > authority.host().len();
        let port = if has_port { authority.port_u16() } else { default_port };
        let port = port.filter(|_| !authority.host().is_empty());
        let port = port.ok_or_else(|| invalid(field, "it needs a host, and a port up to 65535"))?;
        Ok(Some(Self { host: bare_host(&authority), port, timeout, http }))
    }
}

impl HttpProbe {
    /// The request to send.
    ///
    /// # Errors
    ///
    /// If the stored check was not made through this API, and is not valid.
    pub fn request(&self) -> Result<http::Request<String>, http::Error> {
        let url: Uri = self.url.parse()?;
        let path =
            [Some(url.path()), url.query()].into_iter().flatten().collect::<Vec<_>>().join("?");
        let mut request = http::Request::builder().method(&*self.method).uri(path);
        for (name, values) in &self.headers {
            request = values.iter().fold(request, |request, value| request.header(name, value));
        }
        let mut request = request.body(self.body.clone())?;
        let host = url.authority().map_or("", Authority::as_str).try_into()?;
        request.headers_mut().entry(HOST).or_insert(host);
        Ok(request)
    }

    fn parse(url: String, fields: &mut Fields) -> Result<(Authority, Self), Error> {
        let uri: Uri = url.parse().map_err(|error| invalid("HTTP", error))?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) =
            (uri.scheme_str(), uri.authority())
        else {
            return Err(invalid("HTTP", "it must start with http:// or https://"));
        };
        let tls_name = fields.given("TLSServerName")?.unwrap_or_else(|| bare_host(authority));
        let probe = Self {
            url,
            method: fields.given("Method")?.unwrap_or_else(|| "GET".into()),
            headers: fields.take("Header")?,
            body: fields.take("Body")?,
            tls_name: (scheme == "https").then_some(tls_name),
            skips_verification: fields.take("TLSSkipVerify")?,
        };
        let request = probe.request().map_err(|error| invalid("Check", error))?;
        let is_secret = |it: &HeaderName| [AUTHORIZATION, PROXY_AUTHORIZATION, COOKIE].contains(it);
        if request.headers().keys().any(is_secret) {
            return Err(no_secrets("Header"));
        }
        Ok((authority.clone(), probe))
    }
}

impl Networks {
    /// Whether a check may dial `address`. Ask this of each address that a name resolves to, and
    /// dial that address and not the name.
    pub fn allow(&self, address: IpAddr) -> bool {
        // A connection to the unspecified address reaches loopback.
        let address = address.to_canonical();
        !address.is_unspecified() && self.0.iter().any(|it| it.contains(&address))
    }

    /// Refuses a probe that is sure not to be allowed.
    pub(super) fn check(&self, probe: &Probe) -> Result<(), Error> {
        match probe.host.parse() {
            _ if self.0.is_empty() => Err(Error::ChecksAreOff),
            Ok(address) if !self.allow(address) => Err(Error::NotDialled(probe.host.clone())),
            _ => Ok(()),
        }
    }
}

impl Verdict {
    /// A TCP check has connected.
    pub fn connected() -> Self {
        Self::of_run(Status::Passing, "connected")
    }

    /// An HTTP check got this status. The body is not kept, since the caller may have no other way to
    /// read it.
    pub fn answered(status: StatusCode) -> Self {
        let health = match status {
            _ if status.is_success() => Status::Passing,
            StatusCode::TOO_MANY_REQUESTS => Status::Warning,
            _ => Status::Critical,
        };
        Self::of_run(health, format!("HTTP {status}"))
    }

    /// The check has failed.
    pub fn failed(cause: impl Display) -> Self {
        Self::of_run(Status::Critical, cause)
    }

    /// This server may not run the check, or lacks the means. That says nothing of the instance, so
    /// one that was not critical gets a warning, which keeps it in DNS and registered.
    pub fn not_run(cause: impl Display) -> Self {
        Self { was_run: false, ..Self::of_run(Status::Warning, cause) }
    }

    /// The report for a check that has this status now.
    pub(crate) fn after(&self, before: Status) -> Report {
        let status = if self.was_run { self.report.status } else { self.report.status.max(before) };
        Report::new(status, self.report.output.clone())
    }

    fn of_run(status: Status, output: impl Display) -> Self {
        Self { report: Report::new(status, format!("{:.200}", output.to_string())), was_run: true }
    }
}

fn bare_host(authority: &Authority) -> String {
    authority.host().trim_matches(['[', ']']).into()
}

fn no_secrets(field: &str) -> Error {
    invalid(
        field,
        "a check takes no credentials, since whoever may read the instance would see them",
    )
}
