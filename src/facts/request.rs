//! What the user asked for, as far as probes and rules depend on it.

use serde::{Deserialize, Serialize};

use super::FilePath;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// `--static`: read files, start no process.
    pub files_only: bool,
    /// `--deep`: decode all instructions, not a sample.
    pub deep: bool,
    /// `--this-host`: judge this host as a compute node, wherever it is.
    pub this_host: bool,
    /// `--run-untrusted`: as root, load files that another user can write.
    pub run_untrusted: bool,
    /// `--cpu`, `--gpu` and `--driver` describe the compute nodes.
    pub cpu: Option<String>,
    pub gpu: Option<String>,
    pub driver: Option<String>,
    /// `--worker`: a worker that is linked to the program's MPI.
    pub worker: Option<FilePath>,
}
