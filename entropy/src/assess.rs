//! How much min-entropy a source has, by the ten non-IID estimators of NIST SP 800-90B, section
//! 6.3, and which extractor suits it. [`Iid`] is the standard's other track, and [`Restart`] has its
//! restart tests.
//!
//! The result is an estimate and not a certification. The estimators see only what a few simple
//! models can predict: the output of any good pseudorandom generator scores well.
//!
//! ```
//! use entropy::assess::{Advice, Assessment, Estimator, Recording};
//! # use rand_chacha::rand_core::{Rng, SeedableRng};
//! # let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
//!
//! // A quarter of these bits are 1.
//! let samples = (0..50_000).map(|_| u8::from(rng.next_u32() % 4 == 0)).collect();
//! let assessment = Assessment::of(&Recording::new(samples, None)?);
//! assert!((0.39..0.42).contains(&assessment.estimates.literal[&Estimator::MostCommonValue]));
//! assert!(assessment.estimates.assessed < 0.42);
//! assert_eq!(assessment.advice, Advice::Peres);
//! # Ok::<(), entropy::assess::RecordingError>(())
//! ```

mod advice;
mod assessment;
mod drift;
mod estimates;
mod estimators;
mod fit;
mod iid;
mod markov_chain;
mod recording;
#[cfg(feature = "report")]
mod report;
mod restart;
mod sequence;
mod statistics;
mod summary;
mod warning;

pub use self::advice::Advice;
pub use self::assessment::Assessment;
pub use self::estimates::{Estimates, Estimator, Track};
pub use self::fit::{Dependence, InputTest, OutputTest};
pub use self::iid::{Iid, IidTest, Outcome, SHUFFLES, ShuffleCounts, Verdict};
pub use self::recording::{Interval, MAX_SAMPLES, Recording, RecordingError};
pub use self::restart::{RESTARTS, Restart, RestartError, RestartFailure};
pub use self::statistics::Statistics;
pub use self::warning::Warning;
