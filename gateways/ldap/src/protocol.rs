//! The messages of LDAP version 3 (RFC 4511) that a read-only server takes and sends.

use super::ber::{self, BOOLEAN, ENUMERATED, INTEGER, OCTETS, Reader, SEQUENCE, SET};
pub(crate) use super::ber::{Malformed, Writer};

pub(crate) const START_TLS: &str = "1.3.6.1.4.1.1466.20037";
pub(crate) const WHO_AM_I: &str = "1.3.6.1.4.1.4203.1.11.3";
pub(crate) const CHANGE_PASSWORD: &str = "1.3.6.1.4.1.4203.1.11.1";
pub(super) const PAGED_RESULTS: &str = "1.2.840.113556.1.4.319";

/// This control asks for referrals to be shown as entries. There are no referrals, so it has no
/// effect.
pub(super) const MANAGE_DSA_IT: &str = "2.16.840.1.113730.3.4.2";
const NOTICE_OF_DISCONNECTION: &str = "1.3.6.1.4.1.1466.20036";

const MAX_REQUEST_BYTES: usize = 4 << 20;
const EXTENDED_RESPONSE: u8 = 0x78;

pub(crate) struct Request<'a> {
    pub(crate) id: u32,
    pub(crate) operation: Operation<'a>,
    pub(crate) page: Option<Page<'a>>,
    /// Whether a control that is not known here is marked as critical.
    pub(crate) has_unknown_critical_control: bool,
    response_tag: u8,
}

pub(crate) enum Operation<'a> {
    /// `password` is `None` for a SASL bind.
    Bind {
        version: u32,
        name: &'a [u8],
        password: Option<&'a [u8]>,
    },
    Unbind,
    Abandon,
    Search(Search<'a>),
    Compare {
        dn: &'a str,
        description: &'a str,
        value: &'a [u8],
    },
    Extended(&'a str),
    Write,
}

#[derive(Clone)]
pub(crate) struct Search<'a> {
    pub(super) base: &'a str,
    /// Base, one level, subtree, or the subtree without its base.
    pub(super) scope: u32,
    /// The most entries to return, or zero for no limit.
    pub(super) size_limit: u32,
    /// In seconds, or zero for no limit.
    pub(super) time_limit: u32,
    pub(super) wants_values: bool,
    pub(super) filter: (u8, &'a [u8]),
    pub(super) attributes: Vec<&'a str>,
}

#[derive(Clone, Copy)]
pub(crate) struct Page<'a> {
    pub(super) size: u32,
    pub(super) cookie: &'a [u8],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Code {
    Success = 0,
    OperationsError = 1,
    ProtocolError = 2,
    TimeLimitExceeded = 3,
    SizeLimitExceeded = 4,
    CompareFalse = 5,
    CompareTrue = 6,
    AuthMethodNotSupported = 7,
    AdminLimitExceeded = 11,
    UnavailableCriticalExtension = 12,
    ConfidentialityRequired = 13,
    NoSuchAttribute = 16,
    InappropriateMatching = 18,
    NoSuchObject = 32,
    InvalidDnSyntax = 34,
    InvalidCredentials = 49,
    InsufficientAccessRights = 50,
    Unavailable = 52,
    UnwillingToPerform = 53,
}

/// How an operation has ended.
#[derive(Clone)]
pub(crate) struct Outcome {
    pub(crate) code: Code,
    pub(super) message: String,
    /// The `matchedDN`: the deepest existing ancestor of an entry that was not found.
    pub(super) matched: String,
    /// The value of an extended operation, or the cookie for the next page.
    pub(crate) value: Option<Vec<u8>>,
}

/// The size of the request at the start of `bytes`, or `None` until more bytes have arrived.
///
/// If the bytes cannot start a request, or it would pass 4 MiB, this is the size of what is there.
/// [`Session::respond`](crate::Session::respond) then ends the connection.
pub fn message_size(bytes: &[u8]) -> Option<usize> {
    match ber::element_size(bytes) {
        _ if bytes.first().is_some_and(|&tag| tag != SEQUENCE) => Some(bytes.len()),
        Ok(Some((header, length))) if length <= MAX_REQUEST_BYTES => Some(header + length),
        Ok(None) if bytes.len() <= 16 => None,
        _ => Some(bytes.len()),
    }
}

/// The notice of disconnection, for a client that breaks the protocol.
pub(crate) fn write_disconnection(out: &mut Writer) {
    write_message(out, 0, |out| {
        out.nested(EXTENDED_RESPONSE, |out| {
            Code::ProtocolError
                .because("the request is malformed, or larger than 4 MiB")
                .write(out);
            out.bytes(0x8a, NOTICE_OF_DISCONNECTION);
        });
    });
}

/// Writes one search result. `attributes` must call [`write_attribute`] for each attribute.
pub(super) fn write_entry(
    out: &mut Writer,
    id: u32,
    dn: &str,
    attributes: impl FnOnce(&mut Writer),
) {
    write_message(out, id, |out| {
        out.nested(0x64, |out| {
            out.bytes(OCTETS, dn);
            out.nested(SEQUENCE, attributes);
        });
    });
}

pub(super) fn write_attribute<'v>(
    out: &mut Writer,
    description: &str,
    values: impl Iterator<Item = &'v [u8]>,
) {
    out.nested(SEQUENCE, |out| {
        out.bytes(OCTETS, description);
        out.nested(SET, |out| values.for_each(|value| out.bytes(OCTETS, value)));
    });
}

