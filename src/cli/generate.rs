//! `mpidoctor generate`: man pages, shell completions and the JSON schema, made from the code's own definitions.

use std::fs;
use std::process::ExitCode;

use clap::CommandFactory;

use super::{Cli, Common, print};
use crate::error::{Error, Result};
use crate::{report, text};

const EXAMPLES: &str = "\
Examples:
  mpidoctor generate man ~/.local/share/man/man1
  mpidoctor generate completions bash > ~/.local/share/bash-completion/completions/mpidoctor
  mpidoctor generate schema > report.schema.json";

/// Write the man pages, shell completions or the schema of the JSON report
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Write a man page for mpidoctor and for each of its commands into a folder
    Man { folder: String },
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the schema of the JSON report
    Schema,
}

pub fn run(args: Args, _common: &Common) -> Result<ExitCode> {
    match args.what {
        What::Man { folder } => {
            let folder = text::to_os(&folder);
            fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .map_err(|error| Error::io(&folder, &error))?;
        }
        What::Completions { shell } => {
            // Into memory first: clap_complete panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mpidoctor", &mut script);
            print(script)?;
        }
        What::Schema => print(report::json::schema())?,
    }
    Ok(ExitCode::SUCCESS)
}
