//! Converts LDIF content records (RFC 2849) to entries, and back.

mod records;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::iter;

use base64::prelude::{BASE64_STANDARD, Engine};
use naming_core::limits::{MAX_ATTRIBUTE_BYTES, MAX_ATTRIBUTES};
use naming_core::{Binding, Directory, EntryKind, Name, ReadDirectory, Revision, ToName};

use self::records::{ContentRecord, Packed};
use super::dn::Dn;
use super::entry::{
    ADDRESS, CLASSES, LdapEntry, OBJECT_CLASS, TARGET, is_binding_key, is_derived_class,
};
use super::tree::Tree;
use super::{BASE, attribute};
use name_model::ImportBuilder;
use name_model::reserved::is_reserved;
use name_model::{Address, CASE, IfExists, Import, Record, Skipped, Update};

const LINE_BYTES: usize = 76;

const DN_ATTRIBUTES: [&str; 8] = [
    "manager",
    "member",
    "memberOf",
    "owner",
    "roleOccupant",
    "secretary",
    "seeAlso",
    "uniqueMember",
];

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// An LDIF file cannot be imported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// A line, counted from 1, or the entry that starts there, is not valid. The source says why.
    #[error("line {line}")]
    #[expect(missing_docs, reason = "the variant's doc covers its fields")]
    #[non_exhaustive]
    Line { line: usize, source: AnyError },
    /// Reading has failed at a line, counted from 1.
    #[error("cannot read line {line}")]
    #[expect(missing_docs, reason = "the variant's doc covers its fields")]
    #[non_exhaustive]
    Io { line: usize, source: io::Error },
    /// The file has no entry.
    #[error("there is no entry in it")]
    Empty,
    /// The context is not a valid name.
    #[error(transparent)]
    Context(#[from] naming_core::NameError),
}

/// Parses an LDIF file into one update, which binds its entries in `context`. They may come in any
/// order, and parents that the file leaves out are created.
///
/// `base` is the DN of the context. Without it, that is the `dc` parts with which all DNs end, or
/// else the deepest entry that holds all the others. With it, the DNs of an address book, none of which
/// ends in a `dc`, an `o`, a `c` or the base, are taken as relative to the base.
///
/// # Errors
///
/// At the first line that is not valid, or at an entry that is repeated or lies outside the base.
pub fn read(
    input: impl Read,
    context: impl ToName,
    base: Option<&Dn>,
    if_exists: IfExists,
) -> Result<Import, ReadError> {
    let (context, contents) = (Name::root().join(context)?, records::read(input)?);
    let base = base.cloned().map_or_else(|| common_base(&contents), Ok)?;
    let root = if is_address_book(&contents, &base)? { base.prefix(0) } else { base.clone() };
    let failed = |line, source| ReadError::Line { line, source };
    let mut sorted = BTreeMap::new();
    let named = |content: ContentRecord| match name_of(&content.dn, &root, &context) {
        Ok(name) => Ok((name, content)),
        Err(error) => Err(failed(content.line, error)),
    };
    for packed in contents {
        let (name, ContentRecord { line, .. }) = named(packed.head()?)?;
        if let Some(first) = sorted.insert(name.sort_key(CASE).into_boxed_slice(), packed) {
            let first = first.head()?;
            return Err(failed(
                line,
                format!("{} is on line {} already", first.dn, first.line).into(),
            ));
        }
    }
    let mut builder = ImportBuilder::new(&context);
    let mut entries = sorted.into_values().map(|it| named(it.unpack()?)).peekable();
    while let Some((name, mut content)) = entries.next().transpose()? {
        let has_children = name == context
            || matches!(entries.peek(), Some(Ok((next, _))) if next.is_within(&name, CASE));
        let mut add = || {
            let binding =
                take_binding(&mut content, has_children, |dn| name_of(dn, &base, &context))?;
            let update = with_attributes(
                builder.bind(&name, binding, if_exists)?,
                &name,
                &content,
                if_exists,
            )?;
            Ok(builder.add(&name, update)?)
        };
        add().map_err(|error| failed(content.line, error))?;
    }
    let mut import = builder.finish([format!("the base is {base}")]);
    import.update = import
        .update
        .set_attribute(&context, BASE, base.to_string())
        .map_err(|error| failed(1, error.into()))?;
    Ok(import)
}

