//! Open MPI's mpirun: the options of 3.1 and 4.1 (ORTE) and of 5.0 (PRRTE) together.

use super::options::{OptionTable, Spelling, assigned_variable};
use crate::facts::environment::EnvChange;
use crate::facts::launch::LaunchOption;
use crate::facts::launch::OptionRole::*;

pub const OPTIONS: OptionTable = OptionTable {
    spelling: Spelling::Words,
    variables,
    options: &[
        (Ranks, "n= np= c="),
        (RanksPerNode, "N= npernode="),
        (CpusPerRank, "cpus-per-proc= cpus-per-rank="),
        (Hosts, "H= host="),
        (HostFile, "hostfile= machinefile= default-hostfile= rf= rankfile="),
        (CpuBind, "bind-to= bindto= bind-to-core bind-to-socket"),
        (Mapping, "map-by= mapby="),
        (Oversubscribe, "oversubscribe"),
        (Variable, "mca== gmca== omca== gomca== prtemca== pmixmca== gpmixmca== x= set-env= unset-env="),
        (WorkingDirectory, "wd= wdir="),
        (ProgramFile, "app="),
        (
            Redirection,
            "output= output-filename= output-directory= merge-stderr-to-stdout stdin= xml xml-file= xterm= report-pid=
             report-uri= debug debugger= tv",
        ),
        (
            Other,
            "am= amca= app-prefix= append-env== arch= cf= cartofile= cpu-list= cpu-set= display= file= forward-signals=
             gpu-support= hnp= initial-errhandler= launch-agent= max-restarts= max-vm-size= memory-alloc-kinds= npersocket=
             ompi-server= path= personality= ppr= prefix= preload-files= prepend-env== pset= rank-by= rankby= report-events=
             rtos= runtime-options= spawn-timeout= stream-buffering= timeout= tmpdir= tune= with-ft=
             allow-run-as-root bycore bynode byslot continuous d debug-daemons debug-daemons-file debug-devel
             disable-recovery display-allocation display-comm display-comm-finalize display-devel-allocation
             display-devel-map display-diffable-map display-map do-not-launch do-not-resolve enable-instant-on-support
             enable-recovery fwd-environment fwd-mpirun-port get-stack-traces gpu h help hetero-nodes index-argv-by-rank
             leave-session-attached no-aggregate-help no-app-prefix nolocal nooversubscribe noprefix novm output-proctable
             pernode s preload-binary q quiet report-bindings report-child-jobs-separately report-state-on-timeout
             set-cwd-to-session-dir show-progress stop-in-app stop-in-init stop-on-exec tag-output timestamp-output
             use-hwthread-cpus use-regexp v verbose V version",
        ),
    ],
};

fn variables(option: &LaunchOption) -> Vec<EnvChange> {
    let parameter = |prefix: &str, name: &str, value: &String| {
        vec![EnvChange::set(format!("{prefix}_MCA_{name}"), value)]
    };
    match (option.name.as_str(), &option.values[..]) {
        ("mca" | "gmca" | "omca" | "gomca", [name, value]) => parameter("OMPI", name, value),
        ("prtemca", [name, value]) => parameter("PRTE", name, value),
        ("pmixmca" | "gpmixmca", [name, value]) => parameter("PMIX", name, value),
        ("unset-env", [name]) => vec![EnvChange::unset(name)],
        _ => assigned_variable(option),
    }
}
