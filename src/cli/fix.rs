//! `mpidoctor fix`.

use std::process::ExitCode;

use super::examining::Examining;
use super::{Common, note, print};
use crate::diagnosis::{Diagnosis, Finding};
use crate::error::{Error, Result};
use crate::facts::environment::EnvChange;
use crate::probe::system;
use crate::remedy::{Cure, Step};
use crate::report::shell::{self, Shell};
use crate::report::wording::fix_label;
use crate::{report, text};

const EXAMPLES: &str = "\
Examples:
  eval \"$(mpidoctor fix ./lmp)\"
  eval \"$(mpidoctor fix -- srun -n 8 ./lmp)\"
  eval \"`mpidoctor fix --shell csh ./lmp`\"

It prints nothing on a healthy stack and changes no file. The exit status is 1 if errors remain.";

/// Print the fixes that were tried and worked, as shell lines
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A program or a batch script; or, after --, a launch line
    #[arg(required = true, value_name = "TARGET")]
    words: Vec<String>,
    /// The shell that will read the lines
    #[arg(long, default_value = "sh")]
    shell: Shell,
    /// Shell lines, or the report with its fixes
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    examining: Examining,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: Args, common: &Common) -> Result<ExitCode> {
    if args.examining.no_trials {
        return Err(Error::new(
            "fix prints only what was tried, so it cannot take --no-trials",
        ));
    }
    let examined = args.examining.examine(&args.words, common)?;
    let mut groups = Vec::new();
    for cure in &examined.cures {
        let new: Vec<_> = cure
            .steps
            .iter()
            .map(|step| group(step, cure))
            .filter(|group| !groups.contains(group))
            .collect();
        groups.extend(new);
    }
    let remaining = Diagnosis {
        findings: examined.remaining,
        ..Diagnosis::default()
    };
    let style = common.style();
    match args.format {
        Format::Text => print(text::to_bytes(&shell::script(
            &groups,
            &system::environment(),
            args.shell,
        )))?,
        Format::Json => print(report::json::render(&examined.diagnosis, style.fail_on))?,
    }
    let is_left =
        |finding: &&Finding| finding.severity >= style.fail_on && finding.caused_by.is_none();
    for finding in remaining.findings.iter().filter(is_left) {
        note(&format!(
            "no verified fix for {}[{}]: {}; see `mpidoctor check`",
            finding.severity, finding.id, finding.title
        ));
    }
    Ok(common.status(&remaining))
}

/// A step's comments and its changes.
fn group(Step { finding, fix }: &Step, cure: &Cure) -> (Vec<String>, Vec<EnvChange>) {
    let mut comments = vec![
        format!("{}: {}", finding.id, finding.title),
        format!("{}: {}", fix_label(fix), fix.text),
    ];
    comments.extend(fix.cost.iter().map(|cost| format!("price: {cost}")));
    if !fix.launch_args.is_empty() {
        let corrected = crate::remedy::apply(
            &cure.subject,
            &[],
            if fix.env.is_empty() {
                &[]
            } else {
                &fix.launch_args
            },
        )
        .line;
        comments.push(match corrected {
            Some(line) => format!("the corrected line: {}", text::shell_line(&line.words)),
            None => format!("on the launch line: {}", text::shell_line(&fix.launch_args)),
        });
    }
    (comments, fix.env.clone())
}
