//! GPU faults. Files predict where GPU memory will fail in MPI, and the live transfers confirm or cancel that.

mod awareness;
mod case;
mod cause;
mod code;
mod driver;
mod fabric;
mod intent;
mod isolation;
mod kokkos;
mod placement;
mod pool;
mod speed;
mod stop_gap;
mod summary;
mod table;
#[cfg(test)]
mod tests;
mod ucx;
mod unexplained;

use crate::diagnosis::Diagnosis;
use crate::facts::Facts;
use case::Case;

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    // This one stops MPI_Init in CPU programs too.
    out.findings
        .extend(awareness::gtl_requested_but_missing(facts));
    let Some(program) = &facts.gpu.program else {
        return;
    };
    let case = Case::new(facts, program);
    driver::judge(&case, out);
    code::judge(&case, out);
    kokkos::judge(&case, out);
    if !awareness::judge(&case, out) {
        isolation::judge(&case, out);
        unexplained::judge(&case, out);
    }
    pool::judge(&case, out);
    placement::judge(&case, out);
    speed::judge(&case, out);
    fabric::judge(&case, out);
    summary::add(&case, out);
}
