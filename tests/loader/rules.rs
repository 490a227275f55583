//! One small real program for each rule of the loader.

use crate::site::Site;

const THREE_COPIES: &str = "lib a/libx.so; lib b/libx.so; lib c/libx.so\n";
const CHAIN: &str = "lib a/liby.so; lib b/liby.so; lib a/libx.so a/liby.so\n";

fn with_copies(script: &str) -> Site {
    Site::build(&format!("{THREE_COPIES}{script}"))
}

fn with_chain(script: &str) -> Site {
    Site::build(&format!("{CHAIN}{script}"))
}

#[test]
fn rpath_beats_library_path() {
    with_copies("app a/libx.so $(rpath $PWD/a)")
        .order("export LD_LIBRARY_PATH=$PWD/b")
        .loads("a/libx.so");
}

#[test]
fn library_path_beats_runpath() {
    let site = with_copies("app a/libx.so $(runpath $PWD/a)");
    site.order("export LD_LIBRARY_PATH=$PWD/none:$PWD/b:$PWD/c")
        .loads("b/libx.so");
    site.order("").loads("a/libx.so");
}

#[test]
fn rpath_is_inherited() {
    with_chain("app a/libx.so $(rpath $PWD/b:$PWD/a)")
        .order("")
        .loads("b/liby.so");
}

#[test]
fn runpath_is_not_inherited() {
    with_chain("app a/libx.so $(runpath $PWD/a)")
        .order("")
        .misses("liby.so");
}

#[test]
fn the_nearest_rpath_comes_first() {
    with_chain("lib a/libx.so a/liby.so $(rpath $PWD/b); app a/libx.so $(rpath $PWD/a)")
        .order("")
        .loads("b/liby.so");
}

#[test]
fn a_runpath_turns_off_inherited_rpaths() {
    with_chain("lib a/libx.so a/liby.so $(runpath $PWD/none); app a/libx.so $(rpath $PWD/a) -Wl,-rpath-link,a")
        .order("")
        .misses("liby.so");
}

#[test]
fn an_rpath_is_inherited_past_an_ancestor_with_a_runpath() {
    with_chain("lib c/libw.so a/libx.so $(runpath $PWD/a); app c/libw.so $(rpath $PWD/c:$PWD/b)")
        .order("")
        .loads("b/liby.so");
}

#[test]
fn loading_is_breadth_first_and_the_first_to_ask_decides() {
    with_chain(
        "lib a/libx.so a/liby.so $(rpath $PWD/a); lib c/libw.so a/libx.so $(rpath $PWD/a)
         lib c/libv.so b/liby.so $(rpath $PWD/b); app c/libw.so c/libv.so $(runpath $PWD/c)",
    )
    .order("")
    .loads("b/liby.so")
    .skips("a/liby.so");
}

#[test]
fn library_path_takes_empty_and_relative_entries_and_semicolons() {
    let site = with_copies("lib libx.so; app libx.so");
    for value in [":$PWD/a", "$PWD/none::$PWD/a", "$PWD/none:", "."] {
        site.order(&format!("export LD_LIBRARY_PATH={value}"))
            .loads("libx.so")
            .skips("a/libx.so");
    }
    site.order("export LD_LIBRARY_PATH=b//").loads("b/libx.so");
    site.order("export LD_LIBRARY_PATH='none;c'")
        .loads("c/libx.so");
    site.order("export LD_LIBRARY_PATH=").misses("libx.so");
}

#[test]
fn an_empty_rpath_entry_is_the_working_folder() {
    Site::build("lib libx.so; app libx.so; patchelf --force-rpath --set-rpath /none::/usr app")
        .order("")
        .loads("libx.so");
}

#[test]
fn origin_is_the_folder_of_the_real_program() {
    let site = with_copies(
        "app a/libx.so $(runpath '${ORIGIN}/a'); mkdir -p bin/a; cp b/* bin/a; ln -s ../app bin/link",
    );
    site.order_of("bin/link", "")
        .loads("a/libx.so")
        .skips("bin/a/libx.so");
    site.order("export LD_LIBRARY_PATH='$ORIGIN/b'")
        .loads("b/libx.so");
}

