//! The names of the IID tests, and what a failure of each means.

use std::string::{String, ToString};
use std::{fmt, format};

/// A test of SP 800-90B, section 5. Its serde form is a name such as `periodicity_8`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum IidTest {
    /// Chi-square, on pairs of samples or on tuples of bits.
    Independence,
    /// Chi-square, on the values in each tenth of the samples.
    GoodnessOfFit,
    /// The length of the longest tuple that occurs twice.
    LongestRepeatedSubstring,
    /// How far the running sum strays from its mean. This and the rest are permutation tests.
    Excursion,
    /// The number of rising and falling runs.
    DirectionalRuns,
    /// The length of the longest of those.
    LongestDirectionalRun,
    /// The number of rises or of falls, whichever is greater.
    IncreasesAndDecreases,
    /// The number of runs above and below the median.
    MedianRuns,
    /// The length of the longest of those.
    LongestMedianRun,
    /// The mean number of samples until a value repeats.
    AverageCollision,
    /// The greatest such number.
    MaximumCollision,
    /// How many samples equal the one at this lag.
    Periodicity(u8),
    /// The sum of the products of the samples at this lag.
    Covariance(u8),
    /// The length of the samples as decimal text, compressed with bzip2.
    Compression,
}

impl IidTest {
    /// Every test, in the order in which they run.
    pub fn all() -> impl Iterator<Item = Self> {
        const LAGS: [u8; 5] = [1, 2, 8, 16, 32];
        let first = [
            Self::Independence,
            Self::GoodnessOfFit,
            Self::LongestRepeatedSubstring,
            Self::Excursion,
            Self::DirectionalRuns,
            Self::LongestDirectionalRun,
            Self::IncreasesAndDecreases,
            Self::MedianRuns,
            Self::LongestMedianRun,
            Self::AverageCollision,
            Self::MaximumCollision,
        ];
        let lagged = LAGS.map(Self::Periodicity).into_iter().chain(LAGS.map(Self::Covariance));
        first.into_iter().chain(lagged).chain([Self::Compression])
    }

    /// The name in the serde form.
    pub fn key(self) -> String {
        self.to_string().replace(" at lag", "").replace([' ', '-'], "_")
    }

    /// What a failure says of the source, as a clause.
    pub(super) fn meaning(self, is_high: bool) -> String {
        let either = |high, low| if is_high { high } else { low };
        let text = match self {
            Self::Independence => "a sample depends on those just before it",
            Self::GoodnessOfFit => "the frequencies of the values change during the recording",
            Self::LongestRepeatedSubstring => "a stretch comes twice that is too long for chance",
            Self::Excursion => either("the mean drifts", "the mean is steadier than by chance"),
            Self::DirectionalRuns => either(
                "the values turn too often",
                "the values keep rising or falling for too long",
            ),
            Self::LongestDirectionalRun => {
                either("one rise or fall is too long", "no rise or fall is as long as by chance")
            }
            Self::IncreasesAndDecreases => {
                either("rises and falls are too unequal in number", "rises and falls are too even")
            }
            Self::MedianRuns => {
                either("the values cross the median too often", "high values and low ones cluster")
            }
            Self::LongestMedianRun => either(
                "the values stay on one side of the median for too long",
                "the values never stay on one side of the median as long as by chance",
            ),
            Self::AverageCollision | Self::MaximumCollision => {
                either("a value takes too long to come again", "a value comes again too soon")
            }
            Self::Periodicity(lag) => {
                return format!(
                    "values that are {lag} apart are equal too {}",
                    either("often", "seldom")
                );
            }
            Self::Covariance(lag) => {
                let way = either("together", "against each other");
                return format!("values that are {lag} apart move {way}");
            }
            Self::Compression => either(
                "the samples have fewer patterns than by chance",
                "the samples have patterns that a compressor finds",
            ),
        };
        text.into()
    }
}

impl fmt::Display for IidTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Independence => "chi-square independence",
            Self::GoodnessOfFit => "chi-square goodness of fit",
            Self::LongestRepeatedSubstring => "longest repeated substring",
            Self::Excursion => "excursion",
            Self::DirectionalRuns => "directional runs",
            Self::LongestDirectionalRun => "longest directional run",
            Self::IncreasesAndDecreases => "increases and decreases",
            Self::MedianRuns => "median runs",
            Self::LongestMedianRun => "longest median run",
            Self::AverageCollision => "average collision",
            Self::MaximumCollision => "maximum collision",
            Self::Periodicity(lag) => return f.pad(&format!("periodicity at lag {lag}")),
            Self::Covariance(lag) => return f.pad(&format!("covariance at lag {lag}")),
            Self::Compression => "compression",
        })
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for IidTest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.key())
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for IidTest {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let key = String::deserialize(deserializer)?;
        let unknown = || serde::de::Error::custom(format_args!("no IID test is called {key:?}"));
        Self::all().find(|test| test.key() == key).ok_or_else(unknown)
    }
}
