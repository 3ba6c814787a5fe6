//! What text can be a label.

use compact_str::CompactString;

use super::NameError;
use crate::limits::MAX_LABEL_BYTES;
use crate::unicode::compose;

/// Composition shrinks text at most 3.5 times (U+1FBE U+0308 U+0301 becomes U+0390), so anything
/// longer than this is refused before the work of normalising it.
const MAX_UNCOMPOSED_BYTES: usize = 4 * MAX_LABEL_BYTES;

/// Composes `text` and checks it as a label. An error reports it as starting at `offset`.
pub(crate) fn checked_label(text: &str, offset: usize) -> Result<CompactString, NameError> {
    if text.is_empty() {
        return Err(NameError::EmptyLabel { offset });
    }
    if text.len() > MAX_UNCOMPOSED_BYTES {
        return Err(NameError::LabelTooLong { offset });
    }
    let composed = compose(text);
    if composed.len() > MAX_LABEL_BYTES {
        return Err(NameError::LabelTooLong { offset });
    }
    Ok(CompactString::new(composed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_that_shrinks_most_still_fills_a_label() {
        let text = "\u{1fbe}\u{308}\u{301}".repeat(127) + "\u{212a}";
        assert_eq!(checked_label(&text, 0).unwrap(), "\u{390}".repeat(127) + "K");
    }
}
