//! `mpidoctor preflight`.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use super::examining::{Setting, Spinner};
use super::{Common, Format, note};
use crate::bundle::{self, Bundle, Privacy};
use crate::diagnosis::{Basis, Diagnosis, Finding, Severity, Verification};
use crate::error::{Error, Result};
use crate::examine::{Examination, first_live_limit};
use crate::facts::launch::{LaunchLine, RankIdentity};
use crate::facts::live::Live;
use crate::facts::{Facts, FilePath};
use crate::live::spec;
use crate::preflight::driver::{Driver, RANK_OPTION};
use crate::preflight::inside::{self, Outcome};
use crate::preflight::rank::{self, Order};
use crate::preflight::target::{self, Target};
use crate::probe::{self, Subject, launcher};
use crate::report::wording;
use crate::rules::{self, Catalogue, ids};
use crate::{interrupt, remedy};

const EXAMPLES: &str = "\
Examples:
  mpidoctor preflight -- srun -n 128 ./lmp -in in.lj || exit    run that line with a probe for the program
  srun mpidoctor preflight ./lmp || exit                        the same from inside any launcher

The program itself is never started. A preflight that tested nothing exits 2.";

/// Each trial is a launch of the whole job.
const MOST_NODES_FOR_TRIALS: usize = 2;

/// Test a launch line on the job's own nodes, with a probe in the program's place
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// After --, a launch line; or, under a launcher, the program
    #[arg(required_unless_present = "order", value_name = "LINE")]
    words: Vec<String>,
    /// Which word of the launch line is the program, where that cannot be told
    #[arg(long, value_name = "WORD")]
    program: Option<String>,
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Format,
    /// Try the fixes with further launches, in a job of at most two nodes
    #[arg(long)]
    trials: bool,
    /// Also write a bundle of what the nodes reported, for a ticket or for `check --on`
    #[arg(long, value_name = "FILE")]
    bundle: Option<String>,
    #[command(flatten)]
    setting: Setting,
    /// Whatever a wrapper script adds after the order is ignored.
    #[arg(long = RANK_OPTION, hide = true, num_args = 1.., allow_hyphen_values = true)]
    order: Vec<String>,
}

pub fn run(args: Args, common: &Common) -> Result<ExitCode> {
    if let Some(order) = args.order.first() {
        rank::under_driver(
            &spec::unpack(order)
                .ok_or_else(|| Error::new("the launcher altered the rank's arguments"))?,
        );
        // Also after a signal: another status would make the launcher kill the ranks that still have to report.
        std::process::exit(0);
    }
    if common.files_only {
        return Err(Error::new(
            "a preflight is a launch; `mpidoctor check --static` reads the files alone",
        ));
    }
    let shell = args.setting.subject(common)?;
    let place = launcher::place(&shell.environment);
    let target = target::read(
        &args.words,
        args.program.as_deref(),
        &shell,
        place.is_some(),
    )?;
    let command = Preflight {
        args: &args,
        common,
        catalogue: common.catalogue()?,
    };
    match (target, place) {
        (Target::Line(line, subjects), _) => {
            if let Some(path) = args.bundle.as_deref() {
                bundle::destination(&FilePath::from(path))?;
            }
            command.drive(&line, &subjects, &shell).map(ExitCode::from)
        }
        // The signal that stopped the worker is not the user's.
        (Target::Program(subject), Some(place)) => {
            std::process::exit(command.inside(&subject, place).into())
        }
        (Target::Program(subject), None) => Err(Error::new(format!(
            "{program} is no launcher that mpidoctor knows, and no launcher started mpidoctor\n\
             for a program, run `mpidoctor preflight -- srun {program}` or `srun mpidoctor preflight {program}`\n\
             for another launcher, name the program with --program; a batch script has the preflight inside it",
            program = subject.program
        ))),
        (Target::InContainer { .. }, Some(place)) if place.rank > 0 => Ok(ExitCode::SUCCESS),
        (Target::InContainer { program, container }, _) => {
            let mut diagnosis = Diagnosis {
                subject: program.clone(),
                incomplete: true,
                ..Diagnosis::default()
            };
            let why = format!(
                "it runs in a container ({container}); put `mpidoctor preflight` before the program, inside the container"
            );
            diagnosis.skip(program, why);
            command.print(&diagnosis).map(ExitCode::from)
        }
    }
}

