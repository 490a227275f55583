//! The scheduler's lines at the top of a script, and the variables that they give the job.

use super::Reader;
use super::state::unknown;
use crate::facts::launch::{OptionRole, ScriptFault, assignment};
use crate::probe::launcher::srun;

/// The variables that sbatch sets for an option.
const VARIABLES: [(&str, &str); 13] = [
    ("n ntasks", "SLURM_NTASKS SLURM_NPROCS"),
    ("N nodes", "SLURM_JOB_NUM_NODES SLURM_NNODES"),
    ("ntasks-per-node tasks-per-node", "SLURM_NTASKS_PER_NODE"),
    ("c cpus-per-task", "SLURM_CPUS_PER_TASK"),
    ("G gpus", "SLURM_GPUS"),
    ("gpus-per-node", "SLURM_GPUS_PER_NODE"),
    ("gpus-per-task", "SLURM_GPUS_PER_TASK"),
    ("ntasks-per-gpu", "SLURM_NTASKS_PER_GPU"),
    ("gpu-bind", "SLURM_GPU_BIND"),
    ("export", "SLURM_EXPORT_ENV"),
    ("J job-name", "SLURM_JOB_NAME"),
    ("p partition", "SLURM_JOB_PARTITION"),
    ("A account", "SLURM_JOB_ACCOUNT"),
];

/// Whether text has a scheduler's directive.
pub fn has_directives(text: &str) -> bool {
    text.lines().any(|line| {
        [
            "#SBATCH", "#PBS ", "#BSUB ", "#$ -", "#FLUX:", "#flux:", "# flux:",
        ]
        .iter()
        .any(|mark| line.starts_with(mark))
    })
}

impl Reader<'_> {
    pub(super) fn read_directives(&mut self, text: &str) {
        let mut is_header = true;
        for (index, line) in text.lines().enumerate() {
            self.line = index + 1;
            // A later one inside a here-document belongs to a script that this one writes.
            if line.contains("<<") && !line.starts_with('#') {
                break;
            }
            match line
                .strip_prefix("#SBATCH")
                .filter(|rest| rest.starts_with([' ', '\t']))
            {
                Some(_) if !is_header => self.notes.faults.push(ScriptFault::LateDirective {
                    place: self.place(),
                    text: line.into(),
                }),
                Some(rest) => match shlex::split(rest) {
                    Some(words) => self
                        .directives
                        .extend(srun::OPTIONS.read(&words, &|_| false).options),
                    None => self.note("a quote is not closed"),
                },
                None => is_header &= line.trim().is_empty() || line.trim_start().starts_with('#'),
            }
        }
        let submitted_in = self.state.get("PWD").unwrap_or_default();
        self.state.set("SLURM_SUBMIT_DIR", submitted_in.clone());
        if self.directives.is_empty() && text.lines().any(|line| line.starts_with("#PBS")) {
            self.state.set("PBS_O_WORKDIR", submitted_in);
            self.state.directory = self.state.get("HOME").map(Into::into);
        }
        self.apply_directives();
    }

    fn apply_directives(&mut self) {
        // Those of an allocation that mpidoctor itself runs in say nothing about this job.
        self.state.forget(|name| {
            VARIABLES
                .iter()
                .any(|(_, names)| names.split(' ').any(|listed| listed == name))
        });
        for option in &self.directives {
            let Some(value) = option.values.first() else {
                continue;
            };
            let names = VARIABLES
                .iter()
                .filter(|(options, _)| options.split(' ').any(|name| name == option.name));
            for name in names.flat_map(|(_, names)| names.split(' ')) {
                let is_range = option.role == OptionRole::Nodes && value.parse::<u32>().is_err();
                self.state.set_exported(
                    name,
                    if is_range {
                        unknown(value)
                    } else {
                        value.clone()
                    },
                );
            }
            match option.role {
                OptionRole::WorkingDirectory => {
                    self.state.directory =
                        Some(self.state.surroundings().path_of(value)).filter(|path| path.is_dir())
                }
                OptionRole::Export => value
                    .split(',')
                    .filter_map(assignment)
                    .for_each(|set| self.state.set_exported(&set.name, set.value)),
                _ => {}
            }
        }
        let number = |name| self.state.get(name)?.parse::<u32>().ok();
        let tasks = number("SLURM_NTASKS_PER_NODE")
            .zip(number("SLURM_NNODES"))
            .and_then(|(each, nodes)| each.checked_mul(nodes));
        if let (None, Some(tasks)) = (number("SLURM_NTASKS"), tasks) {
            ["SLURM_NTASKS", "SLURM_NPROCS"]
                .iter()
                .for_each(|name| self.state.set_exported(name, tasks.to_string()));
        }
        if !self.directives.is_empty()
            && self
                .state
                .get("SLURM_CPUS_PER_TASK")
                .is_some_and(|value| value.parse::<u32>().is_err())
        {
            self.state.unset("SLURM_CPUS_PER_TASK");
        }
    }
}
