//! Rare record types, whose fields the `domain` crate cannot parse.

use std::net::{IpAddr, Ipv4Addr};

use domain::base::iana::Rtype;
use domain::base::scan::{Scan, Scanner, Symbol};
use domain::rdata::dnssec::RtypeBitmap;
use domain::utils::base64;

use super::scanner::Tokens;
use crate::SyntaxError;
use crate::lexer::Token;
use crate::record::DSYNC;

const CERTIFICATES: [(u16, &str); 10] = [
    (1, "PKIX"),
    (2, "SPKI"),
    (3, "PGP"),
    (4, "IPKIX"),
    (5, "ISPKI"),
    (6, "IPGP"),
    (7, "ACPKIX"),
    (8, "IACPKIX"),
    (253, "URI"),
    (254, "OID"),
];

const ALGORITHMS: [(u8, &str); 16] = [
    (1, "RSAMD5"),
    (2, "DH"),
    (3, "DSA"),
    (5, "RSASHA1"),
    (6, "NSEC3DSA"),
    (7, "NSEC3RSASHA1"),
    (8, "RSASHA256"),
    (10, "RSASHA512"),
    (12, "ECCGOST"),
    (13, "ECDSAP256SHA256"),
    (14, "ECDSAP384SHA384"),
    (15, "ED25519"),
    (16, "ED448"),
    (252, "INDIRECT"),
    (253, "PRIVATEDNS"),
    (254, "PRIVATEOID"),
];

const DIGESTS: [(u8, &str); 4] = [(1, "SHA-1"), (2, "SHA-256"), (3, "GOST"), (4, "SHA-384")];

const PROTOCOLS: [(u8, &str); 2] = [(6, "tcp"), (17, "udp")];

const SERVICES: [(u16, &str); 14] = [
    (7, "echo"),
    (21, "ftp"),
    (22, "ssh"),
    (23, "telnet"),
    (25, "smtp"),
    (53, "domain"),
    (69, "tftp"),
    (79, "finger"),
    (80, "http"),
    (110, "pop3"),
    (119, "nntp"),
    (123, "ntp"),
    (143, "imap"),
    (443, "https"),
];

/// Parses the data of a record. `None` for a type that has no parser here.
pub(super) fn scan(rtype: Rtype, tokens: &mut Tokens<'_>) -> Result<Option<Vec<u8>>, SyntaxError> {
    let short = |tokens: &mut Tokens<'_>| u16::scan(tokens).map(|it| it.to_be_bytes().to_vec());
    let fields = match rtype {
        Rtype::CERT => vec![
            named(tokens.next()?, &CERTIFICATES)?.to_be_bytes().to_vec(),
            short(tokens)?,
            vec![algorithm(tokens.next()?)?],
            tokens.convert_entry(base64::SymbolConverter::new())?,
        ],
        Rtype::URI => vec![short(tokens)?, short(tokens)?, tokens.scan_octets()?],
        Rtype::CSYNC => vec![
            u32::scan(tokens)?.to_be_bytes().to_vec(),
            short(tokens)?,
            RtypeBitmap::<Vec<u8>>::scan(tokens)?.as_slice().to_vec(),
        ],
        Rtype::EUI48 => vec![groups(tokens.next()?, '-', 6, 1)?],
        Rtype::EUI64 => vec![groups(tokens.next()?, '-', 8, 1)?],
        Rtype::NID | Rtype::L64 => vec![short(tokens)?, groups(tokens.next()?, ':', 4, 2)?],
        Rtype::L32 => vec![short(tokens)?, ipv4(tokens.next()?)?],
        Rtype::WKS => {
            let (address, protocol) = (ipv4(tokens.next()?)?, named(tokens.next()?, &PROTOCOLS)?);
            let mut ports = Vec::new();
            while tokens.peek().is_some() {
                let port = usize::from(named(tokens.next()?, &SERVICES)?);
                ports.resize(ports.len().max(port / 8 + 1), 0);
                ports[port / 8] |= 0x80 >> (port % 8);
            }
            vec![address, vec![protocol], ports]
        }
        DSYNC => vec![
            Rtype::scan(tokens)?.to_int().to_be_bytes().to_vec(),
            vec![named(tokens.next()?, &[(1_u8, "NOTIFY")])?],
            short(tokens)?,
            tokens.scan_name()?.as_slice().to_vec(),
        ],
        Rtype::APL => {
            std::iter::from_fn(|| tokens.peek().is_some().then(|| prefix(tokens.next()?)))
                .collect::<Result<_, _>>()?
        }
        _ => return Ok(None),
    };
    Ok(Some(fields.concat()))
}

