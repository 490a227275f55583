//! Names the stack: in the headline, in a table and in JSON.

use serde_json::json;

use crate::diagnosis::{Body, Diagnosis, Exhibit, Prominence};
use crate::facts::Facts;
use crate::facts::mpi::{MiddlewareKind, ToolKind, versioned};
use crate::rules::libraries::is_in_use;

pub fn describe(facts: &Facts, out: &mut Diagnosis) {
    let (stack, libraries) = (&facts.stack, &facts.libraries);
    let compilers = facts
        .program
        .as_ref()
        .map_or(&[][..], |program| &program.compilers);
    let layers = || {
        stack
            .middleware
            .iter()
            .filter(|layer| layer.kind != MiddlewareKind::OpenMpiRuntime)
            .filter_map(|layer| Some((layer, *layer.parts.first()?)))
    };
    let in_headline = layers()
        .filter(|&(layer, main)| layer.kind != MiddlewareKind::Hwloc && is_in_use(facts, main));
    out.headline.extend(compilers.first().cloned());
    out.headline
        .extend(stack.mpis.iter().map(ToString::to_string));
    out.headline
        .extend(in_headline.map(|(layer, _)| versioned(layer.kind, layer.version.as_ref())));
    out.headline.extend(
        stack
            .openmp
            .iter()
            .map(|runtime| runtime.vendor.to_string()),
    );
    out.headline.dedup();

    let mut rows = Vec::new();
    let mut row = |name: &str, value: String| rows.push(vec![name.to_owned(), value]);
    for mpi in &stack.mpis {
        let details = mpi
            .abi
            .iter()
            .map(ToString::to_string)
            .chain(mpi.device.clone())
            .collect::<Vec<_>>()
            .join(", ");
        row("MPI", format!("{mpi} ({details}) in {}", mpi.prefix));
        row("library", libraries[mpi.library].shown());
        mpi.launcher
            .iter()
            .for_each(|launcher| row("launcher", launcher.to_string()));
        mpi.configure
            .iter()
            .for_each(|options| row("built with", chosen_options(options)));
    }
    for (layer, main) in layers() {
        let version = layer
            .version
            .as_ref()
            .map(|version| format!("{version}, "))
            .unwrap_or_default();
        let unused = if is_in_use(facts, main) {
            ""
        } else {
            " (excluded by the settings)"
        };
        row(
            &layer.kind.to_string(),
            format!("{version}{}{unused}", libraries[main].shown()),
        );
    }
    compilers
        .iter()
        .for_each(|compiler| row("compiler", compiler.clone()));
    stack.openmp.iter().for_each(|runtime| {
        row(
            "runtime",
            format!("{}, {}", runtime.vendor, libraries[runtime.library].shown()),
        )
    });
    for tool in stack
        .tools
        .iter()
        .filter(|tool| tool.kind != ToolKind::Mpiexec)
    {
        row(
            "on PATH",
            format!(
                "{} ({})",
                tool.path,
                versioned(tool.family, tool.version.as_ref())
            ),
        );
    }
    out.exhibits.push(Exhibit::new(
        "Stack",
        Prominence::Verbose,
        Body::Table {
            header: Vec::new(),
            rows,
        },
    ));

    let mpi = facts.mpi().map(|mpi| {
        json!({ "family": mpi.family.to_string(), "version": mpi.version, "abi": mpi.abi, "prefix": mpi.prefix, "library": libraries[mpi.library].path,
                "launcher": mpi.launcher, "configure": mpi.configure, "device": mpi.device })
    });
    let layers: Vec<_> = layers().map(|(layer, main)| json!({ "name": layer.kind.to_string(), "version": layer.version, "path": libraries[main].path, "in_use": is_in_use(facts, main) })).collect();
    let openmp: Vec<_> = stack.openmp.iter().map(|runtime| json!({ "name": runtime.vendor.to_string(), "path": libraries[runtime.library].path })).collect();
    let on_path: Vec<_> = stack.tools.iter().map(|tool| json!({ "path": tool.path, "family": tool.family.to_string(), "version": tool.version })).collect();
    out.field("stack", json!({ "mpi": mpi, "layers": layers, "compilers": compilers, "openmp": openmp, "on_path": on_path }));
}

/// The options that choose features, without the folders and compiler flags.
fn chosen_options(configure: &str) -> String {
    let words = configure.split([' ', '\'']);
    words
        .filter(|word| {
            ["--with", "--enable", "--disable"]
                .iter()
                .any(|start| word.starts_with(start))
        })
        .collect::<Vec<_>>()
        .join(" ")
}
