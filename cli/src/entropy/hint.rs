//! Errors that name the flag which would fix them.

use std::error::Error;
use std::fmt;

use entropy::read::{ParseDecimalError, TextError};

use super::files::Input;
use crate::failure::Failure;

/// Adds to a source's error the flag that would fix it, which the library cannot know.
pub(super) fn with_hint(input: &Input, error: Box<dyn Error + Send + Sync>) -> Failure {
    let hint = match error.downcast_ref() {
        Some(TextError::SeveralColumns { .. }) => {
            "choose one with --column, or give --decimal-comma if that is one number"
        }
        Some(TextError::WideRow { .. } | TextError::AmbiguousComma { .. }) => {
            "give --decimal-comma for decimal commas, and save numbers without grouping"
        }
        Some(TextError::BadTime { .. }) => "if other columns follow, choose one with --column",
        Some(TextError::BinaryValues) => {
            "give --format digits for a file with only those, or --format text if they are numbers"
        }
        Some(TextError::NotBinaryDigit { .. }) => "if the rows are numbers, give --format text",
        Some(TextError::LongRow { .. } | TextError::NoValues { .. }) => {
            "if the input is binary, give --format u32be or u32le"
        }
        Some(TextError::BadValue { source: ParseDecimalError::Negative, .. }) => {
            "if the values are a converter's readings, give --format readings"
        }
        Some(TextError::FloatTimes { .. } | TextError::OffResolution { .. }) => {
            "give the clock's --resolution in the unit of the values, or a multiple that is above their errors; if they are exact, give their last place"
        }
        _ => return input.error(error),
    };
    input.error(Hinted::new(error, hint))
}

/// An error whose message is followed by advice about a flag.
#[derive(Debug)]
pub(super) struct Hinted {
    error: Box<dyn Error + Send + Sync>,
    hint: &'static str,
}

impl Hinted {
    pub(super) fn new(error: impl Into<Box<dyn Error + Send + Sync>>, hint: &'static str) -> Self {
        Self { error: error.into(), hint }
    }
}

impl fmt::Display for Hinted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.error, self.hint)
    }
}

/// The message has the error's own text already, so the chain goes on with that error's source.
impl Error for Hinted {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source()
    }
}
