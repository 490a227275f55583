//! The `mpidoctor` command.

// Links the unwinder in. With libgcc_s as a dependency, a broken LD_LIBRARY_PATH could stop
// mpidoctor, and the worker would hold a copy that the program's plugins must then live with.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

fn main() -> std::process::ExitCode {
    mpidoctor::cli::main()
}
