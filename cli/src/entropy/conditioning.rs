//! `rota entropy conditioning`.

use entropy::Conditioning;
use serde_json::json;

use crate::failure::Failure;
use crate::output::{print_json, print_line};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The bits that the function takes at a time
    #[arg(long, value_name = "N")]
    input_bits: u32,
    /// The bits of min-entropy in those, together
    #[arg(long, value_name = "H", allow_negative_numbers = true)]
    input_entropy: f64,
    /// The bits that it gives for them
    #[arg(long, value_name = "N")]
    output_bits: u32,
    /// The bits of its state at the narrowest [default: the output's]
    #[arg(long, value_name = "N")]
    width: Option<u32>,
    /// The function is none of the standard's vetted ones, and `assess` finds H in each bit of its output
    #[arg(long, value_name = "H", allow_negative_numbers = true)]
    unvetted: Option<f64>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<(), Failure> {
    let Args { input_bits, input_entropy, output_bits, width, unvetted, json } = *args;
    let function =
        Conditioning::new(input_bits, output_bits, width.unwrap_or(output_bits), input_entropy);
    let function = function.map_err(Failure::input)?;
    let entropy = unvetted.map_or(Ok(function.vetted()), |assessed| function.unvetted(assessed));
    let entropy = entropy.map_err(Failure::input)?;
    let (is_vetted, is_full) =
        (unvetted.is_none(), unvetted.is_none() && function.has_full_entropy());
    if json {
        return print_json(
            &json!({ "assessed": entropy, "vetted": is_vetted, "full_entropy": is_full }),
        );
    }
    let kind = if is_vetted { "a vetted function" } else { "a function that is not vetted" };
    let verdict = if is_full { "That is" } else { "That is not" };
    print_line(format_args!(
        "From {kind}, {output_bits} bits have {entropy:.6} bits of min-entropy. {verdict} full entropy."
    ))
}