/// Writes the records of `Client::export` as LDIF, as the gateway would show them to a client who
/// may see passwords. The first record is the entry `base`. Returns what LDIF cannot carry.
///
/// # Errors
///
/// If writing fails, or a record does not come after its context.
pub fn write(records: Vec<Record>, base: &Dn, output: impl Write) -> io::Result<Vec<Skipped>> {
    let context = records.first().map_or(Name::root(), |top| top.name.clone());
    let above = context.parent().unwrap_or(Name::root());
    let directory =
        Directory::with_top(above, CASE).and_then(|it| it.restore(Revision::default(), records));
    let directory = directory.map_err(io::Error::other)?;
    let Some(top) = directory.find(&context) else { unreachable!("it was stored") };
    let tree = Tree::new(top, base.clone());
    // `slapadd` refuses the line that states the version.
    let mut text = Vec::new();
    let mut skipped = Vec::new();
    for ldap_entry in iter::once(tree.top)
        .chain(tree.top.descendants())
        .filter_map(|it| LdapEntry::new(&tree, it))
    {
        text.push(b'\n');
        write_line(&mut text, "dn", tree.dn(&ldap_entry.name).as_bytes());
        ldap_entry.each_attribute(|key, values| {
            values.for_each(|it| write_line(&mut text, &attribute::description(key), it));
        });
        let skip = |reason: &str| Skipped::new(ldap_entry.name.clone(), reason);
        skipped.extend(losses(&directory, &ldap_entry).map(skip));
    }
    name_model::line_count::write('#', &text, output).map(|()| skipped)
}

fn losses(
    directory: &Directory<Address>,
    ldap_entry: &LdapEntry<'_>,
) -> impl Iterator<Item = &'static str> {
    let (entry, has_target) =
        (ldap_entry.entry, ldap_entry.values(|key| key == TARGET).next().is_some());
    let losses = [
        (directory.expiry(entry).is_some(), "its lease is left out"),
        (entry.kind() == EntryKind::Delegation, "its servers, and what they hold, are left out"),
        (entry.target().is_some() && !has_target, "its target lies outside, and is left out"),
        (
            entry.attributes().any(|it| is_binding_key(it.key())),
            "an attribute named rotaAddress or rotaTarget is left out",
        ),
    ];
    losses.into_iter().filter_map(|(is_lost, reason)| is_lost.then_some(reason))
}

fn write_line(text: &mut Vec<u8>, description: &str, value: &[u8]) {
    let is_safe = value.iter().all(|byte| matches!(byte, b' '..=b'~'))
        && !matches!(value, [b' ' | b':' | b'<', ..] | [.., b' ']);
    let line = match value {
        [] => [description.as_bytes(), b":"].concat(),
        _ if is_safe => [description.as_bytes(), b": ", value].concat(),
        _ => format!("{description}:: {}", BASE64_STANDARD.encode(value)).into_bytes(),
    };
    let (first, rest) = line.split_at(line.len().min(LINE_BYTES));
    text.extend(first);
    for part in rest.chunks(LINE_BYTES - 1) {
        text.extend(b"\n ".iter().chain(part));
    }
    text.push(b'\n');
}

fn common_base(contents: &[Packed]) -> Result<Dn, ReadError> {
    let first = &contents.first().ok_or(ReadError::Empty)?.head()?.dn;
    let mut shared = first.parts.len();
    for packed in contents {
        let content = packed.head()?;
        shared = shared.min(first.common_depth(&content.dn));
        if shared == 0 {
            let reason = format!(
                "{} has no base in common with {first}; import each tree by itself, or for an address book give an origin",
                content.dn
            );
            return Err(ReadError::Line { line: content.line, source: reason.into() });
        }
    }
    let domain = first.parts[..shared]
        .iter()
        .take_while(|part| part.0[0].0.eq_ignore_ascii_case("dc"))
        .count();
    Ok(first.prefix(match domain {
        0 if contents.len() == 1 => (shared - 1).max(1),
        0 => shared,
        _ => domain,
    }))
}

