//! A program `./app` in a scratch folder, with the MPI that it was built against.

use crate::support::{Cmd, Mpi, Scratch, build_script, mpidoctor};

pub struct App {
    pub mpi: Mpi,
    pub folder: Scratch,
}

impl App {
    /// `script` may call the functions of fixtures/faults/helpers.sh.
    #[track_caller]
    pub fn build(mpi: Mpi, script: &str) -> Self {
        let folder = Scratch::new();
        build_script(Some(mpi), script)
            .current_dir(&folder)
            .run()
            .assert_success();
        Self { mpi, folder }
    }

    /// The hello program with fixtures/programs/tool.c, which goes wrong as the macro `fault` says.
    #[track_caller]
    pub fn with_tool(mpi: Mpi, fault: &str) -> Self {
        let script = format!(
            "mpi_library libtool.so $FIXTURES/programs/tool.c -D{fault}; hello app libtool.so $(runpath $PWD)"
        );
        Self::build(mpi, &script)
    }

    /// `mpidoctor check` in its folder, ready for the arguments.
    pub fn check_command(&self) -> Cmd {
        mpidoctor()
            .mpi(self.mpi)
            .current_dir(&self.folder)
            .arg("check")
    }

    pub fn check(&self) -> Cmd {
        self.check_command().arg("./app")
    }

    /// The real program on two ranks.
    pub fn launch(&self) -> Cmd {
        self.mpi.launch(2).current_dir(&self.folder).arg("./app")
    }
}
