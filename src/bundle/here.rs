//! What a bundle needs of this machine beyond the facts of a program.

use std::ffi::CStr;

use crate::facts::Facts;
use crate::probe::{Subject, gpu, host};
use crate::text;

/// The facts of this host, without a program.
pub fn this_node(subject: &Subject) -> Facts {
    let mut facts = Facts {
        request: subject.request.clone(),
        host: host::look(&subject.environment, &subject.directory),
        environment: subject.environment.clone(),
        directory: subject.directory.clone(),
        ..Facts::default()
    };
    facts.gpu.node = gpu::node::gather(&facts.environment);
    facts
}

/// The account's name, from wherever the site keeps its accounts.
pub fn user_name() -> Option<String> {
    // SAFETY: no other thread looks up accounts, so the entry stays valid until its name is copied.
    unsafe {
        let entry = libc::getpwuid(libc::getuid()).as_ref()?;
        Some(text::from_bytes(CStr::from_ptr(entry.pw_name).to_bytes()))
    }
}
