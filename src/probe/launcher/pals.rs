//! HPE Cray's PALS, which is started as mpiexec or as aprun.

use super::options::{OptionTable, Spelling, assigned_variable};
use crate::facts::launch::OptionRole::*;

pub const OPTIONS: OptionTable = OptionTable {
    spelling: Spelling::Words,
    variables: assigned_variable,
    options: &[
        (Ranks, "n= np="),
        (RanksPerNode, "ppn="),
        (CpusPerRank, "d= depth="),
        (Pmi, "pmi="),
        (Hosts, "host= hosts= hostlist="),
        (HostFile, "f= hostfile="),
        (CpuBind, "cpu-bind="),
        (GpuBind, "gpu-bind="),
        (Variable, "env== genv=="),
        (WorkingDirectory, "wdir="),
        (ProgramFile, "configfile="),
        (Redirection, "procinfo-file= outfile-pattern= errfile-pattern="),
        (
            Other,
            "arch= envlist= exclude-tasks= file= include-tasks= mem-bind= path= rlimits= soft= umask=
             abort-on-failure no-abort-on-failure envall envnone genvall exclusive shared l label no-label line-buffer
             no-line-buffer no-vni single-node-vni sstartup no-sstartup transfer no-transfer verbose",
        ),
    ],
};

pub const APRUN_OPTIONS: OptionTable = OptionTable {
    spelling: Spelling::Words,
    variables: assigned_variable,
    options: &[
        (Ranks, "n= pes="),
        (RanksPerNode, "N= pes-per-node="),
        (CpusPerRank, "d= cpus-per-pe="),
        (Pmi, "pmi="),
        (Hosts, "L= node-list="),
        (HostFile, "l= node-list-file="),
        (CpuBind, "cc= cpu-binding="),
        (Variable, "e= environment-override="),
        (WorkingDirectory, "wdir="),
        (Redirection, "procinfo-file="),
        (Other, "a= E= F= j= m= p= r= S= t= b B q ss T"),
    ],
};