struct Preflight<'a> {
    args: &'a Args,
    common: &'a Common,
    catalogue: Catalogue,
}

impl Preflight<'_> {
    fn drive(&self, line: &LaunchLine, subjects: &[Subject], shell: &Subject) -> Result<u8> {
        let limit = first_live_limit(Instant::now() + self.common.timeout, self.args.trials);
        let driver = Driver::new(line, subjects, shell, limit.as_secs_f64())?;
        if let Some(command) = driver
            .queuing_command()
            .filter(|_| driver.has_work() && !self.common.quiet)
        {
            note(&format!(
                "this is outside an allocation, so {command} will queue; the deadline starts with the job"
            ));
        }
        let spinner = Spinner::new(self.common);
        spinner.say("waiting for the ranks");
        let mut first = self.examine(driver)?;
        if self.args.trials {
            self.try_fixes(subjects, &mut first, &spinner)?;
        }
        drop(spinner);
        self.conclude(first)
    }

    fn examine(&self, driver: Driver) -> Result<Examination> {
        let facts = driver.run()?;
        if interrupt::requested() {
            return Err(Error::Interrupted);
        }
        Ok(self.judge(facts))
    }

    fn judge(&self, mut facts: Facts) -> Examination {
        probe::log::scan_live_output(&mut facts, &self.catalogue);
        let mut diagnosis = rules::diagnose(&facts, &self.catalogue);
        diagnosis.incomplete |= facts.live.run().is_none();
        Examination { facts, diagnosis }
    }

    fn try_fixes(
        &self,
        subjects: &[Subject],
        first: &mut Examination,
        spinner: &Spinner,
    ) -> Result<()> {
        let nodes = first
            .facts
            .job
            .as_ref()
            .map_or(0, |job| job.nodes.len().max(job.planned_hosts.len()));
        let ([subject], ..=MOST_NODES_FOR_TRIALS) = (subjects, nodes) else {
            first.diagnosis.skip(
                "the fixes",
                "--trials is for one program on at most two nodes",
            );
            return Ok(());
        };
        let spent = Duration::from_secs_f64(first.facts.live.run().map_or(0.0, |run| run.seconds));
        let deadline = Instant::now()
            + self
                .common
                .timeout
                .saturating_sub(spent)
                .max(self.common.timeout / 2);
        // This host's files say nothing of the nodes', so every trial is a launch.
        let mut again = |subject: &Subject, limit: Option<Duration>| {
            let line = subject
                .line
                .as_ref()
                .ok_or_else(|| Error::new("the fix leaves no launch line"))?;
            let seconds = limit
                .unwrap_or_else(|| first_live_limit(deadline, true))
                .as_secs_f64();
            self.examine(Driver::new(
                line,
                std::slice::from_ref(subject),
                subject,
                seconds,
            )?)
        };
        let trials = remedy::Trials {
            examine: &mut again,
            deadline,
            progress: &|step| spinner.say(step),
        };
        let cure = remedy::try_fixes(subject, first, &self.catalogue, trials)?;
        if !cure.remaining.incomplete && !cure.remaining.fails_at(Severity::Error) {
            let fixes = first
                .diagnosis
                .findings
                .iter_mut()
                .flat_map(|finding| &mut finding.fixes);
            for fix in fixes.filter(|fix| cure.steps.iter().any(|step| step.fix == **fix)) {
                fix.verification = Verification::Live;
            }
        }
        Ok(())
    }

    fn inside(&self, subject: &Subject, place: RankIdentity) -> u8 {
        // Open MPI gives its ranks a terminal, even where the output goes to a job's log.
        if !std::env::args_os().any(|word| word.as_encoded_bytes().starts_with(b"--color")) {
            colored::control::set_override(false);
        }
        rank::adopt(&subject.environment);
        let order = Order {
            program: subject.program.clone(),
            arguments: subject.arguments.clone(),
            request: subject.request.clone(),
            seconds: self.common.timeout.as_secs_f64(),
            driver: None,
        };
        let tell = |outcome| {
            let status = match outcome {
                Outcome::Report(facts) => self.report_from_inside(facts),
                Outcome::Trouble(facts) => self.tell_trouble(facts),
            };
            status.unwrap_or_else(|error| {
                note(&error.to_string());
                2
            })
        };
        inside::run(&order, place, &|facts| self.predict(facts), tell)
    }

    /// A failed MPI_Init can kill the whole step at once, so what foretells it goes out first.
    fn predict(&self, facts: &Facts) {
        let facts = Facts {
            job: Some(Default::default()),
            live: Live::NotApplicable,
            ..facts.clone()
        };
        let diagnosis = rules::diagnose(&facts, &self.catalogue);
        diagnosis
            .findings
            .iter()
            .filter(|finding| is_root_error(finding))
            .for_each(|finding| brief(&facts.host.name, finding));
    }

    fn report_from_inside(&self, facts: Facts) -> Result<u8> {
        check_program(&facts)?;
        let mut examination = self.judge(facts);
        if self.args.trials {
            examination.diagnosis.skip(
                "the fixes",
                "MPI starts only once inside a launcher; --trials needs `preflight -- LAUNCH LINE`",
            );
        }
        self.conclude(examination)
    }

    /// What a node that does not hold rank 0 has to add. What the files showed, it has said already.
    fn tell_trouble(&self, facts: Facts) -> Result<u8> {
        check_program(&facts)?;
        let Examination { facts, diagnosis } = self.judge(facts);
        let is_news = |finding: &&Finding| {
            is_root_error(finding)
                && finding.basis != Basis::Files
                && finding.id != ids::SINGLETON_RANKS
        };
        diagnosis
            .findings
            .iter()
            .filter(is_news)
            .for_each(|finding| brief(&facts.host.name, finding));
        Ok(self.status(&diagnosis))
    }

    fn conclude(
        &self,
        Examination {
            facts,
            mut diagnosis,
        }: Examination,
    ) -> Result<u8> {
        rules::job::list_nodes_to_exclude(&mut diagnosis);
        let status = self.print(&diagnosis)?;
        if let Some(path) = &self.args.bundle {
            bundle::write(
                FilePath::from(path.as_str()),
                Bundle::new(&facts, &diagnosis),
                &Privacy::default(),
            )?;
            note(&format!("wrote {path}"));
        }
        Ok(status)
    }

    fn print(&self, diagnosis: &Diagnosis) -> Result<u8> {
        self.common.report(diagnosis, self.args.format)?;
        Ok(self.status(diagnosis))
    }

    fn status(&self, diagnosis: &Diagnosis) -> u8 {
        match diagnosis.fails_at(self.common.style().fail_on) {
            true => 1,
            false if diagnosis.incomplete => 2,
            false => 0,
        }
    }
}

/// Inside a launcher, a program that no node could read is bad input.
fn check_program(facts: &Facts) -> Result<()> {
    let mut nodes = facts
        .job
        .iter()
        .flat_map(|job| &job.nodes)
        .filter(|_| facts.program.is_none());
    let problem = nodes.find_map(|node| Some(format!("{}: {}", node.host, node.problem.as_ref()?)));
    problem.map_or(Ok(()), |problem| Err(Error::new(problem)))
}

fn is_root_error(finding: &Finding) -> bool {
    finding.severity == Severity::Error && finding.caused_by.is_none()
}

/// One line for each node, as there may be thousands.
fn brief(host: &str, finding: &Finding) {
    let evidence = finding
        .evidence
        .first()
        .map(|line| format!(" ({line})"))
        .unwrap_or_default();
    let fix = finding.fixes.first().map(|fix| {
        let lines = wording::fix_lines(fix).join("; ");
        if lines.is_empty() {
            format!(". Fix: {}", fix.text)
        } else {
            format!(". Fix: {lines}")
        }
    });
    note(&format!(
        "{host}: error[{}]: {}{evidence}{}",
        finding.id,
        finding.title,
        fix.unwrap_or_default()
    ));
}