#[test]
fn origin_of_a_library_is_where_its_link_was_found() {
    with_chain(
        "lib a/libx.so a/liby.so $(runpath '$ORIGIN'); ln -s ../a/libx.so b; app b/libx.so $(runpath $PWD/b)",
    )
    .order("")
    .loads("b/liby.so");
}

#[test]
fn lib_is_expanded() {
    Site::build(
        "for folder in lib lib64 lib/x86_64-linux-gnu; do lib $folder/libx.so; done
         app lib/libx.so $(runpath $PWD'/$LIB')",
    )
    .order("")
    .loads("lib/x86_64-linux-gnu/libx.so");
}

#[test]
fn platform_is_expanded() {
    Site::build(
        "for folder in x86_64 haswell xeon_phi; do lib cpu-$folder/libx.so; done
         app cpu-x86_64/libx.so $(runpath $PWD'/cpu-$PLATFORM')",
    )
    .order("")
    .loads("libx.so");
}

#[test]
fn an_unknown_variable_stays_as_it_is() {
    Site::build("lib '$ORIGINAL/libx.so'; app '$ORIGINAL/libx.so' $(runpath $PWD'/$ORIGINAL')")
        .order("")
        .loads("$ORIGINAL/libx.so");
}

#[test]
fn the_best_hwcaps_folder_that_this_cpu_has_wins() {
    with_copies(
        "for level in 2 3 4 9; do lib a/glibc-hwcaps/x86-64-v$level/libx.so; done; app a/libx.so $(runpath $PWD/a)",
    )
    .order("")
    .skips("a/libx.so")
    .skips("v9/libx.so");
}

#[test]
fn the_legacy_hardware_folders_are_searched() {
    for folder in ["tls", "x86_64", "tls/x86_64"] {
        with_copies(&format!(
            "lib a/{folder}/libx.so; app a/libx.so $(runpath $PWD/a)"
        ))
        .order("")
        .loads(&format!("{folder}/libx.so"));
    }
}

#[test]
fn a_needed_entry_with_a_slash_is_not_searched_for() {
    for entry in ["$PWD/a/libx.so", "a/libx.so", "'$ORIGIN/a/libx.so'"] {
        with_copies(&format!("app; patchelf --add-needed {entry} app"))
            .order("export LD_LIBRARY_PATH=$PWD/b")
            .loads("a/libx.so");
    }
}

#[test]
fn a_preload_comes_first_and_serves_its_soname() {
    let site = with_copies("lib a/libp.so; lib a/libq.so; app a/libx.so $(rpath $PWD/a)");
    site.order("export LD_PRELOAD=$PWD/b/libx.so")
        .loads("b/libx.so")
        .skips("a/libx.so");
    site.order("export LD_PRELOAD='libq.so a/libp.so:libq.so'")
        .loads("libp.so")
        .loads("libq.so");
    site.order("export LD_PRELOAD=/none/libgone.so:a/libp.so")
        .loads("libp.so");
}

#[test]
fn the_system_preload_file_follows_the_variable() {
    with_copies("lib a/libp.so; lib a/libq.so; app; mkdir etc; cp /etc/ld.so.cache etc; echo \"# site\n$PWD/a/libp.so\" >etc/ld.so.preload")
        .order("mount --bind etc /etc; export LD_PRELOAD=$PWD/a/libq.so")
        .loads("libp.so")
        .loads("libq.so");
}

#[test]
fn the_cache_comes_after_runpath_in_both_of_its_formats() {
    for format in ["new", "compat"] {
        with_copies(&format!(
            "lib a/liby.so; lib b/liby.so; rm b/libx.so; app a/libx.so b/liby.so $(runpath $PWD/b)
             mount -t tmpfs none /var/cache/ldconfig; ldconfig -X -c {format} -C $PWD/cache -f /dev/null $PWD/a"
        ))
        .order("mount --bind cache /etc/ld.so.cache")
        .loads("a/libx.so")
        .loads("b/liby.so");
    }
}