/// `None` for a type that has no printer here.
pub(super) fn print(rtype: Rtype, data: &[u8]) -> Option<String> {
    let short = |high, low| u16::from_be_bytes([high, low]);
    match (rtype, data) {
        (Rtype::CERT, &[a, b, c, d, algorithm, ref rest @ ..]) => {
            let kind = CERTIFICATES.iter().find(|(number, _)| *number == short(a, b));
            let kind = kind.map_or_else(|| short(a, b).to_string(), |&(_, name)| name.into());
            Some(format!("{kind} {} {algorithm} {}", short(c, d), base64::encode_string(rest)))
        }
        (Rtype::URI, &[a, b, c, d, ref rest @ ..]) => {
            let text: Vec<_> =
                rest.iter().map(|&byte| Symbol::quoted_from_octet(byte).to_string()).collect();
            Some(format!("{} {} \"{}\"", short(a, b), short(c, d), text.concat()))
        }
        (Rtype::EUI48 | Rtype::EUI64, _) => {
            Some(data.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join("-"))
        }
        _ => None,
    }
}

/// Whether the data has a length that its type allows.
pub(super) fn has_valid_length(rtype: Rtype, data: &[u8]) -> bool {
    match rtype {
        Rtype::EUI48 | Rtype::L32 => data.len() == 6,
        Rtype::EUI64 => data.len() == 8,
        Rtype::NID | Rtype::L64 => data.len() == 10,
        Rtype::CERT | Rtype::URI | Rtype::CSYNC | Rtype::WKS => data.len() > 4,
        DSYNC => data.len() > 5,
        _ => true,
    }
}

pub(super) fn algorithm(token: &Token) -> Result<u8, SyntaxError> {
    named(token, &ALGORITHMS)
}

pub(super) fn digest(token: &Token) -> Result<u8, SyntaxError> {
    named(token, &DIGESTS)
}

fn named<T: Copy + std::str::FromStr>(
    token: &Token,
    names: &[(T, &str)],
) -> Result<T, SyntaxError> {
    let found = names.iter().find(|(_, name)| token.is(name)).map(|&(number, _)| number);
    found
        .or_else(|| token.as_str().parse().ok())
        .ok_or_else(|| SyntaxError::new(format!("{token} is neither a number nor a known name")))
}

fn ipv4(token: &Token) -> Result<Vec<u8>, SyntaxError> {
    let address = token.as_str().parse::<Ipv4Addr>();
    address
        .map(|it| it.octets().into())
        .map_err(|_| SyntaxError::new("an IPv4 address is expected"))
}

/// Parses `count` hexadecimal numbers of `bytes` bytes each.
fn groups(
    token: &Token,
    separator: char,
    count: usize,
    bytes: usize,
) -> Result<Vec<u8>, SyntaxError> {
    let group = |text| {
        base16ct::mixed::decode_vec(format!("{text:0>0$}", 2 * bytes))
            .ok()
            .filter(|it| it.len() == bytes)
    };
    let groups: Option<Vec<_>> = token.as_str().split(separator).map(group).collect();
    let groups = groups.filter(|groups| groups.len() == count);
    groups.map(|it| it.concat()).ok_or_else(|| {
        SyntaxError::new(format!(
            "{count} hexadecimal numbers with `{separator}` between them are expected"
        ))
    })
}

/// An item of an APL record: `!1:192.0.2.0/24`.
fn prefix(token: &Token) -> Result<Vec<u8>, SyntaxError> {
    let item = || {
        let text = token.as_str();
        let (negation, text) = text.strip_prefix('!').map_or((0, text), |rest| (0x80, rest));
        let (family, rest) = text.split_once(':')?;
        let (address, bits) = rest.split_once('/')?;
        let (family, mut bytes) = match (family, address.parse().ok()?) {
            ("1", IpAddr::V4(ip)) => (1, ip.octets().to_vec()),
            ("2", IpAddr::V6(ip)) => (2, ip.octets().to_vec()),
            _ => return None,
        };
        let bits = bits.parse().ok().filter(|&bits: &u8| usize::from(bits) <= 8 * bytes.len())?;
        while bytes.pop_if(|last| *last == 0).is_some() {}
        Some([vec![0, family, bits, negation | bytes.len() as u8], bytes].concat())
    };
    item().ok_or(SyntaxError::new("a prefix such as 1:192.0.2.0/24 is expected"))
}
