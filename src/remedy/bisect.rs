//! Finds the part of the environment that makes the live test fail, where no rule knows it.

use super::apply;
use super::lab::{Lab, State};
use crate::diagnosis::{Basis, Severity};
use crate::error::Result;
use crate::facts::Environment;
use crate::facts::environment::EnvChange;
use crate::text::shell_word;

/// Variables that MPIs and the layers under them read.
const PREFIXES: &[&str] = &[
    "OMPI_",
    "OPAL_",
    "ORTE_",
    "PRTE_",
    "PMIX_",
    "UCX_",
    "UCC_",
    "HCOLL_",
    "SHARP_",
    "FI_",
    "OFI_",
    "MPI_",
    "MPICH_",
    "MPIR_",
    "I_MPI_",
    "MV2_",
    "MVP_",
    "HYDRA_",
    "HWLOC_",
    "PSM",
    "HFI_",
    "IBV_",
    "MLX",
    "RDMAV_",
    "MALLOC_",
    "GLIBC_TUNABLES",
    "LD_BIND",
    "LD_AUDIT",
    "TMPDIR",
];
const LISTS: [&str; 2] = ["LD_LIBRARY_PATH", "LD_PRELOAD"];

pub enum Bisection {
    Found {
        culprits: Vec<String>,
        changes: Vec<EnvChange>,
        cured: Box<State>,
    },
    /// It passed with nothing changed.
    Flaky,
    /// It fails without all of this many suspects.
    Cleared(usize),
    /// The trials ran out, or contradicted each other.
    Undecided,
}

#[derive(Clone, PartialEq)]
enum Suspect {
    Variable(String),
    Entry { list: &'static str, entry: String },
}

/// How the live test fared without some suspects.
enum Trial {
    Passed(Box<State>),
    Failed,
    NotRun,
}

pub fn run(lab: &mut Lab, state: &State) -> Result<Bisection> {
    let mut bench = Bench { lab, state };
    match bench.test_without(&[])? {
        Trial::NotRun => return Ok(Bisection::Undecided),
        Trial::Passed(_) => return Ok(Bisection::Flaky),
        Trial::Failed => {}
    }
    let suspects = bench.dispensable(suspects(&state.subject.environment))?;
    if suspects.is_empty() {
        return Ok(Bisection::Cleared(0));
    }
    match bench.test_without(&suspects)? {
        Trial::NotRun => return Ok(Bisection::Undecided),
        Trial::Failed => return Ok(Bisection::Cleared(suspects.len())),
        Trial::Passed(_) => {}
    }

    // Besides the culprits so far, leaving out the suspects from `passing` on is enough, and from `failing` on is not.
    let (mut culprits, mut start) = (Vec::new(), 0);
    let cured = loop {
        let (mut passing, mut failing) = (start, suspects.len());
        while failing - passing > 1 {
            let middle = passing.midpoint(failing);
            match bench.test_without(&[&culprits, &suspects[middle..]].concat())? {
                Trial::NotRun => return Ok(Bisection::Undecided),
                Trial::Passed(_) => passing = middle,
                Trial::Failed => failing = middle,
            }
        }
        culprits.push(suspects[passing].clone());
        start = passing + 1;
        match bench.test_without(&culprits)? {
            Trial::Passed(cured) => break cured,
            Trial::Failed if start < suspects.len() => {}
            _ => return Ok(Bisection::Undecided),
        }
    };
    // A failure that comes and goes can mislead every step above, but hardly these two as well.
    match (bench.test_without(&[])?, bench.test_without(&culprits)?) {
        (Trial::Passed(_), _) | (_, Trial::Failed) => return Ok(Bisection::Flaky),
        (Trial::NotRun, _) | (_, Trial::NotRun) => return Ok(Bisection::Undecided),
        (Trial::Failed, Trial::Passed(_)) => {}
    }
    let environment = &state.subject.environment;
    let names = culprits
        .iter()
        .map(|culprit| culprit.describe(environment))
        .collect();
    Ok(Bisection::Found {
        culprits: names,
        changes: removal(environment, &culprits),
        cured,
    })
}

struct Bench<'a, 'b> {
    lab: &'a mut Lab<'b>,
    state: &'a State,
}

impl Bench<'_, '_> {
    fn without(&self, suspects: &[Suspect]) -> crate::probe::Subject {
        apply(
            &self.state.subject,
            &removal(&self.state.subject.environment, suspects),
            &[],
        )
    }

