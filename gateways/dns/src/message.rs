//! Queries and replies in wire format: headers, EDNS, truncation and zone transfers.

use std::time::Duration;

use domain::base::iana::{Class, Opcode, OptRcode, Rcode, Rtype};
use domain::base::message_builder::{AdditionalBuilder, AnswerBuilder, PushError};
use domain::base::wire::Composer;
use domain::base::{Header, Message, MessageBuilder, Serial, StaticCompressor, ToName};
use domain::rdata::Soa;

use super::answer::{Answer, Section};
use super::name::Dname;
use super::record::Rr;
use super::tsig::{Keys, Signature};
use super::zone::{RrSet, Zones};

/// The largest UDP payload that crosses almost any network path without fragmentation.
const MAX_UDP_BYTES: u16 = 1232;
const PLAIN_UDP_BYTES: u16 = 512;
const OPT_BYTES: usize = 11;

/// The size at which a zone transfer starts a new message.
const PART_BYTES: usize = 16 << 10;
const MAX_TRANSFER_BYTES: usize = 1 << 30;

/// How a query arrived, which limits the size of its reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    /// A reply has at most 1,232 bytes, or is marked as truncated.
    Udp,
    /// A reply has at most 65,535 bytes. The caller puts the two bytes of length before it.
    Tcp,
}

/// One query of a client. A malformed one is a `Query` too, and its reply reports the error.
#[derive(Debug)]
pub struct Query {
    header: Header,
    question: Option<(Dname, Rtype, Class)>,
    edns: Option<Edns>,
    /// The serial that the secondary has, in an IXFR query.
    serial: Option<Serial>,
    is_malformed: bool,
    signature: Signature,
}

#[derive(Debug, Clone, Copy)]
struct Edns {
    size: u16,
    version: u8,
    wants_dnssec: bool,
}

