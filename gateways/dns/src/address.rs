//! Extracts hosts and ports from the addresses of entries, for A, AAAA and SRV records.

use std::borrow::Cow;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::Domain;
use super::name::{self, Dname};

const PREFIX: &str = "ip-";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Host {
    Ip(IpAddr),
    Named(Dname),
}

/// The addresses of an entry that have a port, and so give SRV records.
pub(super) struct Services {
    /// Sorted, with no repeats.
    pub(super) all: Vec<(Host, u16)>,
    /// Whether every IP address of the entry has every port. Otherwise an SRV record that named the
    /// entry would pair a port with the wrong address, so each address gets a name of its own.
    pub(super) is_uniform: bool,
}

impl Host {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
        let is_name = text.contains(char::is_alphabetic) && !text.contains('/');
        match bare.parse() {
            Ok(ip) => Some(Self::Ip(ip)),
            Err(_) => {
                text.parse::<Domain>().ok().filter(|_| is_name).map(|domain| Self::Named(domain.0))
            }
        }
    }

    /// The domain name of the host. An IP address gets a synthetic name below `owner`.
    pub(super) fn name(&self, owner: &Dname) -> Option<Dname> {
        match self {
            Self::Ip(ip) => name::child(label_of(*ip).as_bytes(), owner),
            Self::Named(name) => Some(name.clone()),
        }
    }

    pub(super) fn ip(&self) -> Option<IpAddr> {
        if let Self::Ip(ip) = self { Some(*ip) } else { None }
    }
}

impl Services {
    pub(super) fn of(addresses: &[name_model::Address]) -> Self {
        let mut all: Vec<_> = addresses.iter().filter_map(|it| service(it.as_str())).collect();
        all.sort_unstable();
        all.dedup();
        let ports = || all.iter().filter(|(host, _)| host.ip().is_some()).map(|&(_, port)| port);
        let ips = addresses.iter().filter_map(|it| ip(it.as_str()));
        let is_uniform = all.is_empty() || ports().count() == distinct(ports()) * distinct(ips);
        Self { all, is_uniform }
    }

    /// The addresses that need a name of their own.
    pub(super) fn hosts(&self) -> impl Iterator<Item = IpAddr> {
        self.all.iter().filter(|_| !self.is_uniform).filter_map(|(host, _)| host.ip())
    }
}

pub(super) fn ip(address: &str) -> Option<IpAddr> {
    let bracketed = || address.strip_prefix('[')?.strip_suffix(']')?.parse().ok().map(IpAddr::V6);
    address
        .parse()
        .ok()
        .or_else(|| address.parse().ok().map(|it: SocketAddr| it.ip()))
        .or_else(bracketed)
}

pub(super) fn service(address: &str) -> Option<(Host, u16)> {
    let (host, port) = address.rsplit_once(':').filter(|_| address.parse::<IpAddr>().is_err())?;
    let host =
        ip(address).map(Host::Ip).or_else(|| Host::parse(host).filter(|it| it.ip().is_none()))?;
    Some((host, port.parse().ok()?))
}

/// The host of an address such as `db:5432` or `db.example.net`. A bare word is taken for no host.
pub(super) fn host_name(address: &str) -> Option<Dname> {
    let bare = || Host::parse(address).filter(|_| address.contains('.'));
    match service(address).map(|(host, _)| host).or_else(bare)? {
        Host::Named(name) => Some(name),
        Host::Ip(_) => None,
    }
}

/// The synthetic label for an IP address: `ip-192-0-2-1`, or `ip-2001-db8-0-0-0-0-0-1`.
pub(super) fn label_of(ip: IpAddr) -> String {
    let parts: Vec<_> = match ip {
        IpAddr::V4(ip) => ip.octets().iter().map(u8::to_string).collect(),
        IpAddr::V6(ip) => ip.segments().iter().map(|part| format!("{part:x}")).collect(),
    };
    format!("{PREFIX}{}", parts.join("-"))
}

/// The inverse of [`label_of`].
pub(super) fn from_label(label: &[u8]) -> Option<IpAddr> {
    let (_, parts) = label
        .split_at_checked(PREFIX.len())
        .filter(|(it, _)| it.eq_ignore_ascii_case(PREFIX.as_bytes()))?;
    let parts: Cow<'_, str> = String::from_utf8_lossy(parts);
    let v4 = parts.replace('-', ".").parse::<Ipv4Addr>().map(IpAddr::from);
    let ip = v4.or_else(|_| parts.replace('-', ":").parse::<Ipv6Addr>().map(IpAddr::from)).ok()?;
    label_of(ip).as_bytes().eq_ignore_ascii_case(label).then_some(ip)
}

fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> usize {
    items.collect::<std::collections::BTreeSet<_>>().len()
}
