//! What a client without a token may see. No list of secrets is complete, so this lists the rest.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use compact_str::CompactString;

use super::BASE;
use super::attribute::{covers, without_options};
use crate::Record;

/// The gateway's own, and those of RFC 4519, 4524, 2798, 4523 and 2307 that describe an entry's
/// place and work. Those about a person's home or papers are left out.
const STANDARD: &str = "objectClass rotaAddress rotaTarget \
    businessCategory c cn commonName countryName dc description destinationIndicator \
    distinguishedName dnQualifier domainComponent facsimileTelephoneNumber generationQualifier \
    givenName gn houseIdentifier initials l localityName member name o organizationName ou \
    organizationalUnitName owner physicalDeliveryOfficeName postalAddress postalCode postOfficeBox \
    preferredDeliveryMethod registeredAddress roleOccupant seeAlso sn surname st street \
    telephoneNumber telexNumber title uid uniqueMember \
    associatedDomain associatedName buildingName co host mail manager mobile organizationalStatus \
    pager personalTitle roomNumber secretary \
    departmentNumber displayName employeeType jpegPhoto labeledURI preferredLanguage \
    userSMIMECertificate memberOf \
    authorityRevocationList cACertificate certificateRevocationList crossCertificatePair \
    userCertificate \
    gecos gidNumber homeDirectory ipHostNumber ipNetmaskNumber ipNetworkNumber ipProtocolNumber \
    ipServicePort ipServiceProtocol loginShell memberNisNetgroup memberUid nisNetgroupTriple \
    oncRpcNumber uidNumber";

/// A parameter of an address with one of these in its key is withheld, as in `?password=`.
const CREDENTIAL_WORDS: [&str; 9] =
    ["user", "uid", "pass", "pwd", "auth", "key", "secret", "sig", "token"];

/// Whether `key` is public by nature, or among those that the publisher has `named`.
pub(super) fn is_public<'a>(key: &str, mut named: impl Iterator<Item = &'a str>) -> bool {
    static LOWER_CASE: LazyLock<HashSet<String>> =
        LazyLock::new(|| STANDARD.split_whitespace().map(str::to_ascii_lowercase).collect());
    let mut kind = CompactString::from(without_options(key));
    kind.make_ascii_lowercase();
    LOWER_CASE.contains(kind.as_str()) || named.any(|wanted| covers(wanted, key))
}

/// The keys of the attributes of some entries, by whether a client without a token sees them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exposure {
    /// It sees these.
    pub shown: Vec<String>,
    /// It does not see these.
    pub withheld: Vec<String>,
}

impl Exposure {
    /// For the entries of a context that is published with the attributes `named`.
    pub fn of(records: &[Record], named: &[String]) -> Self {
        let depth = records.first().map_or(0, |top| top.name.labels().len());
        let is_reserved =
            |it: &Record| it.name.labels().skip(depth).any(crate::reserved::is_reserved);
        let attributes = records.iter().filter(|it| !is_reserved(it)).flat_map(|it| &it.attributes);
        let keys = attributes.map(naming_core::Attribute::key).filter(|&key| key != BASE);
        let keys: BTreeMap<_, _> = keys.map(|key| (key.to_lowercase(), key)).collect();
        let keys = keys.into_values().map(str::to_owned);
        let (shown, withheld) =
            keys.partition(|key| is_public(key, named.iter().map(String::as_str)));
        Self { shown, withheld }
    }
}

/// `address` without a user and a password.
pub(super) fn public_address(address: &str) -> Cow<'_, str> {
    if !address.contains(['@', '=']) {
        return address.into();
    }
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + 3));
    let rest = &rest[user_info_len(rest, !scheme.is_empty())..];
    // Each part but the first starts with its separator.
    let mut starts: Vec<_> = rest.match_indices(['?', '&', ';']).map(|(at, _)| at).collect();
    starts.insert(0, 0);
    starts.push(rest.len());
    let parts = starts.windows(2).map(|ends| &rest[ends[0]..ends[1]]);
    let kept: String = parts.filter(|part| !is_credential(part)).collect();
    let has_lost_its_mark = rest.contains('?') && !kept.contains('?');
    format!("{scheme}{}", if has_lost_its_mark { kept.replacen('&', "?", 1) } else { kept }).into()
}

/// Up to and with the `@`.
fn user_info_len(rest: &str, is_url: bool) -> usize {
    let authority = rest.split('/').next().unwrap_or(rest);
    let is_host = |text: &str| match text.rsplit_once(':') {
        Some((_, port)) => port.ends_with(']') || port.parse::<u16>().is_ok(),
        None => true,
    };
    let is_mailbox = ["mailto:", "sip:", "sips:", "xmpp:"]
        .iter()
        .filter_map(|scheme| rest.strip_prefix(scheme)?.split_once('@'))
        .any(|(user, _)| !user.contains(':'));
    let at = match authority.rfind('@') {
        _ if is_mailbox => None,
        // People leave a slash in a password unescaped. After a real host, `@` is part of the path.
        None if !is_url || !is_host(authority) => rest.rfind('@'),
        at => at,
    };
    at.map_or(0, |at| at + 1)
}

fn is_credential(parameter: &str) -> bool {
    parameter.split_once('=').is_some_and(|(key, _)| {
        let key = key.to_ascii_lowercase();
        !key.contains('/') && CREDENTIAL_WORDS.iter().any(|word| key.contains(word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_user_and_password_and_nothing_else() {
        for (address, public) in [
            (
                "postgres://ann:pw@db:5432/app?sslmode=require",
                "postgres://db:5432/app?sslmode=require",
            ),
            ("amqp://ann:p@w@[::1]", "amqp://[::1]"),
            ("redis://:p/w@db", "redis://db"),
            ("https://token@host/@x", "https://host/@x"),
            ("ann:pw@tcp(db:3306)/app", "tcp(db:3306)/app"),
            ("jdbc:oracle:thin:ann/pw@db:1521", "db:1521"),
            ("sip:ann:pw@host", "host"),
            ("jdbc:mysql://db/app?user=ann&ssl=true&Password=pw", "jdbc:mysql://db/app?ssl=true"),
            ("Server=db;User Id=ann;Pwd=pw", "Server=db"),
        ] {
            assert_eq!(public_address(address), public);
        }
        for address in ["db:5432", "https://host:8/@ann", "https://[::1]/@ann", "mailto:ann@host"] {
            assert_eq!(public_address(address), address);
        }
    }
}