#[test]
fn the_cache_knows_hwcaps_folders() {
    with_copies(
        "lib a/glibc-hwcaps/x86-64-v2/libx.so; app a/libx.so
         mount -t tmpfs none /var/cache/ldconfig; ldconfig -X -C $PWD/cache -f /dev/null $PWD/a",
    )
    .order("mount --bind cache /etc/ld.so.cache")
    .loads("x86-64-v2/libx.so");
}

#[test]
fn without_a_cache_the_default_folders_serve() {
    Site::build("app -lm; touch empty")
        .order("mount --bind empty /etc/ld.so.cache")
        .loads("libm.so.6");
}

#[test]
fn nodefaultlib_turns_off_the_system_folders() {
    Site::build("lib a/libx.so -lm -Wl,-z,nodefaultlib; app a/libx.so $(runpath $PWD/a)")
        .order("")
        .misses("libm.so.6");
}

#[test]
fn a_file_for_another_machine_is_passed_over() {
    with_copies(
        "app c/libx.so; cp /usr/aarch64-linux-gnu/lib/libm.so.6 a/libx.so; lib b/libx.so -m32",
    )
    .order("export LD_LIBRARY_PATH=$PWD/a:$PWD/b:$PWD/c")
    .loads("c/libx.so");
}

#[test]
fn a_dangling_link_is_passed_over() {
    with_copies("app c/libx.so; ln -sf gone a/libx.so")
        .order("export LD_LIBRARY_PATH=$PWD/a:$PWD/app:$PWD/c")
        .loads("c/libx.so");
}

#[test]
fn one_file_under_two_names_is_loaded_once() {
    with_copies(
        "lib a/liby.so; app a/libx.so a/liby.so $(runpath $PWD/a); ln -f a/libx.so a/liby.so",
    )
    .order("")
    .loads("libx.so")
    .skips("liby.so");
}

#[test]
fn a_loaded_soname_serves_a_later_request() {
    with_copies("lib a/liby.so; app a/libx.so a/liby.so $(runpath $PWD/a); cp a/liby.so a/libx.so")
        .order("")
        .loads("libx.so")
        .skips("liby.so");
}

#[test]
fn a_cycle_ends() {
    with_chain("patchelf --add-needed libx.so --add-needed liby.so b/liby.so; app a/libx.so")
        .order("export LD_LIBRARY_PATH=$PWD/b:$PWD/a")
        .loads("libx.so")
        .loads("liby.so");
}

#[test]
fn a_folder_may_have_spaces_and_invalid_utf8() {
    Site::build(r#"lib $'my \xff libs/libx.so'; app $'my \xff libs/libx.so' "$(runpath "$PWD/"$'my \xff libs')""#)
        .order("")
        .loads(" libs/libx.so");
}

#[test]
fn a_program_without_section_headers_is_read() {
    // e_shoff, then e_shnum and e_shstrndx.
    with_copies(
        "app a/libx.so $(runpath $PWD/a); strip app a/libx.so
         for file in app a/libx.so; do
             dd if=/dev/zero of=$file bs=1 seek=40 count=8 conv=notrunc
             dd if=/dev/zero of=$file bs=1 seek=60 count=4 conv=notrunc
         done",
    )
    .order("")
    .loads("a/libx.so");
}

#[test]
fn a_program_at_a_fixed_address_is_read() {
    with_copies("app -no-pie a/libx.so $(runpath $PWD/a)")
        .order("")
        .loads("a/libx.so");
}

#[test]
fn a_name_is_looked_for_on_path() {
    with_copies("app a/libx.so $(runpath '$ORIGIN/../a'); mkdir bin; mv app bin/solver")
        .order_of("solver", "PATH=$PWD/bin:$PATH")
        .loads("a/libx.so");
}

#[test]
fn a_private_interpreter_is_used() {
    Site::build(
        "mkdir glibc; cp -L /lib64/ld-linux-x86-64.so.2 /lib/x86_64-linux-gnu/libc.so.6 glibc
         app -Wl,--dynamic-linker=$PWD/glibc/ld-linux-x86-64.so.2 $(rpath $PWD/glibc)",
    )
    .order("")
    .loads("glibc/libc.so.6")
    .loads("glibc/ld-linux-x86-64.so.2");
}
