//! The extractors, health tests, readers and assessment, through the public interface.

#[cfg(all(feature = "report", feature = "serde", feature = "text"))]
mod assess;
#[cfg(feature = "std")]
mod binary_files;
mod conditioning;
mod extractors;
mod generator;
mod health;
#[cfg(feature = "std")]
mod readers;
#[cfg(feature = "text")]
mod real_logs;
mod scripted;
#[cfg(all(feature = "report", feature = "serde"))]
mod sources;
#[cfg(feature = "text")]
mod text_files;
mod toeplitz;
#[cfg(all(feature = "report", feature = "serde"))]
mod validation;