impl<'a> Request<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let content = Reader(bytes).bytes(SEQUENCE)?;
        if content.len() > MAX_REQUEST_BYTES {
            return Err(Malformed);
        }
        let mut message = Reader(content);
        let (id, (tag, content)) = (message.number(INTEGER)?, message.any()?);
        let (operation, response_tag) = Operation::parse(tag, Reader(content))?;
        let mut request =
            Self { id, operation, page: None, has_unknown_critical_control: false, response_tag };
        let mut controls = Reader(message.optional(0xa0)?.unwrap_or_default());
        while !controls.is_empty() {
            let mut control = Reader(controls.bytes(SEQUENCE)?);
            match (control.text(OCTETS)?, control.flag(BOOLEAN)?, &request.operation) {
                (PAGED_RESULTS, _, Operation::Search(_)) => {
                    let mut value = Reader(Reader(control.bytes(OCTETS)?).bytes(SEQUENCE)?);
                    request.page =
                        Some(Page { size: value.number(INTEGER)?, cookie: value.bytes(OCTETS)? });
                }
                (MANAGE_DSA_IT, ..) => {}
                (_, is_critical, _) => request.has_unknown_critical_control |= is_critical,
            }
        }
        Ok(request)
    }

    pub(crate) fn write_outcome(&self, out: &mut Writer, outcome: &Outcome) {
        write_message(out, self.id, |out| {
            out.nested(self.response_tag, |out| {
                outcome.write(out);
                match (&self.operation, &outcome.value) {
                    (Operation::Extended(START_TLS), _) => out.bytes(0x8a, START_TLS),
                    (Operation::Extended(_), Some(value)) => out.bytes(0x8b, value),
                    _ => {}
                }
            });
            if self.page.is_some() {
                out.nested(0xa0, |out| {
                    write_page(out, outcome.value.as_deref().unwrap_or_default());
                });
            }
        });
    }
}

impl<'a> Operation<'a> {
    /// Parses an operation. Also returns the tag of its response.
    fn parse(tag: u8, mut fields: Reader<'a>) -> Result<(Self, u8), Malformed> {
        Ok(match tag {
            0x60 => {
                let (version, name) = (fields.number(INTEGER)?, fields.bytes(OCTETS)?);
                (Self::Bind { version, name, password: fields.optional(0x80)? }, 0x61)
            }
            0x42 => (Self::Unbind, 0),
            0x50 => (Self::Abandon, 0),
            0x63 => (Self::Search(Search::parse(fields)?), 0x65),
            0x6e => {
                let (dn, mut pair) = (fields.text(OCTETS)?, Reader(fields.bytes(SEQUENCE)?));
                (
                    Self::Compare {
                        dn,
                        description: pair.text(OCTETS)?,
                        value: pair.bytes(OCTETS)?,
                    },
                    0x6f,
                )
            }
            0x77 => (Self::Extended(fields.text(0x80)?), EXTENDED_RESPONSE),
            // Modify, add and rename.
            0x66 | 0x68 | 0x6c => (Self::Write, tag + 1),
            // Delete.
            0x4a => (Self::Write, 0x6b),
            _ => return Err(Malformed),
        })
    }
}

impl<'a> Search<'a> {
    fn parse(mut fields: Reader<'a>) -> Result<Self, Malformed> {
        let (base, scope, _aliases) =
            (fields.text(OCTETS)?, fields.number(ENUMERATED)?, fields.number(ENUMERATED)?);
        let (size_limit, time_limit) = (fields.number(INTEGER)?, fields.number(INTEGER)?);
        let (wants_values, filter) = (!fields.flag(BOOLEAN)?, fields.any()?);
        let mut list = Reader(fields.bytes(SEQUENCE)?);
        let attributes = std::iter::from_fn(|| (!list.is_empty()).then(|| list.text(OCTETS)))
            .collect::<Result<_, _>>()?;
        Ok(Self { base, scope, size_limit, time_limit, wants_values, filter, attributes })
    }
}

impl Code {
    pub(crate) fn because(self, message: impl Into<String>) -> Outcome {
        Outcome { code: self, message: message.into(), matched: String::new(), value: None }
    }
}

impl From<Code> for Outcome {
    fn from(code: Code) -> Self {
        code.because("")
    }
}

impl From<Malformed> for Outcome {
    fn from(_: Malformed) -> Self {
        Code::ProtocolError.because("the request is malformed")
    }
}

impl Outcome {
    pub(crate) fn with_value(self, value: Vec<u8>) -> Self {
        Self { value: Some(value), ..self }
    }

    fn write(&self, out: &mut Writer) {
        out.number(ENUMERATED, self.code as u32);
        out.bytes(OCTETS, &self.matched);
        out.bytes(OCTETS, &self.message);
    }
}

fn write_message(out: &mut Writer, id: u32, rest: impl FnOnce(&mut Writer)) {
    out.nested(SEQUENCE, |out| {
        out.number(INTEGER, id);
        rest(out);
    });
}

fn write_page(out: &mut Writer, cookie: &[u8]) {
    let mut value = Writer::default();
    value.nested(SEQUENCE, |value| {
        // The total is not known.
        value.number(INTEGER, 0);
        value.bytes(OCTETS, cookie);
    });
    out.nested(SEQUENCE, |out| {
        out.bytes(OCTETS, PAGED_RESULTS);
        out.bytes(OCTETS, value.0);
    });
}
