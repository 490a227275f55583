//! Flux's `flux run` and `flux submit`.

use super::options::{OptionTable, Spelling, assigned_variable};
use crate::facts::launch::LaunchOption;
use crate::facts::launch::OptionRole::*;

pub const OPTIONS: OptionTable = OptionTable {
    spelling: Spelling::Getopt,
    variables: assigned_variable,
    options: &[
        (Ranks, "n= ntasks="),
        (Nodes, "N= nodes="),
        (RanksPerNode, "tasks-per-node="),
        (CpusPerRank, "c= cores-per-task="),
        (Mapping, "taskmap="),
        (GpusPerRank, "g= gpus-per-task="),
        (GpusPerNode, "gpus-per-node="),
        (Variable, "env="),
        (WorkingDirectory, "cwd="),
        // With those of `flux submit`, which `flux run` would refuse.
        (Redirection, "input= output= error= log= log-stderr= cc= bcc= wait watch progress jps"),
        (
            Other,
            "add-file= B= bank= begin-time= cores= dependency= env-file= env-remove= flags= job-name= o= setopt= q= queue=
             require= requires= rlimit= S= setattr= signal= t= time-limit= tasks-per-core= urgency= wait-event=
             dry-run l label-io quiet u unbuffered v verbose x exclusive",
        ),
    ],
};

/// How many words name the command, if it is one that starts tasks. Old releases say `flux mini run`.
pub fn command_length(words: &[String]) -> Option<usize> {
    let verb = 1 + usize::from(words.get(1)? == "mini");
    matches!(words.get(verb)?.as_str(), "run" | "submit").then_some(verb + 1)
}

/// Gives the shell options (`-o name=value`) their roles.
pub fn read_shell_option(option: &mut LaunchOption) {
    let Some(setting) = option
        .values
        .first()
        .filter(|_| matches!(option.name.as_str(), "o" | "setopt"))
    else {
        return;
    };
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    option.role = match name {
        "pmi" => Pmi,
        "cpu-affinity" => CpuBind,
        "gpu-affinity" => GpuBind,
        _ if name.starts_with("output") || name.starts_with("input") || name.starts_with("pty") => {
            Redirection
        }
        _ => return,
    };
    option.values = vec![value.to_owned()];
}
