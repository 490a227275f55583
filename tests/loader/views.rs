//! What `libs` shows besides the order: reasons, shadowed copies, the places tried, and plugins.

use crate::site::Site;
use crate::support::{Mpi, Scratch, mpidoctor};

const TREE: &str = "lib first/libmesh.so; lib second/libmesh.so; lib own/libgone.so
    lib own/libsolver.so first/libmesh.so own/libgone.so; app own/libsolver.so $(rpath $PWD/own); rm own/libgone.so";
const SEARCH: &str = "export LD_LIBRARY_PATH=$PWD/first:$PWD/second";

#[test]
fn the_list_and_the_tree_give_the_rule_that_found_each_library() {
    let site = Site::build(TREE);
    for view in ["", "--tree"] {
        let output = site.mpidoctor(SEARCH, &format!("libs {view} ./app"));
        output
            .assert_prints("RPATH")
            .assert_prints("LD_LIBRARY_PATH")
            .assert_prints("ld.so.cache");
        output
            .assert_prints("first/libmesh.so")
            .assert_lacks("second/libmesh.so");
    }
}

#[test]
fn shadowed_copies_are_shown_on_request() {
    Site::build(TREE)
        .mpidoctor(SEARCH, "libs --shadowed ./app")
        .assert_prints("second/libmesh.so");
}

#[test]
fn a_missing_library_shows_every_place_tried() {
    let output = Site::build(TREE).mpidoctor(SEARCH, "libs ./app");
    output.assert_status(1);
    for place in ["/own", "/second", "/usr/lib/x86_64-linux-gnu"] {
        output.assert_prints(place);
    }
}

#[test]
fn plugins_and_what_they_need_are_shown_on_request() {
    let scratch = Scratch::new();
    for (mpi, hidden) in [
        (Mpi::DebianOpenMpi, ["mca_btl_vader.so", "libpmix.so.2"]),
        (Mpi::DebianMpich, ["libuct_cma.so", "libibverbs.so.1"]),
    ] {
        let libs = mpidoctor().arg("libs").arg(mpi.hello(&scratch));
        let (plain, with_plugins) = (libs.clone().run(), libs.arg("--plugins").run());
        for name in hidden {
            plain.assert_success().assert_lacks(name);
            with_plugins.assert_success().assert_prints(name);
        }
    }
}
