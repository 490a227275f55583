//! Names the stack: the MPI, its plugins, the layers under it, and the compilers and runtimes beside it.

mod callers;
mod identity;
mod install_dirs;
mod middleware;
pub mod plugins;
mod runtimes;
mod tools;
mod versions;

use super::loader::Loader;
use crate::facts::Facts;
pub use identity::mpis;

/// Everything that needs the plugins to be loaded; `facts.stack.mpis` is known already.
pub fn complete(facts: &mut Facts, loader: &Loader) {
    facts.stack.callers = callers::find(&facts.stack.mpis, loader);
    facts.stack.openmp = runtimes::openmp(loader);
    facts.stack.tools = tools::on_path(&facts.environment);
    if let Some(mpi) = facts.stack.mpis.first_mut() {
        mpi.launcher = tools::own_launcher(mpi, &facts.stack.tools);
        facts.stack.middleware = middleware::find(mpi, loader);
    }
    if let Some(program) = &mut facts.program {
        program.compilers = runtimes::compilers(loader);
    }
}
