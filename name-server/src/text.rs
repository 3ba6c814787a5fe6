//! Text from files, and text for terminals.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use naming_core::{Name, disturbs_a_line};

const MAX_SMALL_FILE: u64 = 1 << 20;

/// `text`, with `\u{hex}` for each character that could steer a terminal.
///
/// A [`Name`](naming_core::Name) is displayed so already. Attributes and addresses are not.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |control| control.escape_unicode().to_string())
}

/// JSON leaves the controls above U+001F as they are.
pub(crate) fn printable_json(json: &str) -> Cow<'_, str> {
    escape(json, |control| format!("\\u{:04x}", u32::from(control)))
}

/// The same for labels that the namespace takes for one. `None` if it is no label.
pub(crate) fn label_key(label: &str) -> Option<Vec<u8>> {
    Name::root().child(label).ok().map(|name| name.sort_key(crate::CASE))
}

/// UTF-8, or what a byte-order mark says.
pub(crate) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub(crate) fn read_small_file(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(decoded(File::open(path)?).take(MAX_SMALL_FILE + 1))?;
    if text.len() as u64 > MAX_SMALL_FILE {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is larger than 1 MiB"));
    }
    Ok(text)
}

fn escape(text: &str, form: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(disturbs_a_line) {
        return text.into();
    }
    text.chars()
        .map(|it| if disturbs_a_line(it) { form(it) } else { it.into() })
        .collect::<String>()
        .into()
}
