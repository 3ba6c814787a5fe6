//! Keeps out the web pages that the operator's browser has open.

use std::net::IpAddr;

use http::HeaderMap;
use http::header::{HOST, ORIGIN};
use http::uri::Authority;

use crate::Error;

/// Refuses a request that a browser marks as a page's. The API serves no page of its own.
///
/// # Errors
///
/// If the request has an `Origin`, or a `Sec-Fetch-Site` other than that of a typed address.
pub fn check_origin(headers: &HeaderMap) -> Result<(), Error> {
    if headers.contains_key(ORIGIN) {
        Err(Error::FromBrowser("Origin"))
    } else if headers.get_all("sec-fetch-site").iter().any(|it| it != "none") {
        Err(Error::FromBrowser("Sec-Fetch-Site"))
    } else {
        Ok(())
    }
}

/// Guards a port without TLS against DNS rebinding, by which a page makes its own domain lead there.
///
/// # Errors
///
/// If `Host` is neither an IP address, nor `localhost`, nor one of `own_names`.
pub fn check_host(headers: &HeaderMap, own_names: &[String]) -> Result<(), Error> {
    let is_ours = |authority: Authority| {
        let host = authority.host();
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || host.eq_ignore_ascii_case("localhost")
            || own_names.iter().any(|it| it.eq_ignore_ascii_case(host))
    };
    let mut hosts = headers.get_all(HOST).iter();
    if hosts.all(|it| Authority::try_from(it.as_bytes()).is_ok_and(is_ours)) {
        Ok(())
    } else {
        Err(Error::FromBrowser("Host"))
    }
}
