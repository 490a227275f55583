//! Hydra, the mpiexec of MPICH and MVAPICH, with the options that Intel MPI adds to it.

use super::options::{OptionTable, Spelling, assigned_variable};
use crate::facts::launch::OptionRole::*;

pub const OPTIONS: OptionTable = OptionTable {
    spelling: Spelling::Words,
    variables: assigned_variable,
    options: &[
        (Ranks, "n= np="),
        (RanksPerNode, "ppn= perhost= grr="),
        (Hosts, "host= hosts= hostlist= hosts-group= machines= machinelist="),
        (HostFile, "f= hostfile= machinefile= machine="),
        (CpuBind, "bind-to= binding= cpu-bind="),
        (Mapping, "map-by="),
        (GpusPerRank, "g= gpus-per-proc= gpu-subdevs-per-proc="),
        (Variable, "genv=="),
        (LocalVariable, "env=="),
        (WorkingDirectory, "wdir= gwdir="),
        (ProgramFile, "configfile="),
        (
            Redirection,
            "outfile= errfile= outfile-pattern= errfile-pattern= output-from= s= aps mps gdb gdb-args= gtool= gtoolfile=
             trace trace-imbalance check_mpi",
        ),
        (
            Other,
            "bootstrap= bootstrap-exec= bootstrap-exec-args= demux= envexcl= envlist= genvexcl= genvlist= iface= launcher=
             launcher-exec= localhost= membind= memory-alloc-kinds= nameserver= order-nodes= path= prepend-pattern= rankmap=
             rmk= topolib= usize=
             dac debug disable-auto-cleanup disable-hostname-propagation disable-x enable-auto-cleanup
             enable-hostname-propagation enable-x envall envnone genvall genvnone h help hybrid-hosts ilp64 info l nolocal
             ordered-output pmi-port prepend-rank prepend-timestamp print-all-exitcodes print-rank-map profile prot
             report-bindings rr silent-abort skip-launch-node v verbose V version",
        ),
    ],
};
