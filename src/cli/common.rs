//! The flags of every command, and the one place where a report is printed and the exit status decided.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::ValueEnum;

use crate::diagnosis::{CheckId, Diagnosis, Severity};
use crate::error::{Error, Result, describe};
use crate::probe::{site, system};
use crate::report::{self, Detail, Style};
use crate::rules::Catalogue;
use crate::text;

#[derive(clap::Args)]
#[command(next_help_heading = "Common options", next_display_order = 900)]
pub struct Common {
    /// Read files only, and run nothing
    #[arg(long = "static", global = true)]
    pub files_only: bool,
    /// Leave out a check; may be repeated, or a list
    #[arg(long, global = true, value_name = "ID", value_delimiter = ',')]
    ignore: Vec<String>,
    /// The least severity that makes the exit status 1
    #[arg(long, global = true, value_name = "SEVERITY", default_value = "error")]
    fail_on: Threshold,
    /// The time allowed for live tests and trials
    #[arg(long, global = true, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub timeout: Duration,
    /// When to use colour; NO_COLOR is honoured
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: clap::ColorChoice,
    /// Show the stack, the settings and other details
    #[arg(short, long, global = true, action = clap::ArgAction::Count, overrides_with = "quiet")]
    pub verbose: u8,
    /// Show only errors and warnings, and no progress
    #[arg(short, long, global = true)]
    pub quiet: bool,
    #[arg(skip = Instant::now())]
    started: Instant,
}

#[derive(Clone, Copy, ValueEnum)]
enum Threshold {
    Error,
    Warning,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
    Html,
}

pub fn seconds(text: &str) -> std::result::Result<Duration, String> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let number = text
        .parse()
        .ok()
        .filter(|&number: &f64| number > 0.0 && number <= YEAR);
    number
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "give a positive number of seconds".into())
}

impl Common {
    pub(super) fn set_colors(&self) {
        let environment = system::environment();
        let is_wanted =
            environment.non_empty("NO_COLOR").is_none() && environment.get("TERM") != Some("dumb");
        colored::control::set_override(match self.color {
            clap::ColorChoice::Always => true,
            clap::ColorChoice::Never => false,
            clap::ColorChoice::Auto => is_wanted && io::stdout().is_terminal(),
        });
    }

    pub(super) fn color_only_if_asked(&self) {
        colored::control::set_override(self.color == clap::ColorChoice::Always);
    }

    /// When `--timeout` runs out.
    pub fn deadline(&self) -> Instant {
        self.started + self.timeout
    }

    pub fn shows_progress(&self) -> bool {
        !self.quiet && io::stderr().is_terminal()
    }

    /// The built-in checks with the site's, less those ignored.
    pub fn catalogue(&self) -> Result<Catalogue> {
        let mut catalogue = site::catalogue(&system::environment())?;
        for id in &self.ignore {
            catalogue.silenced.insert(known_id(id, &catalogue)?);
        }
        Ok(catalogue)
    }

    pub fn style(&self) -> Style {
        let environment = system::environment();
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
            .iter()
            .find_map(|name| environment.non_empty(name));
        let columns = rustix::termios::tcgetwinsize(io::stdout())
            .ok()
            .map(|size| usize::from(size.ws_col));
        Style {
            width: columns
                .filter(|&columns| columns >= 40)
                .map_or(80, |columns| columns.min(120)),
            unicode: locale.is_none_or(|locale| locale.to_lowercase().contains("utf")),
            detail: match (self.quiet, self.verbose) {
                (true, _) => Detail::Quiet,
                (false, 0) => Detail::Normal,
                (false, _) => Detail::Verbose,
            },
            fail_on: match self.fail_on {
                Threshold::Error => Severity::Error,
                Threshold::Warning => Severity::Warning,
            },
        }
    }

    /// Prints a diagnosis and gives the exit status that goes with it.
    pub fn report(&self, diagnosis: &Diagnosis, format: Format) -> Result<ExitCode> {
        let style = self.style();
        print(match format {
            Format::Text => report::text::render(diagnosis, style),
            Format::Json => report::json::render(diagnosis, style.fail_on),
            Format::Markdown => report::markdown::render(diagnosis),
            Format::Html => report::html::render(diagnosis),
        })?;
        Ok(self.status(diagnosis))
    }

    pub fn status(&self, diagnosis: &Diagnosis) -> ExitCode {
        ExitCode::from(u8::from(diagnosis.fails_at(self.style().fail_on)))
    }
}

pub fn known_id(id: &str, catalogue: &Catalogue) -> Result<CheckId> {
    if catalogue.page(&id.into()).is_some() {
        return Ok(id.into());
    }
    let hint = catalogue.nearest(id).map_or_else(
        || "`mpidoctor explain` lists them".into(),
        |near| format!("did you mean {near}?"),
    );
    Err(Error::new(format!("there is no check {id}; {hint}")))
}

/// To standard output. A reader that has gone, such as `head`, is no error.
pub fn print(output: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(output.as_ref())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::new(format!(
            "cannot write the report: {}",
            describe(&error)
        ))),
        _ => Ok(()),
    }
}

/// One line to standard error.
pub fn note(line: &str) {
    let _ = io::stderr().write_all(format!("mpidoctor: {}\n", text::printable(line)).as_bytes());
}
