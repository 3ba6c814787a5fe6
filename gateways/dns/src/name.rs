//! Domain names, as text and in wire format.

use std::fmt::{self, Write};
use std::str::FromStr;

use domain::base::scan::Symbol;
use domain::base::{Name, NameBuilder};

use super::lexer::{Token, byte_of};
use super::{SyntaxError, label};

pub(super) type Dname = Name<Vec<u8>>;

/// The name of a DNS zone, such as `example.org`. It is kept in lower case, and in its IDNA form.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Domain(pub(super) Dname);

/// The text is not a valid [`Domain`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a domain, whose labels have 1 to 63 letters, digits or signs of `-_/`, and 253 in all"
)]
pub struct ParseDomainError(String);

impl FromStr for Domain {
    type Err = ParseDomainError;

    fn from_str(text: &str) -> Result<Self, ParseDomainError> {
        let mut labels = text.strip_suffix('.').unwrap_or(text).rsplit('.').filter(|_| text != ".");
        let name = labels.try_fold(Dname::root_vec(), |name, text| {
            let label = label::to_wire(text)?.to_ascii_lowercase();
            child(&label, &name).filter(|_| label.iter().all(|&byte| is_plain(byte)))
        });
        name.map(Self).ok_or_else(|| ParseDomainError(text.into()))
    }
}

/// Formats the domain without the final dot.
impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.to_string())
    }
}

impl fmt::Debug for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Whether a [`Domain`] can have this byte in a label.
pub(super) fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_/".contains(&byte)
}

/// Prepends `label` to `parent`. `None` if the label is empty, or it or the name is too long.
pub(super) fn child(label: &[u8], parent: &Dname) -> Option<Dname> {
    let length = u8::try_from(label.len()).ok().filter(|length| (1..64).contains(length))?;
    Dname::from_octets([&[length], label, parent.as_slice()].concat()).ok()
}

/// The labels of `name` from right to left, without the root.
pub(super) fn labels(name: &Dname) -> smallvec::SmallVec<[&[u8]; 8]> {
    let mut labels: smallvec::SmallVec<_> =
        name.iter().map(domain::base::name::Label::as_slice).collect();
    labels.pop();
    labels.reverse();
    labels
}

/// The last `count` labels of `name`, which must have at least that many.
pub(super) fn suffix(name: &Dname, count: usize) -> Dname {
    let skipped = name.iter().take(name.label_count() - 1 - count);
    let start: usize = skipped.map(|label| label.len() + 1).sum();
    Dname::from_octets(name.as_slice()[start..].to_vec()).expect("it starts at a label")
}

/// A name in a zone file, which is relative to `origin` unless it ends in a dot.
pub(super) fn parse(token: &Token, origin: Option<&Dname>) -> Result<Dname, SyntaxError> {
    let origin = || {
        origin.ok_or_else(|| {
            SyntaxError::new(format!(
                "{token} is relative, but there is no $ORIGIN, and the import was given no origin"
            ))
        })
    };
    match &token.text[..] {
        b"@" => return origin().cloned(),
        b"." => return Ok(Dname::root_vec()),
        [] => return Err(SyntaxError::new("a name is empty")),
        text if String::from_utf8_lossy(text).contains(char::is_control) => {
            return Err(SyntaxError::new(
                r"a name has a control character; if that is meant, write it as its number, such as \027",
            ));
        }
        _ => {}
    }
    let too_long = |_| {
        SyntaxError::new(format!(
            "{token} passes the limit of 63 bytes in a label, or 255 in a name"
        ))
    };
    let mut builder = NameBuilder::new_vec();
    for symbol in token.symbols() {
        match symbol? {
            Symbol::Char('.') if builder.in_label() => builder.end_label(),
            Symbol::Char('.') => {
                return Err(SyntaxError::new(format!("{token} has an empty label")));
            }
            symbol => builder.push(byte_of(symbol)).map_err(too_long)?,
        }
    }
    let root = Dname::root_vec();
    let rest = if builder.in_label() { origin()? } else { &root };
    Dname::from_octets([builder.finish().as_slice(), rest.as_slice()].concat())
        .map_err(|_| too_long(domain::base::name::PushError::LongName))
}

/// Formats `name` for a zone file, with the final dot. The `domain` crate escapes too little: it
/// leaves `;` and `(` as they are, and Knot refuses even `+`.
pub(super) fn print(name: &Dname) -> String {
    let mut text = String::with_capacity(name.len());
    for label in name.iter().filter(|label| !label.is_root()) {
        for &byte in label.as_slice() {
            match byte {
                _ if is_plain(byte) || byte == b'*' => text.push(char::from(byte)),
                // `\#` would start generic data, and to BIND `\[` starts a label of bits.
                b'!'..=b'~' if !b"#[".contains(&byte) => text.extend(['\\', char::from(byte)]),
                _ => write!(text, "\\{byte:03}").expect("a string takes all"),
            }
        }
        text.push('.');
    }
    if text.is_empty() { ".".into() } else { text }
}
