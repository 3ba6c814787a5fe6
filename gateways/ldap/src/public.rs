//! What a client without a token may see. This is an allowlist, because no list of secret
//! attributes is complete.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use compact_str::CompactString;
use foldhash::fast::FixedState;

use super::BASE;
use super::attribute::{Selector, without_options};
use super::schema;
use name_model::Record;

/// The public attributes: the gateway's own, and those of RFC 4519, 4524, 2798, 4523 and 2307 that
/// describe an entry's place in an organization. Home contact details and identity documents are
/// left out.
const STANDARD: &str = "objectClass rotaAddress rotaTarget entryDN hasSubordinates subschemaSubentry \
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

/// Whether `key` is a standard public attribute, or among those that the publisher has `named`.
pub(super) fn is_public<'a>(key: &str, mut named: impl Iterator<Item = &'a str>) -> bool {
    static SPELLINGS: LazyLock<HashSet<String, FixedState>> = LazyLock::new(|| {
        let standard = STANDARD
            .split_whitespace()
            .filter_map(schema::attribute)
            .flat_map(schema::AttributeType::spellings);
        let usual = STANDARD.split_whitespace().chain(standard.copied());
        usual.flat_map(|it| [it.into(), it.to_ascii_lowercase()]).collect()
    });
    if SPELLINGS.contains(key) {
        return true;
    }
    let mut kind = CompactString::from(without_options(key));
    kind.make_ascii_lowercase();
    SPELLINGS.contains(kind.as_str()) || named.any(|wanted| Selector::new(wanted).covers(key))
}

/// The keys of the attributes of some entries, by whether a client without a token sees them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exposure {
    /// The keys that such a client sees.
    pub shown: Vec<String>,
    /// The keys that are hidden from it.
    pub withheld: Vec<String>,
    /// The keys that the publisher made public, but that no entry has.
    pub unused: Vec<String>,
    /// How many addresses such a client sees only in part, or not at all.
    pub withheld_addresses: usize,
}

impl Exposure {
    /// Classifies the keys of `records`, for a context that is published with the extra attributes
    /// `named`.
    pub fn new(records: &[Record], named: &[String]) -> Self {
        let depth = records.first().map_or(0, |top| top.name.labels().len());
        let is_reserved =
            |it: &Record| it.name.labels().skip(depth).any(name_model::reserved::is_reserved);
        let entries = || records.iter().filter(|it| !is_reserved(it));
        let attributes = entries().flat_map(|it| &it.attributes);
        let keys = attributes.map(naming_core::Attribute::key).filter(|&key| key != BASE);
        let keys: BTreeMap<_, _> = keys.map(|key| (key.to_lowercase(), key)).collect();
        let keys = keys.into_values().map(str::to_owned);
        let (shown, withheld): (Vec<_>, _) =
            keys.partition(|key| is_public(key, named.iter().map(String::as_str)));
        let unused = named
            .iter()
            .filter(|it| !shown.iter().any(|key| Selector::new(it).covers(key)))
            .cloned()
            .collect();
        let addresses = entries().flat_map(Record::addresses).map(name_model::Address::as_str);
        let withheld_addresses =
            addresses.filter(|&it| public_address(it).is_none_or(|public| public != it)).count();
        Self { shown, withheld, unused, withheld_addresses }
    }
}

/// `address` without a user, a password and parameters, or nothing if they cannot be told from the rest.
pub(super) fn public_address(address: &str) -> Option<Cow<'_, str>> {
    let is_plain = |text: &str| !text.contains(['@', '=', '?', '#']);
    if is_plain(address) {
        return Some(address.into());
    }
    let (scheme, rest) = address.split_once("://")?;
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let host = authority.rsplit('@').next()?;
    let path = tail.split(['?', '#']).next()?;
    // A later `@` may end a password with a slash in it, or be part of a second URL.
    let is_clear = [scheme, host, path].into_iter().all(is_plain) && !tail.contains('@');
    is_clear.then(|| format!("{scheme}://{host}{path}").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_shown_only_as_far_as_it_is_clearly_no_secret() {
        for (address, public) in [
            ("db:5432", "db:5432"),
            ("postgres://ann:pw@db:5432/app?sslmode=require", "postgres://db:5432/app"),
            ("amqp://ann:p@w@[::1]", "amqp://[::1]"),
            ("jdbc:mysql://db/app?password=pw", "jdbc:mysql://db/app"),
            ("https://host/back#access_token=pw", "https://host/back"),
        ] {
            assert_eq!(public_address(address).as_deref(), Some(public));
        }
        for address in [
            "ann:pw@tcp(db:3306)/app",
            "postgres://ann:12/pw@db/app",
            "postgres://ann:p@w/pw@db/app",
            "nats://a:pw@h1:4222,nats://b:pw@h2:4222",
            "https://host/?url=https://ann:pw@other/",
            "jdbc:db2://db:5000/app:password=pw;",
            "jdbc:sqlserver://db;password={p;w}",
            "host=db user=ann password=pw",
        ] {
            assert_eq!(public_address(address), None, "{address}");
        }
    }
}
