//! Resource records without their owner name: in wire format, and as values of the attribute `dns`.

use std::net::IpAddr;

use domain::base::iana::Rtype;
use domain::base::rdata::{ComposeRecordData, RecordData};
use domain::base::wire::Composer;
use smallvec::SmallVec;

use super::lexer::Statement;
use super::name::Dname;
use super::time::parse_time;
use super::{SyntaxError, data};

/// RFC 2181 treats a longer TTL as zero.
const MAX_TTL: u32 = i32::MAX.cast_unsigned();

/// RFC 9859. The `domain` crate has no name for it.
pub(super) const DSYNC: Rtype = Rtype::from_int(66);

/// A resource record, without its owner name.
#[derive(Clone)]
pub(super) struct Rr {
    pub(super) rtype: Rtype,
    pub(super) ttl: u32,
    /// Valid for its type, and not compressed.
    pub(super) data: SmallVec<[u8; 16]>,
}

/// A value of the attribute `dns`. A value without data only sets the TTL of the records of its
/// type that are derived from the entry's binding.
pub(super) struct StoredRecord<'a> {
    pub(super) ttl: Option<u32>,
    pub(super) rtype: Rtype,
    pub(super) data: &'a [u8],
}

impl Rr {
    pub(super) fn of_ip(ip: IpAddr, ttl: u32) -> Self {
        match ip {
            IpAddr::V4(ip) => Self::new(Rtype::A, ttl, &[&ip.octets()]),
            IpAddr::V6(ip) => Self::new(Rtype::AAAA, ttl, &[&ip.octets()]),
        }
    }

    pub(super) fn new(rtype: Rtype, ttl: u32, parts: &[&[u8]]) -> Self {
        let mut data = SmallVec::new();
        for part in parts {
            data.extend_from_slice(part);
        }
        Self { rtype, ttl, data }
    }

    pub(super) fn ip(&self) -> Option<IpAddr> {
        match self.rtype {
            Rtype::A => <[u8; 4]>::try_from(&*self.data).ok().map(IpAddr::from),
            Rtype::AAAA => <[u8; 16]>::try_from(&*self.data).ok().map(IpAddr::from),
            _ => None,
        }
    }

    /// The target name, for the record types whose data ends in one.
    pub(super) fn target(&self) -> Option<Dname> {
        let start = match self.rtype {
            Rtype::NS | Rtype::CNAME | Rtype::PTR | Rtype::DNAME => 0,
            Rtype::MX => 2,
            Rtype::SRV => 6,
            _ => return None,
        };
        Dname::from_octets(self.data.get(start..)?.to_vec()).ok()
    }

    /// The numeric fields of an SOA record: serial, refresh, retry, expire, and the TTL of negative
    /// answers.
    pub(super) fn soa_numbers(&mut self) -> &mut [[u8; 4]] {
        let start = self.data.len() - 20;
        self.data[start..].as_chunks_mut().0
    }
}

impl RecordData for Rr {
    fn rtype(&self) -> Rtype {
        self.rtype
    }
}

impl ComposeRecordData for Rr {
    fn rdlen(&self, compress: bool) -> Option<u16> {
        (!compress || !is_compressible(self.rtype)).then_some(self.data.len() as u16)
    }

    fn compose_rdata<T: Composer + ?Sized>(&self, target: &mut T) -> Result<(), T::AppendError> {
        match is_compressible(self.rtype).then(|| data::typed(self.rtype, &self.data)).flatten() {
            Some(typed) => typed.compose_rdata(target),
            None => target.append_slice(&self.data),
        }
    }

    fn compose_canonical_rdata<T: Composer + ?Sized>(
        &self,
        target: &mut T,
    ) -> Result<(), T::AppendError> {
        match data::typed(self.rtype, &self.data) {
            Some(typed) => typed.compose_canonical_rdata(target),
            None => target.append_slice(&self.data),
        }
    }
}

impl<'a> StoredRecord<'a> {
    /// Parses the TTL and the type. The data stays text, since most queries are for another type.
    pub(super) fn parse(mut rest: &'a [u8]) -> Result<Self, SyntaxError> {
        let mut ttl = None;
        loop {
            rest = rest.trim_ascii();
            let (word, after) =
                rest.split_at(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()));
            match str::from_utf8(word).unwrap_or_default() {
                word if word.starts_with(|it: char| it.is_ascii_digit()) => {
                    ttl = Some(parse_ttl(word)?);
                }
                word if word.eq_ignore_ascii_case("IN") => {}
                word => {
                    return Ok(Self { ttl, rtype: parse_type(word)?, data: after.trim_ascii() });
                }
            }
            rest = after;
        }
    }

    pub(super) fn to_rr(&self, origin: &Dname, ttl: u32) -> Result<Rr, SyntaxError> {
        let data = data::scan(self.rtype, &Statement::split(self.data)?, Some(origin))?;
        Ok(Rr::new(self.rtype, self.ttl.unwrap_or(ttl), &[&data]))
    }
}

/// Parses a record type. Query types and meta types are refused, since a zone cannot hold them.
pub(super) fn parse_type(word: &str) -> Result<Rtype, SyntaxError> {
    let unlisted = [(Rtype::NSAPPTR, "NSAP-PTR"), (DSYNC, "DSYNC")]
        .into_iter()
        .find(|(_, it)| word.eq_ignore_ascii_case(it));
    let rtype = unlisted.map_or_else(|| word.parse(), |(rtype, _)| Ok(rtype));
    let is_data = |rtype: &Rtype| !matches!(rtype.to_int(), 0 | 41 | 128..=255);
    rtype
        .ok()
        .filter(is_data)
        .ok_or_else(|| SyntaxError::new(format!("`{word:.80}` is not a type of record")))
}

/// The mnemonic of a type if every server knows it, and otherwise the generic form `TYPEnnn`.
pub(super) fn print_type(rtype: Rtype) -> String {
    if data::is_known(rtype) { rtype.to_string() } else { format!("TYPE{}", rtype.to_int()) }
}

pub(super) fn parse_ttl(text: &str) -> Result<u32, SyntaxError> {
    parse_time(text).map(|ttl| if ttl > MAX_TTL { 0 } else { ttl })
}

/// Whether a record of this type can stand beside a CNAME.
pub(super) fn can_coexist_with_cname(rtype: Rtype) -> bool {
    matches!(rtype, Rtype::CNAME | Rtype::RRSIG | Rtype::NSEC | Rtype::KEY)
}

/// Whether a name has at most one record of this type.
pub(super) fn is_singleton(rtype: Rtype) -> bool {
    matches!(rtype, Rtype::CNAME | Rtype::SOA | Rtype::DNAME)
}

fn is_compressible(rtype: Rtype) -> bool {
    matches!(rtype, Rtype::NS | Rtype::CNAME | Rtype::SOA | Rtype::PTR | Rtype::MX)
}
