//! `mpidoctor explain`.

use std::process::ExitCode;

use super::common::known_id;
use super::{Common, print};
use crate::error::Result;
use crate::report::{json, pages};

const EXAMPLES: &str = "\
Examples:
  mpidoctor explain
  mpidoctor explain libgomp-with-openacc";

/// Show the page of one check, or list them all
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The id in a finding's brackets
    id: Option<String>,
    /// The form of the page
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

pub fn run(args: Args, common: &Common) -> Result<ExitCode> {
    let catalogue = common.catalogue()?;
    let id = args.id.map(|id| known_id(&id, &catalogue)).transpose()?;
    let mut chosen: Vec<_> = id.as_ref().map_or_else(
        || catalogue.pages().collect(),
        |id| catalogue.page(id).into_iter().collect(),
    );
    chosen.sort_by_key(|page| (&page.family, &page.id));
    let width = common.style().width;
    print(match (args.format, id.and(chosen.first())) {
        (Format::Text, Some(page)) => pages::text(page, width),
        (Format::Text, None) => pages::list(&chosen, width),
        (Format::Json, Some(page)) => json::document(&pages::json(page)),
        (Format::Json, None) => json::document(
            &serde_json::json!({ "schema": 1, "checks": chosen.iter().map(|page| pages::json(page)).collect::<Vec<_>>() }),
        ),
        (Format::Markdown, _) => pages::markdown(&chosen),
    })?;
    Ok(ExitCode::SUCCESS)
}