    fn test_without(&mut self, suspects: &[Suspect]) -> Result<Trial> {
        let what = format!("without {}", crate::text::count(suspects.len(), "setting"));
        Ok(match self.lab.live(&self.without(suspects), &what)? {
            Some(state) if state.passes_live() => Trial::Passed(Box::new(state)),
            Some(_) => Trial::Failed,
            None => Trial::NotRun,
        })
    }

    /// Those without which, by the files, the same MPI still loads and no error is added.
    fn dispensable(&mut self, suspects: Vec<Suspect>) -> Result<Vec<Suspect>> {
        let mut chosen = Vec::new();
        let mut groups = vec![&suspects[..]];
        while let Some(group) = groups.pop().filter(|group| !group.is_empty()) {
            let changed = self.lab.model(&self.without(&[&chosen, group].concat()))?;
            if changed.is_some_and(|changed| self.is_as_sound(&changed)) {
                chosen.extend_from_slice(group);
            } else if group.len() > 1 {
                let (first, second) = group.split_at(group.len() / 2);
                groups.extend([second, first]);
            }
        }
        Ok(chosen)
    }

    fn is_as_sound(&self, changed: &State) -> bool {
        let mut errors =
            changed.diagnosis.findings.iter().filter(|finding| {
                finding.severity == Severity::Error && finding.basis == Basis::Files
            });
        changed.facts.mpi().is_some() && errors.all(|error| self.state.find(error).is_some())
    }
}

fn entries<'a>(
    environment: &'a Environment,
    list: &str,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let separators: &[char] = if list == "LD_PRELOAD" {
        &[':', ' ']
    } else {
        &[':']
    };
    environment
        .non_empty(list)
        .into_iter()
        .flat_map(move |value| value.split(separators))
}

fn suspects(environment: &Environment) -> Vec<Suspect> {
    let is_relevant = |name: &&str| {
        PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            && !name.starts_with("OMPI_ALLOW_RUN_AS_ROOT")
    };
    let mut suspects: Vec<_> = environment
        .iter()
        .map(|(name, _)| name)
        .filter(is_relevant)
        .map(|name| Suspect::Variable(name.into()))
        .collect();
    for list in LISTS {
        for suspect in entries(environment, list).map(|entry| Suspect::Entry {
            list,
            entry: entry.into(),
        }) {
            if !suspects.contains(&suspect) {
                suspects.push(suspect);
            }
        }
    }
    suspects
}

fn removal(environment: &Environment, suspects: &[Suspect]) -> Vec<EnvChange> {
    let variables = suspects.iter().filter_map(|suspect| match suspect {
        Suspect::Variable(name) => Some(EnvChange::unset(name)),
        Suspect::Entry { .. } => None,
    });
    let lists = LISTS.into_iter().filter_map(|list| {
        let is_suspect = |entry: &str| {
            suspects.contains(&Suspect::Entry {
                list,
                entry: entry.into(),
            })
        };
        let kept: Vec<_> = entries(environment, list)
            .filter(|entry| !is_suspect(entry))
            .collect();
        let change = if kept.is_empty() {
            EnvChange::unset(list)
        } else {
            EnvChange::set(list, kept.join(":"))
        };
        entries(environment, list).any(is_suspect).then_some(change)
    });
    variables.chain(lists).collect()
}

impl Suspect {
    fn describe(&self, environment: &Environment) -> String {
        match self {
            Self::Variable(name) => format!(
                "{name}={}",
                shell_word(environment.get(name).unwrap_or_default())
            ),
            Self::Entry { list, entry } => format!("{} in {list}", shell_word(entry)),
        }
    }
}
