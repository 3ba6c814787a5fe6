//! The limits on names and entries. Each value is itself allowed.

/// The longest label or attribute key, in bytes of composed (NFC) UTF-8.
pub const MAX_LABEL_BYTES: usize = 255;

/// The longest name, in bytes: its labels without escapes, and one separator for each.
pub const MAX_NAME_BYTES: usize = 4096;

/// The most labels in a name.
pub const MAX_DEPTH: usize = 128;

/// The most aliases followed to resolve one name.
pub const MAX_ALIASES: usize = 40;

/// The most bytes in the attribute keys and values of one entry.
pub const MAX_ATTRIBUTE_BYTES: usize = 1 << 20;

/// The most attribute keys of one entry.
pub const MAX_ATTRIBUTES: usize = 1024;

/// The most addresses of one entry.
pub const MAX_ADDRESSES: usize = 8192;

/// The most bytes in the address of a server to which a name is delegated.
pub const MAX_DELEGATE_BYTES: usize = 300;

/// The deepest nesting of a search filter. `(a=b)` has depth 1.
pub const MAX_FILTER_DEPTH: usize = 64;

/// The longest text of a search filter, in bytes.
pub const MAX_FILTER_BYTES: usize = 1 << 16;

/// The most renames of contexts in one update. An entry of over about 8 KiB counts as one, if the
/// update has already changed or moved it.
pub const MAX_CONTEXT_MOVES: usize = 64;
