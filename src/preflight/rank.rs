//! One rank of a preflight: it surveys its node if it is the first there, and supervises its worker.

use std::hash::{Hash, Hasher};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::neighbours::Role;
use crate::error::Result;
use crate::facts::environment::EnvChange;
use crate::facts::job::{Record, Survey, fingerprint};
use crate::facts::live::{End, Failure, Rank};
use crate::facts::{Environment, Facts, Request};
use crate::live::event::Event;
use crate::live::spec::{self, Spec};
use crate::live::{self, gpu};
use crate::probe::loader::Files;
use crate::probe::{self, Subject, child, job, launcher, system};
use crate::{interrupt, text};

/// Ranks that differ in one of these may load other files.
const SEARCH_VARIABLES: [&str; 4] = ["PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH"];
/// Longer values are shell functions and module tables, which no rule reads.
const LONGEST_VARIABLE: usize = 16 << 10;

/// What a rank is to test. A driver puts it in the rank's arguments.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    pub program: String,
    pub arguments: Vec<String>,
    pub request: Request,
    pub seconds: f64,
    /// None inside a launcher.
    pub driver: Option<Briefing>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Briefing {
    /// Tells this launch from every other.
    pub launch: String,
    /// A node with this fingerprint need not send its facts.
    pub fingerprint: u64,
    /// The same for every program of the line, since all ranks take part.
    pub gpu: Option<gpu::Plan>,
}

/// What the rank that read the files shares with its neighbours.
#[derive(Serialize, Deserialize)]
pub(super) struct Prepared {
    /// Or why no worker can run.
    spec: std::result::Result<Spec, String>,
    /// What a wrapper of the program would set.
    variables: Vec<EnvChange>,
    has_openmp: bool,
    pauses_after_tcp: bool,
}

/// The facts of a program, with every library identified.
pub(super) fn examine(subject: &Subject) -> Result<(Facts, Files)> {
    let (mut facts, files) = probe::gather(subject)?;
    job::identify_libraries(&mut facts, &files);
    Ok((facts, files))
}

/// The first event of a rank. It goes out before any file is read, as a dead file server can hang that.
pub(super) fn announcement() -> Event {
    let place = launcher::place(&system::environment());
    Event::Started {
        host: system::host_name(),
        launch_rank: place.map(|place| place.rank as usize),
        launch_size: place.and_then(|place| place.size).map(|size| size as usize),
        has_stand_ins: false,
    }
}

/// Reads the files or waits for the neighbour that does. That one gets the survey too, and `on_facts` is called there.
pub(super) fn prepare(
    order: &Order,
    role: &mut Role,
    on_facts: &dyn Fn(&Facts),
) -> (Prepared, Option<Survey>) {
    let environment = system::environment();
    let mut key = xxhash_rust::xxh3::Xxh3Default::new();
    let searched = SEARCH_VARIABLES.map(|name| environment.get(name));
    (
        &order.program,
        &order.arguments,
        std::env::current_dir().ok(),
        searched,
    )
        .hash(&mut key);

    let mut own = None;
    let line = role.share(key.finish(), || {
        let (prepared, survey) = read_files(order, &environment, on_facts);
        let line = serde_json::to_string(&prepared).unwrap_or_default();
        own = Some((prepared, Some(survey)));
        line
    });
    let shared = || Some((serde_json::from_str(&line).ok()?, None));
    own.or_else(shared).unwrap_or_else(|| {
        let (prepared, survey) = read_files(order, &environment, on_facts);
        (prepared, Some(survey))
    })
}

fn read_files(
    order: &Order,
    environment: &Environment,
    on_facts: &dyn Fn(&Facts),
) -> (Prepared, Survey) {
    let subject = Subject {
        program: order.program.clone(),
        arguments: order.arguments.clone(),
        environment: job::without_launcher_variables(environment),
        directory: std::env::current_dir().unwrap_or_default().into(),
        request: order.request.clone(),
        line: None,
    };
    let (mut facts, files) = match examine(&subject) {
        Ok(examined) => examined,
        Err(error) => {
            let host = probe::host::look(environment, &subject.directory);
            let mut survey = job::survey(&order.program, environment, &host);
            survey.node.problem = Some(error.to_string());
            let spec = Err(error.to_string());
            return (
                Prepared {
                    spec,
                    variables: Vec::new(),
                    has_openmp: false,
                    pauses_after_tcp: false,
                },
                survey,
            );
        }
    };
    let spec = Spec::new(&facts, &files, order.seconds)
        .or_else(|why| with_mpi_alone(&subject, &facts, order).ok_or(why));
    let gpu = match &order.driver {
        Some(briefing) => briefing.gpu.clone(),
        None => gpu::plan(&facts),
    };
    let prepared = Prepared {
        // Nodes may differ, so nothing that all ranks must do together depends on one node's settings.
        spec: spec.map(|spec| Spec {
            exchange: false,
            finalize_pause_ms: 0,
            gpu,
            ..spec
        }),
        variables: facts.target.environment.clone(),
        has_openmp: !facts.stack.openmp.is_empty(),
        pauses_after_tcp: facts.mpi().is_some_and(|mpi| {
            mpi.device
                .as_deref()
                .is_some_and(|device| device.contains("ucx"))
        }),
    };

    let enclosing = launcher::place(environment).filter(|_| order.driver.is_none());
    if let Some((line, launcher)) =
        enclosing.and_then(|place| job::enclosing_launch(&order.program, environment, place))
    {
        (facts.launch.line, facts.launch.launcher) = (Some(line), Some(launcher));
    }
    on_facts(&facts);
    let mut survey = job::survey(&order.program, environment, &facts.host);
    survey.node.fingerprint = fingerprint(&facts);
    if order
        .driver
        .as_ref()
        .is_none_or(|briefing| briefing.fingerprint != survey.node.fingerprint)
    {
        facts.environment.retain(|name, value| {
            value.len() <= LONGEST_VARIABLE && !name.starts_with("BASH_FUNC_")
        });
        survey.facts = Some(spec::pack(&facts));
    }
    (prepared, survey)
}

