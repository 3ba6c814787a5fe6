//! The text of the IID track's result.

use std::string::String;
use std::vec::Vec;
use std::{fmt, format};

use super::{Iid, IidTest, Outcome, ShuffleCounts, Verdict};

impl fmt::Display for Iid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:28}{:>18}  {:9}Against chance", "IID test", "statistic", "Verdict")?;
        for outcome in &self.tests {
            let (test, [statistic, verdict, place]) = (outcome.test, outcome.cells());
            writeln!(f, "{}", format!("{test:28}{statistic:>18}  {verdict:9}{place}").trim_end())?;
        }
        write!(f, "\n{}", self.sentences().join("\n"))
    }
}

impl Iid {
    /// The verdict, and what each failure means.
    pub(in crate::assess) fn sentences(&self) -> Vec<String> {
        if let Some(assessed) = self.assessed {
            let tests =
                match self.tests.iter().filter(|it| it.degrees_of_freedom == Some(0)).count() {
                    0 => "all 22 IID tests".into(),
                    left_out => format!("the {} IID tests that they are enough for", 22 - left_out),
                };
            return std::vec![
                format!("The samples pass {tests}, with seed {}.", self.seed),
                format!("If the source is IID by design, it has {assessed:.6} bits a sample."),
            ];
        }
        let mut sentences =
            std::vec!["The samples fail the IID tests, so there is no IID estimate.".into()];
        let failed = self.tests.iter().filter(|it| it.verdict == Verdict::Failed);
        sentences
            .extend(failed.map(|it| format!("The {} test failed: {}.", it.test, it.meaning())));
        sentences.extend(match self.not_run.len() {
            0 => None,
            1 => Some("The compression test was not run, since the verdict stood.".into()),
            count => Some(format!(
                "The {count} permutation tests were not run, since the verdict stood."
            )),
        });
        sentences.push("About one IID recording in 50 fails by chance.".into());
        sentences
    }
}

impl Outcome {
    /// The statistic, the verdict, and how the statistic compares with chance.
    pub(in crate::assess) fn cells(&self) -> [String; 3] {
        let places = if self.statistic.fract() == 0.0 { 0 } else { 3 };
        let verdict = match self.verdict {
            Verdict::Passed => "passed",
            Verdict::Failed => "FAILED",
            Verdict::NotRun => "not run",
        };
        let place = match (self.shuffles, self.p_value) {
            _ if self.degrees_of_freedom == Some(0) => "too few samples to tell".into(),
            (Some(ShuffleCounts { higher, equal, lower }), _) => {
                format!("shuffles: {lower} lower, {equal} equal, {higher} higher")
            }
            (_, Some(p_value)) if p_value < 1e-4 => "p < 0.0001".into(),
            (_, Some(p_value)) => format!("p = {p_value:.4}"),
            (None, None) => String::new(),
        };
        [format!("{:.places$}", self.statistic), verdict.into(), place]
    }

    fn meaning(&self) -> String {
        if self.test == IidTest::Independence && self.degrees_of_freedom == Some(0) {
            return "one of the two values is too rare to test, so record more".into();
        }
        self.test.meaning(self.shuffles.is_none_or(|it| it.lower > it.higher))
    }
}