impl Query {
    /// Parses one message. `None` if it must get no reply: it is shorter than a header, or is a reply.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let message = Message::from_octets(bytes).ok().filter(|it| !it.header().qr())?;
        let question =
            message.sole_question().ok().map(|it| (it.qname().to_name(), it.qtype(), it.qclass()));
        let mut query = Self {
            header: message.header(),
            question,
            edns: None,
            serial: None,
            is_malformed: false,
            signature: Signature::None,
        };
        query.is_malformed = query.read_records(&message).is_none();
        Some(query)
    }

    /// Like [`parse`](Self::parse), and checks a TSIG signature at `now`, the time since the Unix epoch.
    /// The replies to a signed query are signed. If its signature is bad, they say only that.
    pub fn parse_with_keys(bytes: &[u8], keys: &Keys, now: Duration) -> Option<Self> {
        let mut query = Self::parse(bytes)?;
        if matches!(query.signature, Signature::Unchecked) {
            query.signature = keys.verify(bytes, now);
        }
        Some(query)
    }

    /// Whether the query was signed with one of the keys.
    pub fn is_signed(&self) -> bool {
        matches!(self.signature, Signature::Valid(_))
    }

    /// Whether the query asks for a zone transfer. Over TCP, [`transfer`](Self::transfer) answers it.
    pub fn is_transfer(&self) -> bool {
        self.error_code().is_none()
            && !matches!(self.signature, Signature::Invalid(_))
            && matches!(self.question, Some((_, Rtype::AXFR | Rtype::IXFR, _)))
    }

    /// Writes the reply into `buffer`, whose memory is reused, and returns that.
    ///
    /// Without `zones` the reply is SERVFAIL, as from a server whose copy is out of date. A request
    /// for a transfer is refused unless the client `may_transfer`, and otherwise gets a reply that
    /// makes the client use TCP.
    pub fn reply(
        &self,
        zones: Option<Zones<'_>>,
        transport: Transport,
        may_transfer: bool,
        buffer: Vec<u8>,
    ) -> Vec<u8> {
        if let Signature::Invalid(refusal) = &self.signature {
            return refusal.clone();
        }
        let mut answer = match (self.error_code(), &self.question, zones) {
            (Some(rcode), ..) => Answer::empty(rcode),
            _ if self.is_transfer() && !may_transfer => Answer::empty(Rcode::REFUSED),
            (_, Some((_, Rtype::AXFR, _)), Some(_)) => Answer::empty(Rcode::NOTIMP),
            // The SOA alone tells a secondary to come back over TCP.
            (_, Some((name, Rtype::IXFR, _)), Some(zones)) => {
                Answer::look_up(zones, name, Rtype::SOA)
            }
            (_, Some((name, rtype, _)), Some(zones)) => Answer::look_up(zones, name, *rtype),
            _ => Answer::empty(Rcode::SERVFAIL),
        };
        answer.rotate(zones.map_or(0, |it| it.seed) ^ u32::from(self.header.id()));
        self.compose(&answer, transport, buffer)
    }

    /// Passes the messages of a zone transfer to `send` as they are made. The caller decides who may
    /// have one. An IXFR query gets the whole zone.
    ///
    /// # Errors
    ///
    /// The first error of `send`.
    pub fn transfer<E>(
        &self,
        zones: Zones<'_>,
        mut send: impl FnMut(Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let failure = |rcode| self.compose(&Answer::empty(rcode), Transport::Tcp, Vec::new());
        let zone = self
            .question
            .as_ref()
            .and_then(|(name, ..)| zones.enclosing(name).next().filter(|it| it.origin == *name));
        let Some((zone, top)) = zone.as_ref().and_then(|zone| Some((zone, zone.top()?))) else {
            return send(failure(Rcode::NOTAUTH));
        };
        let mut soa = zone.records(top, Rtype::SOA).remove(0);
        let is_current = self
            .serial
            .is_some_and(|theirs| theirs >= Serial(u32::from_be_bytes(soa.soa_numbers()[0])));

        // Names are not compressed, since a pointer would give one name the letter case of another.
        let start = || self.start(Vec::new(), Rcode::NOERROR, true);
        let (mut part, mut bytes) = (start(), 0);
        // An error of `None` is the zone's own.
        let mut add = |owner: &Dname, rr: Rr| {
            if part.counts().ancount() > 0 && part.as_slice().len() + rr.data.len() > PART_BYTES {
                bytes += part.as_slice().len();
                send(self.finish(std::mem::replace(&mut part, start()).additional()))?;
            }
            if bytes > MAX_TRANSFER_BYTES {
                return Err(None);
            }
            part.push((owner, rr.ttl, &rr)).map_err(|_| None)
        };
        let body = if is_current { Ok(()) } else { zone.each_record(&mut add) };
        match body.and_then(|()| add(&zone.origin, soa)) {
            Ok(()) => send(self.finish(part.additional())),
            // A secondary drops a transfer that has an error in any message.
            Err(None) => send(failure(Rcode::SERVFAIL)),
            Err(Some(error)) => Err(error),
        }
    }

    /// Reads the serial of an IXFR query, and the EDNS record. `None` if the records are malformed.
    fn read_records(&mut self, message: &Message<&[u8]>) -> Option<()> {
        let mut authority = message.authority().ok()?;
        if matches!(self.question, Some((_, Rtype::IXFR, _))) {
            self.serial =
                Some(authority.next()?.ok()?.to_record::<Soa<_>>().ok()??.data().serial());
        }
        let mut additional = authority.next_section().ok()??;
        for record in additional.by_ref() {
            let record = record.ok()?;
            if record.rtype() == Rtype::TSIG {
                self.signature = Signature::Unchecked;
            } else if record.rtype() == Rtype::OPT {
                let [_, version, flags, _] = record.ttl().as_secs().to_be_bytes();
                let edns = Edns {
                    size: record.class().to_int(),
                    version,
                    wants_dnssec: flags & 0x80 != 0,
                };
                if self.edns.replace(edns).is_some() || !record.owner().is_root() {
                    return None;
                }
            }
        }
        (additional.pos() == message.as_slice().len()).then_some(())
    }

    /// The response code for a query that cannot be looked up. `None` for a normal query.
    fn error_code(&self) -> Option<Rcode> {
        match self.question {
            _ if self.header.opcode() != Opcode::QUERY => Some(Rcode::NOTIMP),
            None => Some(Rcode::FORMERR),
            _ if self.is_malformed => Some(Rcode::FORMERR),
            // BADVERS is an extended code. Its low bits are zero, and `finish` puts the rest in the
            // OPT record.
            _ if self.edns.is_some_and(|edns| edns.version > 0) => Some(Rcode::NOERROR),
            Some((_, Rtype::OPT | Rtype::TSIG | Rtype::TKEY, _)) => Some(Rcode::NOTIMP),
            Some((.., Class::IN | Class::ANY)) => None,
            Some(_) => Some(Rcode::REFUSED),
        }
    }

    /// Encodes `answer`. Over UDP a record set is sent whole or not at all. A TCP reply has as many
    /// records as fit, and is not marked as truncated: the client has nothing to fall back to, and
    /// would drop it.
    fn compose(&self, answer: &Answer, transport: Transport, mut buffer: Vec<u8>) -> Vec<u8> {
        let size = match transport {
            Transport::Udp => {
                self.edns.map_or(0, |edns| edns.size).clamp(PLAIN_UDP_BYTES, MAX_UDP_BYTES)
            }
            Transport::Tcp => u16::MAX,
        };
        let limit =
            usize::from(size) + 1 - self.edns.map_or(0, |_| OPT_BYTES) - self.signature.bytes();
        let mut sets = &answer.sets[..];
        loop {
            let mut builder =
                self.start(StaticCompressor::new(buffer), answer.rcode, answer.is_authoritative);
            builder.set_push_limit(limit);
            let left_out = answer.sets.get(sets.len());
            builder
                .header_mut()
                .set_tc(left_out.is_some_and(|(section, ..)| *section != Section::Additional));
            let (builder, whole) = push_sets(builder, sets);
            if whole == sets.len() || transport == Transport::Tcp {
                return self.finish(builder).into_target();
            }
            buffer = builder.finish().into_target();
            sets = &sets[..whole];
        }
    }

    fn start<T: Composer>(
        &self,
        buffer: T,
        rcode: Rcode,
        is_authoritative: bool,
    ) -> AnswerBuilder<T> {
        let Ok(mut builder) = MessageBuilder::from_target(buffer) else {
            unreachable!("a vector has room")
        };
        let header = builder.header_mut();
        header.set_id(self.header.id());
        header.set_qr(true);
        header.set_opcode(self.header.opcode());
        header.set_aa(is_authoritative);
        header.set_rd(self.header.rd());
        header.set_rcode(rcode);
        let mut builder = builder.question();
        if let Some((name, rtype, class)) = &self.question {
            builder.push((name, *rtype, *class)).expect("a vector has room");
        }
        builder.answer()
    }

    fn finish<T: Composer>(&self, mut builder: AdditionalBuilder<T>) -> T {
        builder.clear_push_limit();
        if let Some(edns) = self.edns {
            let added = builder.opt(|opt| {
                opt.set_udp_payload_size(MAX_UDP_BYTES);
                opt.set_dnssec_ok(edns.wants_dnssec);
                if edns.version > 0 {
                    opt.set_rcode(OptRcode::BADVERS);
                }
                Ok(())
            });
            added.expect("a vector has room");
        }
        self.signature.sign_reply(&mut builder);
        builder.finish()
    }
}

/// Stops at the first record that does not fit. Returns how many record sets were written in full.
fn push_sets<T: Composer>(
    mut answer: AnswerBuilder<T>,
    sets: &[(Section, Dname, RrSet)],
) -> (AdditionalBuilder<T>, usize) {
    let mut whole = 0;
    let mut fill = |last: Section, push: &mut dyn FnMut(&Dname, &Rr) -> Result<(), PushError>| {
        while let Some((_, owner, set)) = sets.get(whole).filter(|(section, ..)| *section <= last) {
            set.iter().try_for_each(|rr| push(owner, rr))?;
            whole += 1;
        }
        Ok::<_, PushError>(())
    };
    let fitted = fill(Section::Answer, &mut |owner, rr| answer.push((owner, rr.ttl, rr)));
    let mut authority = answer.authority();
    let fitted = fitted.and_then(|()| {
        fill(Section::Authority, &mut |owner, rr| authority.push((owner, rr.ttl, rr)))
    });
    let mut additional = authority.additional();
    let _ = fitted.and_then(|()| {
        fill(Section::Additional, &mut |owner, rr| additional.push((owner, rr.ttl, rr)))
    });
    (additional, whole)
}
