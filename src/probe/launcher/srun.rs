//! Slurm's srun. The table follows Slurm 26.05 and has the options of salloc, sbatch and common container plugins too.

use super::options::{OptionTable, Spelling};
use crate::facts::environment::EnvChange;
use crate::facts::launch::OptionRole::*;
use crate::facts::launch::{LaunchOption, assignment};

pub const OPTIONS: OptionTable = OptionTable {
    spelling: Spelling::Getopt,
    variables: exported,
    options: &[
        (Ranks, "n= ntasks="),
        (Nodes, "N= nodes="),
        (RanksPerNode, "ntasks-per-node= tasks-per-node="),
        (CpusPerRank, "c= cpus-per-task="),
        (Pmi, "mpi="),
        (Hosts, "w= nodelist="),
        (HostFile, "F= nodefile="),
        (CpuBind, "cpu-bind= cpu_bind="),
        (Mapping, "m= distribution="),
        (Oversubscribe, "O overcommit"),
        (Gpus, "G= gpus="),
        (GpusPerNode, "gpus-per-node="),
        (GpusPerRank, "gpus-per-task="),
        (RanksPerGpu, "ntasks-per-gpu="),
        (GpuBind, "gpu-bind= tres-bind="),
        (Resources, "gres= tres-per-task="),
        (Export, "export="),
        (WorkingDirectory, "D= chdir="),
        (ProgramFile, "multi-prog"),
        (Container, "container= container-id= container-image= container-name= environment= uenv="),
        (Redirection, "o= output= e= error= i= input= pty container-save="),
        (
            Other,
            "A= account= accel-bind= acctg-freq= a= array= batch= bb= bbf= bcast-exclude= b= begin= M= cluster= clusters=
             cluster-constraint= comment= C= constraint= context= S= core-spec= cores-per-socket= cpu-freq= cpus-per-gpu=
             deadline= delay-boot= d= dependency= epilog= x= exclude= export-file= extra= B= extra-node-info= gid= gpu-freq=
             gpus-per-socket= gres-flags= het-group= hint= ignore-signals= jobid= J= job-name= kill-on-invalid-dep= L=
             licenses= mail-type= mail-user= mcs-label= mem= mem-bind= mem_bind= mem-per-cpu= mem-per-gpu= mem-update=
             mincpus= msg-timeout= network= ntasks-per-core= ntasks-per-socket= ntasks-per-tres= open-mode= pack-group= p=
             partition= power= prefer= priority= profile= prolog= q= qos= r= relative= reservation= resources= runtime=
             segment= signal= slurmd-debug= sockets-per-node= switches= task-epilog= task-prolog= thread-spec= T= threads=
             threads-per-core= t= time= time-min= tmp= treewidth= uid= W= wait= wait-all-nodes= wckey= wrap=
             container-mounts= container-workdir= container-env= image= module= view= volume=
             async bcast bell compress consolidate-segments contiguous X disable-status exact exclusive external-launcher
             get-user-env h help H hold I immediate interactive K kill-on-bad-exit kill-command l label nice Z no-allocate
             no-bell k no-kill no-requeue no-shell oom-kill-step overlap s oversubscribe parsable E preserve-env propagate
             Q quiet quit-on-interrupt reboot requeue resv-ports send-libs spread-job spread-segments stepmgr test-only u
             unbuffered usage use-min-nodes v verbose V version wait-for-children whole x11",
        ),
    ],
};

/// The assignments of `--export=ALL,NAME=value`.
fn exported(option: &LaunchOption) -> Vec<EnvChange> {
    let list = option.values.first().filter(|_| option.role == Export);
    list.into_iter()
        .flat_map(|list| list.split(','))
        .filter_map(assignment)
        .collect()
}
