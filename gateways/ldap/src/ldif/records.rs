//! The syntax of LDIF: folded lines, comments, base64, and records between empty lines.

use std::io::{BufRead, BufReader, Read};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{AnyError, ReadError};
use crate::Dn;
use crate::attribute::{self, is_description};
use name_model::line_count::TruncationCheck;
use name_model::text::decoded;

/// Enough for the largest entry, in base64 and with its key before each value.
const MAX_RECORD_BYTES: u64 = 32 << 20;

pub(super) struct ContentRecord {
    pub(super) line: usize,
    pub(super) dn: Dn,
    /// Each value with its key.
    pub(super) values: Vec<(String, Vec<u8>)>,
}

/// A valid [`ContentRecord`] as its unfolded lines, which take a tenth of the memory.
pub(super) struct Packed {
    line: usize,
    text: Box<[u8]>,
}

impl Packed {
    pub(super) fn unpack(&self) -> Result<ContentRecord, ReadError> {
        self.first_lines(usize::MAX)
    }

    /// The record without its values.
    pub(super) fn head(&self) -> Result<ContentRecord, ReadError> {
        self.first_lines(1)
    }

    fn first_lines(&self, count: usize) -> Result<ContentRecord, ReadError> {
        let (line, mut content) = (self.line, None);
        for text in self.text.split(|&byte| byte == b'\n').take(count) {
            add_line(&mut content, line, text)
                .map_err(|source| ReadError::Line { line, source })?;
        }
        content.ok_or(ReadError::Empty)
    }
}

/// An unfolded line, with the number of its first line in the file.
type Line = (usize, Vec<u8>);

pub(super) fn read(input: impl Read) -> Result<Vec<Packed>, ReadError> {
    let (mut input, mut number, mut contents) =
        (BufReader::new(TruncationCheck::new(b'#', decoded(input))), 0, Vec::new());
    while let Some(lines) = paragraph(&mut input, &mut number)? {
        let (mut content, mut kept) = (None, Vec::new());
        for (line, text) in lines.iter().filter(|(_, text)| !text.starts_with(b"#")) {
            add_line(&mut content, *line, text)
                .map_err(|source| ReadError::Line { line: *line, source })?;
            kept.extend(content.is_some().then_some(&text[..]));
        }
        contents.extend(content.map(|it| Packed { line: it.line, text: kept.join(&b'\n').into() }));
    }
    if contents.is_empty() { Err(ReadError::Empty) } else { Ok(contents) }
}

/// The lines up to the next empty one. `None` at the end.
fn paragraph(input: &mut impl BufRead, number: &mut usize) -> Result<Option<Vec<Line>>, ReadError> {
    let (mut input, mut lines) = (input.take(MAX_RECORD_BYTES), Vec::<Line>::new());
    loop {
        *number += 1;
        let (mut text, failed) =
            (Vec::new(), |reason: &str| ReadError::Line { line: *number, source: reason.into() });
        let length = input.read_until(b'\n', &mut text);
        if length.map_err(|source| ReadError::Io { line: *number, source })? == 0 {
            return Ok((!lines.is_empty()).then_some(lines));
        }
        while text.pop_if(|last| matches!(last, b'\n' | b'\r')).is_some() {}
        match (&text[..], lines.last_mut()) {
            _ if input.limit() == 0 => return Err(failed("an entry is longer than 32 MiB")),
            _ if text.contains(&b'\r') => {
                return Err(failed("a line ends in CR alone; save the file with LF or CRLF"));
            }
            // A line of only spaces also ends the entry, since editors leave those. If the entry
            // continues, it is the end of a folded value instead.
            (blank, _)
                if blank.trim_ascii().is_empty()
                    && (blank.is_empty() || !entry_continues(&mut input)) =>
            {
                return Ok(Some(lines));
            }
            ([b' ' | b'\t', rest @ ..], Some((_, last))) => last.extend(rest),
            ([b' ' | b'\t', rest @ ..], None) if rest.trim_ascii().is_empty() => {}
            ([b' ' | b'\t', ..], None) => {
                return Err(failed("it starts with a space, but there is no line to continue"));
            }
            _ => lines.push((*number, text)),
        }
    }
}

/// Whether the next line belongs to the same entry.
fn entry_continues(input: &mut impl BufRead) -> bool {
    let next = input.fill_buf().unwrap_or_default();
    let is_dn = next.iter().zip(b"dn:").all(|(ours, theirs)| ours.eq_ignore_ascii_case(theirs));
    !is_dn && !next.starts_with(b"#")
}

fn add_line(content: &mut Option<ContentRecord>, line: usize, text: &[u8]) -> Result<(), AnyError> {
    let (description, value) = split(text)?;
    let value_text = || String::from_utf8_lossy(value.trim_ascii());
    match (&*description.to_ascii_lowercase(), &mut *content) {
        ("dn", None) => {
            let dn = str::from_utf8(&value).map_err(|_| "the DN is not UTF-8")?.parse()?;
            *content = Some(ContentRecord { line, dn, values: Vec::new() });
        }
        ("dn", Some(_)) => return Err("an empty line must come before `dn:`".into()),
        ("version", None) if value_text() == "1" => {}
        ("version", None) => {
            return Err(format!("its version is {:.20}, and only 1 is known", value_text()).into());
        }
        // What `ldapsearch` prints after the entries.
        ("result", None) if !value.starts_with(b"0") => {
            return Err(format!(
                "the search that made this file ended with `{:.80}`",
                value_text()
            )
            .into());
        }
        ("search" | "result" | "control" | "pagedresults" | "ref", None) => {}
        (_, None) => return Err("an entry must start with `dn:`".into()),
        // It belongs to the request that would add the entry.
        ("control", Some(content))
            if content.values.is_empty() && value.first().is_some_and(u8::is_ascii_digit) => {}
        ("changetype", Some(_)) if value_text().eq_ignore_ascii_case("add") => {}
        ("changetype", Some(_)) => {
            return Err(format!(
                "only entries are imported, and this is a change of the type {:.20}",
                value_text()
            )
            .into());
        }
        (_, Some(content)) => content.values.push((attribute::key(description).into(), value)),
    }
    Ok(())
}

fn split(text: &[u8]) -> Result<(&str, Vec<u8>), String> {
    let (name, rest) = text.split_at(text.iter().position(|&byte| byte == b':').unwrap_or(0));
    if name.to_ascii_lowercase().windows(7).any(|it| it == b";range=") {
        return Err(format!(
            "`{:.80}` has only a part of the values, so the group is partial; export it again with all its ranges",
            name.escape_ascii().to_string()
        ));
    }
    let description = str::from_utf8(name.trim_ascii_end()).ok().filter(|it| is_description(it));
    let description = description
        .ok_or("it is not `attribute: value`, a comment, or the rest of a folded line")?;
    let value = match &rest[1..] {
        [b':', encoded @ ..] => BASE64_STANDARD
            .decode(
                encoded.iter().copied().filter(|it| !it.is_ascii_whitespace()).collect::<Vec<_>>(),
            )
            .map_err(|_| format!("the value of {description} is not base64"))?,
        [b'<', ..] => {
            return Err(format!(
                "the value of {description} is a URL, which is not fetched; put the value there in base64"
            ));
        }
        plain if str::from_utf8(plain).is_err() => {
            return Err(format!(
                "the value of {description} is not UTF-8; if the file's encoding is Latin-1 or Windows-1252, convert it"
            ));
        }
        plain => plain.trim_ascii_start().to_vec(),
    };
    Ok((description, value))
}