/// Where another library is missing, the node can still join the job, which would otherwise wait for it in MPI_Init.
fn with_mpi_alone(subject: &Subject, facts: &Facts, order: &Order) -> Option<Spec> {
    facts
        .libraries
        .all
        .iter()
        .find(|library| !library.is_loaded() && !library.is_plugin_stage())?;
    let library = facts.libraries[facts.mpi()?.library].path.as_ref()?;
    let (facts, files) = probe::gather(&Subject {
        program: library.to_string(),
        ..subject.clone()
    })
    .ok()?;
    Spec::new(&facts, &files, order.seconds).ok()
}

/// Runs the worker until `ends_at` at most. The last event is [`Event::Ended`].
pub(super) fn run(
    order: &Order,
    (prepared, survey): (Prepared, Option<Survey>),
    ends_at: SystemTime,
    report: &mut dyn FnMut(Event),
) {
    let mut environment = system::environment();
    prepared
        .variables
        .iter()
        .for_each(|change| environment.apply(change));
    adopt(&environment);
    let seat = job::seat(&environment, prepared.has_openmp);
    let (cpus, speaks_for_node) = (seat.cpus.clone(), survey.is_some());
    let mut own = Rank::default();
    announcement().apply(&mut own);
    own.job.push(Record::Seat(seat));
    own.job
        .extend(survey.map(|survey| Record::Survey(Box::new(survey))));
    let plan = live::job::Plan {
        ends_at,
        cpus,
        own,
        merges: order.driver.is_none(),
        pauses_after_tcp: prepared.pauses_after_tcp,
    };

    let spec = match prepared.spec {
        Ok(spec) => spec,
        Err(why) => {
            live::job::survey(&plan, report);
            report(Event::Failed(Failure::Worker(why)));
            return report(Event::Ended(End::Exit(0)));
        }
    };
    let seconds = ends_at
        .duration_since(SystemTime::now())
        .unwrap_or_default()
        .as_secs_f64();
    let has_stand_ins = !spec.image.stand_ins.is_empty();
    live::rank::supervise(
        &Spec {
            seconds,
            job: Some(plan),
            ..spec
        },
        &mut |event| match event {
            // Each record costs the launcher 512 bytes, for every rank.
            Event::Started { .. } if !has_stand_ins => {}
            Event::LibraryVersion(_) if !speaks_for_node => {}
            Event::Ended(End::Deadline | End::Cancelled) => {
                let workers = child::children();
                let waiting: Vec<_> = workers
                    .iter()
                    .flat_map(|worker| {
                        job::sockets::unanswered(&worker.as_raw_nonzero().to_string())
                    })
                    .collect();
                if !waiting.is_empty() {
                    report(Event::Job(Record::Unanswered(waiting)));
                }
                report(event);
            }
            _ => report(event),
        },
    );
}

/// Sets this process's variables, which its worker inherits.
pub fn adopt(environment: &Environment) {
    let own = system::environment();
    let is_valid = |name: &str| !name.is_empty() && !name.contains(['=', '\0']);
    for (name, _) in own
        .iter()
        .filter(|&(name, _)| is_valid(name) && environment.get(name).is_none())
    {
        // SAFETY: this process's other threads run only Rust's standard library, which locks the environment.
        unsafe { std::env::remove_var(text::to_os(name)) };
    }
    for (name, value) in environment
        .iter()
        .filter(|&(name, value)| own.get(name) != Some(value))
    {
        if is_valid(name) && !value.contains('\0') {
            // SAFETY: as above.
            unsafe { std::env::set_var(text::to_os(name), text::to_os(value)) };
        }
    }
}

/// A rank under a driver. It never fails: that would make some launchers kill the ranks that still have to report.
pub fn under_driver(order: &Order) {
    let ends_at = SystemTime::now() + Duration::from_secs_f64(order.seconds);
    let mut report = live::rank::record_writer();
    report(announcement());
    let launch = order
        .driver
        .as_ref()
        .map_or("", |briefing| &briefing.launch);
    let mut role = super::neighbours::meet(launch);
    let prepared = prepare(order, &mut role, &|_| {});
    std::mem::forget(interrupt::defer());
    run(order, prepared, ends_at, &mut report);
}
