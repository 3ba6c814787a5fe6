//! The arguments of `run` that say what it holds.

use mutex_algos::Error;
use mutex_algos::named::{Names, Target, Value};

#[derive(Debug, clap::Args)]
pub(super) struct TargetArgs {
    /// The lock
    pub(super) name: String,
    /// Hold the lock as a reader, together with other readers
    #[arg(long, conflicts_with_all = ["permits", "also", "value"])]
    shared: bool,
    /// Hold one of K slots, up to 1024. The command gets its number in `ROTA_SLOT`, from 0
    #[arg(long, value_name = "K", conflicts_with_all = ["also", "value"])]
    pub(super) permits: Option<usize>,
    /// Take this lock too, in the same step. Can be repeated
    #[arg(long, value_name = "NAME")]
    also: Vec<String>,
    /// Be a leader with this value, of up to 4096 bytes, which `rota lock watch` shows
    #[arg(long, value_name = "TEXT")]
    value: Option<String>,
}

impl TargetArgs {
    pub(super) fn target(&self) -> Result<Target, Error> {
        let names = || Names::new([&self.name].into_iter().chain(&self.also));
        Ok(match (&self.value, self.permits) {
            (Some(value), _) => Target::Leadership(names()?, Value::new(value)?),
            (_, Some(permits)) => Target::Permit(self.name.parse()?, permits.try_into()?),
            _ if self.shared => Target::Read(self.name.parse()?),
            _ => Target::All(names()?),
        })
    }
}
