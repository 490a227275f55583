//! `mpidoctor generate`: man pages and shell completions, made from the definitions of the flags.

use std::fs;
use std::process::ExitCode;

use clap::CommandFactory;

use super::{Cli, Common, print};
use crate::error::{Error, Result};
use crate::text;

/// Write the man pages or shell completions
#[derive(clap::Args)]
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
    }
    Ok(ExitCode::SUCCESS)
}