fn is_address_book(contents: &[Packed], base: &Dn) -> Result<bool, ReadError> {
    for packed in contents {
        let dn = packed.head()?.dn;
        let is_rooted =
            ["dc", "o", "c"].iter().any(|it| it.eq_ignore_ascii_case(&dn.parts[0].0[0].0));
        if is_rooted || dn.common_depth(base) > 0 {
            return Ok(false);
        }
    }
    Ok(true)
}

fn name_of(dn: &Dn, base: &Dn, context: &Name) -> Result<Name, AnyError> {
    if dn.common_depth(base) < base.parts.len() {
        return Err(format!("{dn} lies outside the base {base}").into());
    }
    dn.parts[base.parts.len()..].iter().try_fold(context.clone(), |name, part| match part.label() {
        label if is_reserved(&label) => Err(format!("the label `{label}` is reserved").into()),
        label => Ok(name.child(&label)?),
    })
}

/// Removes the attributes that describe the binding from `content`, and returns that binding. Any
/// LDAP entry can get children, so the default is a context, unless an export has marked it as
/// something else.
fn take_binding(
    content: &mut ContentRecord,
    has_children: bool,
    name_of: impl Fn(&Dn) -> Result<Name, AnyError>,
) -> Result<Binding<Address>, AnyError> {
    let mut take = |key: &str| {
        content
            .values
            .extract_if(.., |(ours, _)| ours.eq_ignore_ascii_case(key))
            .collect::<Vec<_>>()
    };
    let (addresses, targets, mut classes) = (take(ADDRESS), take(TARGET), take(OBJECT_CLASS));
    let has =
        |class: &str| classes.iter().any(|(_, value)| value.eq_ignore_ascii_case(class.as_bytes()));
    let kind = CLASSES.iter().find(|(_, class)| has(class)).map(|&(kind, _)| kind);
    if kind.is_some() && classes.iter().all(|(key, value)| is_derived_class(key, value)) {
        classes.clear();
    }
    content.values.extend(classes);
    let addresses: Vec<Address> = addresses
        .iter()
        .map(|(_, it)| Ok(str::from_utf8(it)?.parse()?))
        .collect::<Result<_, AnyError>>()?;
    Ok(match &targets[..] {
        [] if has_children || addresses.is_empty() || kind == Some(EntryKind::Context) => {
            Binding::Context(addresses)
        }
        [] => Binding::Object(addresses),
        [(_, target)] if !has_children && addresses.is_empty() => {
            let target = name_of(&str::from_utf8(target)?.parse()?)?;
            if kind == Some(EntryKind::Reference) {
                Binding::Reference(target)
            } else {
                Binding::Alias(target)
            }
        }
        _ => {
            return Err(format!(
                "an entry with {TARGET} has one, and neither {ADDRESS} nor children"
            )
            .into());
        }
    })
}

fn with_attributes(
    update: Update,
    name: &Name,
    content: &ContentRecord,
    if_exists: IfExists,
) -> Result<Update, AnyError> {
    let (mut by_key, mut bytes) = (BTreeMap::new(), 0);
    for (key, value) in &content.values {
        let (_, values) = by_key.entry(key.to_lowercase()).or_insert_with(|| {
            bytes += key.len();
            (key, Vec::new())
        });
        values.push(normalized(key, value));
        bytes += value.len();
    }
    if bytes > MAX_ATTRIBUTE_BYTES || by_key.len() > MAX_ATTRIBUTES {
        return Err("an entry has at most 1,024 attributes, and 1 MiB of them".into());
    }
    Ok(by_key
        .into_values()
        .try_fold(update, |all, (key, values)| if_exists.set_attribute(all, name, key, values))?)
}

/// Normalizes a DN value to the gateway's spelling, so that a search for an entry's groups finds
/// them.
fn normalized<'a>(key: &str, value: &'a [u8]) -> Cow<'a, [u8]> {
    let holds_dns = DN_ATTRIBUTES.iter().any(|it| it.eq_ignore_ascii_case(key));
    let dn = holds_dns.then(|| str::from_utf8(value).ok()?.parse::<Dn>().ok()).flatten();
    dn.map_or(value.into(), |dn| dn.to_string().into_bytes().into())
}
