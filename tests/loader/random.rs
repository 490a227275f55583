//! Seeded random library graphs. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` search further.

use std::fs;
use std::os::unix::fs::symlink;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::oracle::{agree, libs, predicted, trace, traced};
use crate::site::Site;
use crate::support::{Cmd, Scratch};

const NAMES: usize = 6;
const FOLDERS: usize = 4;

/// Every file is a copy of one real template with its strings overwritten, which takes no linker run.
/// The templates have three NEEDED entries and a search path of three folders, of either kind.
const TEMPLATES: &str = r#"
for name in 0 1 2; do lib libneed$name.so; done
search=$(printf 'S%.0s' {1..99})
for kind in rpath runpath; do
    lib libself_.so libneed?.so $($kind $search); mv libself_.so lib-$kind
    app libneed?.so $($kind $search); mv app app-$kind
done"#;

#[derive(Clone, Debug)]
struct Object {
    needs: Vec<usize>,
    kind: &'static str,
    /// Folders, each named by its absolute path or through `$ORIGIN`.
    search: Vec<(usize, bool)>,
}

#[derive(Clone, Debug)]
enum Slot {
    Empty,
    Library(Object),
    /// A library whose soname is another of the names.
    Renamed(Object, usize),
    /// A link to a slot, which may itself be empty.
    Link(usize),
    OtherMachine,
}

#[derive(Clone, Debug)]
struct Graph {
    program: Object,
    /// One for each name in each folder.
    slots: Vec<Slot>,
    library_path: Vec<usize>,
    preload: Option<usize>,
}

fn object() -> impl Strategy<Value = Object> {
    let kind = prop::sample::select(&["rpath", "runpath"][..]);
    (
        vec(0..NAMES, 3),
        kind,
        vec((0..FOLDERS, any::<bool>()), 0..=3),
    )
        .prop_map(|(needs, kind, search)| Object {
            needs,
            kind,
            search,
        })
}

fn graph() -> impl Strategy<Value = Graph> {
    let slot = prop_oneof![
        5 => Just(Slot::Empty),
        12 => object().prop_map(Slot::Library),
        1 => (object(), 0..NAMES).prop_map(|(object, soname)| Slot::Renamed(object, soname)),
        2 => (0..NAMES * FOLDERS).prop_map(Slot::Link),
        1 => Just(Slot::OtherMachine),
    ];
    (
        object(),
        vec(slot, NAMES * FOLDERS),
        vec(0..FOLDERS, 0..=2),
        prop::option::weighted(0.25, 0..NAMES * FOLDERS),
    )
        .prop_map(|(program, slots, library_path, preload)| Graph {
            program,
            slots,
            library_path,
            preload,
        })
}

fn name(index: usize) -> String {
    format!("libr{}.so", index % NAMES)
}

fn slot_path(index: usize) -> String {
    format!("{}/{}", index / NAMES, name(index))
}

/// Replaces the string `old` with one that is no longer.
fn overwrite(file: &mut [u8], old: &str, new: &str) {
    let at = memchr::memmem::find(file, old.as_bytes()).expect("the template has the string");
    file[at..at + old.len()].fill(0);
    file[at..at + new.len()].copy_from_slice(new.as_bytes());
}

fn instantiate(templates: &Site, template: &str, object: &Object, root: &Scratch) -> Vec<u8> {
    let mut file =
        fs::read(templates.0.join(format!("{template}-{}", object.kind))).expect("read a template");
    for (position, &need) in object.needs.iter().enumerate() {
        overwrite(&mut file, &format!("libneed{position}.so"), &name(need));
    }
    let folder = |&(folder, relative): &(usize, bool)| match relative {
        true => format!("$ORIGIN/../{folder}"),
        false => format!("{}/{folder}", root.display()),
    };
    let search: Vec<_> = object.search.iter().map(folder).collect();
    overwrite(&mut file, &"S".repeat(99), &search.join(":"));
    file
}

fn lay_out(templates: &Site, graph: &Graph) -> Scratch {
    let root = Scratch::new();
    root.script(
        "bin/app",
        instantiate(templates, "app", &graph.program, &root),
    );
    for (index, slot) in graph.slots.iter().enumerate() {
        root.folder((index / NAMES).to_string());
        let library = |object, soname| {
            let mut file = instantiate(templates, "lib", object, &root);
            overwrite(&mut file, "libself_.so", &name(soname));
            file
        };
        let file = match slot {
            Slot::Library(object) => library(object, index),
            Slot::Renamed(object, soname) => library(object, *soname),
            Slot::OtherMachine => {
                let mut file = library(&graph.program, index);
                file[18..20].copy_from_slice(&goblin::elf::header::EM_AARCH64.to_le_bytes());
                file
            }
            // Only to an earlier slot, so that links form no loop.
            Slot::Link(target) if *target < index => {
                symlink(root.join(slot_path(*target)), root.join(slot_path(index)))
                    .expect("make a link");
                continue;
            }
            Slot::Link(_) | Slot::Empty => continue,
        };
        root.write(slot_path(index), file);
    }
    root
}

#[test]
fn random_graphs_load_as_ld_so_loads_them() {
    let templates = Site::build(TEMPLATES);
    let mut config = Config {
        failure_persistence: None,
        max_shrink_iters: 300,
        ..Config::default()
    };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let outcome = TestRunner::new(config).run(&graph(), |graph| {
        let root = lay_out(&templates, &graph);
        let app = root.join("bin/app");
        let folders: Vec<_> = graph
            .library_path
            .iter()
            .map(|folder| format!("{}/{folder}", root.display()))
            .collect();
        let library_path = folders.join(":");
        let preload = graph
            .preload
            .map(|slot| root.join(slot_path(slot)).display().to_string())
            .unwrap_or_default();

        let real = trace(
            Cmd::new(&app)
                .env("LD_LIBRARY_PATH", &library_path)
                .env("LD_PRELOAD", &preload)
                .on_this_host(),
        );
        // mpidoctor could not itself start with a preload that needs a missing library.
        let model = libs(&app)
            .env("LD_LIBRARY_PATH", &library_path)
            .args(["--env", &format!("LD_PRELOAD={preload}")]);
        agree(
            &traced(real.assert_success()),
            &predicted(&model.on_this_host().run()),
        )
        .map_err(|difference| TestCaseError::fail(format!("{difference}\n{real}")))
    });
    if let Err(failure) = outcome {
        panic!(
            "{}",
            failure
                .to_string()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        );
    }
}
