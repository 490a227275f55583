//! Taking launch lines apart and putting them together.

use mpidoctor::facts::launch::{LaunchLine, LauncherKind, OptionRole};
use mpidoctor::probe::launcher::{Surroundings, amended_words, parse_line};
use mpidoctor::text::shell_line;
use proptest::prelude::*;

use crate::job_folder;
use crate::support::{Cmd, Mpi};

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

#[track_caller]
fn parsed(line: &str, around: &Surroundings) -> LaunchLine {
    parse_line(&words(line), None, around).unwrap_or_else(|error| panic!("{line}: {error}"))
}

fn with_probe(line: &LaunchLine) -> String {
    let rebuilt = line
        .with_programs("list", |_, program| {
            vec!["probe".into(), program.program.clone()]
        })
        .unwrap();
    shell_line(rebuilt.words)
        + &rebuilt
            .program_file
            .map(|text| format!("\n{text}"))
            .unwrap_or_default()
}

#[test]
fn the_probe_takes_the_place_of_the_program_and_redirections_go() {
    let (scratch, around) = job_folder();
    scratch.write(
        "multi.conf",
        "# ranks\r\n0 ./app -x %t\r\n1-3 env 'A=b c' ./other\r\n",
    );
    scratch.write("appfile", "-np 1 ./app a\n-np 3 ./other\n");
    for (line, rebuilt) in [
        (
            "srun -n8 -o out -e err --input=in ./app -o x",
            "srun -n8 probe ./app",
        ),
        (
            "srun -lo out -K1 -N 2 --out=x --mpi pmix app",
            "srun -l -K1 -N 2 --mpi pmix probe app",
        ),
        (
            "srun -J env --exclusive --cpu-bind cores ./app",
            "srun -J env --exclusive --cpu-bind cores probe ./app",
        ),
        (
            "srun --site-option value --site-flag ./app 4",
            "srun --site-option value --site-flag probe ./app",
        ),
        (
            "time SLURM_STDOUTMODE=out A=1 srun ./app",
            "env A=1 srun probe ./app",
        ),
        (
            "srun env -u B A=1 numactl -C 0 -l taskset -c 0 ./app",
            "srun env -u B A=1 numactl -C 0 -l taskset -c 0 probe ./app",
        ),
        (
            "srun /usr/bin/time -v -o times ./bind.sh ./app ./other",
            "srun /usr/bin/time -v ./bind.sh probe ./app",
        ),
        ("srun bash bind.sh ./app", "srun bash bind.sh probe ./app"),
        (
            "srun bash -c 'export G=$((3-SLURM_LOCALID)); A=$G taskset -c 0 ./app in > log'",
            "srun bash -c 'export G=$((3-SLURM_LOCALID));A=$G exec \"$@\"' bash taskset -c 0 probe ./app",
        ),
        (
            "srun bash -c 'export A=1 && ./app \\\n in'",
            "srun bash -c 'export A=1 && exec \"$@\"' bash probe ./app",
        ),
        ("srun ./driver.sh input", "srun probe ./driver.sh"),
        (
            "srun nsys profile -o report --trace cuda ./app",
            "srun probe ./app",
        ),
        ("srun python3 -u run.py ./other", "srun probe python3"),
        (
            "srun -n1 ./app : -n2 ./other",
            "srun -n1 probe ./app : -n2 probe ./other",
        ),
        (
            "srun -n4 --multi-prog multi.conf",
            "srun -n4 --multi-prog list\n0 probe ./app\n1-3 env 'A=b c' probe ./other\n",
        ),
        (
            "salloc -N2 -t 5 mpirun ./app",
            "salloc -N2 -t 5 mpirun probe ./app",
        ),
        (
            "mpirun -mca btl self -x A --output-filename out -np 2 ./app",
            "mpirun -mca btl self -x A -np 2 probe ./app",
        ),
        (
            "mpirun --mca orte_output_filename out -s ./app",
            "mpirun -s probe ./app",
        ),
        (
            "mpirun --app appfile",
            "mpirun -np 1 probe ./app : -np 3 probe ./other",
        ),
        (
            "hydra/mpiexec -genv A date -outfile-pattern o -s all -l ./app",
            "hydra/mpiexec -genv A date -l probe ./app",
        ),
        (
            "pals/mpiexec --env A=1 -d 8 --cpu-bind depth ./app",
            "pals/mpiexec --env A=1 -d 8 --cpu-bind depth probe ./app",
        ),
        (
            "aprun -n 4 -cc none -b ./app",
            "aprun -n 4 -cc none -b probe ./app",
        ),
        (
            "flux submit -N2 -x --output=o -o pmi=pmix ./app : b",
            "flux run -N2 -x -o pmi=pmix probe ./app",
        ),
    ] {
        assert_eq!(with_probe(&parsed(line, &around)), rebuilt, "{line}");
    }
}

#[test]
fn counts_and_settings_are_read_in_each_spelling() {
    use LauncherKind::*;
    let (_scratch, around) = job_folder();
    for (line, kind) in [
        (
            "srun -N2 --ntasks-per-node=4 -c 3 --export=ALL,OMPI_MCA_pml=ob1 ./app",
            Srun,
        ),
        (
            "mpirun -n 8 --map-by ppr:4:node:PE=3 --mca pml ob1 ./app",
            OpenMpi,
        ),
        (
            "pals/mpiexec -n 2 --ppn 4 --depth=3 --env OMPI_MCA_pml ob1 ./app : -n 6 ./other",
            Pals,
        ),
        (
            "flux run -n8 --tasks-per-node=4 -c3 env OMPI_MCA_pml=ob1 ./app",
            Flux,
        ),
    ] {
        let line = parsed(line, &around);
        let variables = line.variables_of(&line.programs[0]);
        assert_eq!(
            (
                line.kind,
                line.ranks(),
                line.ranks_per_node(),
                line.cpus_per_rank()
            ),
            (kind, Some(8), Some(4), Some(3))
        );
        assert_eq!(
            (variables[0].name.as_str(), variables[0].value.as_str()),
            ("OMPI_MCA_pml", "ob1")
        );
    }
    let line = parsed("hydra/mpiexec -n 1 -env A 1 ./app : ./other", &around);
    assert_eq!((line.kind, line.ranks()), (Hydra, None));
    assert!(line.variables_of(&line.programs[1]).is_empty());
    assert_eq!(
        parsed("srun --gpus-per-task=a100:2 ./app", &around).count(OptionRole::GpusPerRank),
        Some(2)
    );
}

#[test]
fn a_launcher_that_was_copied_under_another_name_is_known_by_its_contents() {
    let (scratch, around) = job_folder();
    for (mpi, kind) in [
        (Mpi::DebianOpenMpi, LauncherKind::OpenMpi),
        (Mpi::OpenMpi50, LauncherKind::OpenMpi),
        (Mpi::DebianMpich, LauncherKind::Hydra),
        (Mpi::Mpich50, LauncherKind::Hydra),
        (Mpi::Intel2021, LauncherKind::Hydra),
    ] {
        std::fs::copy(mpi.launcher(), scratch.join("mpiexec")).unwrap();
        assert_eq!(
            parsed("./mpiexec ./app", &around).kind,
            kind,
            "{}",
            mpi.name()
        );
    }
}

#[test]
fn a_program_that_cannot_be_told_must_be_named() {
    let (_scratch, around) = job_folder();
    for (line, rebuilt) in [
        ("jsrun -n 4 -a 1 ./app -in x", "jsrun -n 4 -a 1 probe ./app"),
        (
            "srun bash -c './app first; ./app second'",
            "srun probe ./app",
        ),
        ("srun ./driver.sh ./app", "srun ./driver.sh probe ./app"),
    ] {
        let error = parse_line(&words(line), None, &around).unwrap_err();
        assert!(error.to_string().contains("--program"), "{line}: {error}");
        assert_eq!(
            with_probe(&parse_line(&words(line), Some("./app"), &around).unwrap()),
            rebuilt
        );
    }
    for line in ["srun -n 4", "mpirun ./app :", "srun --multi-prog absent"] {
        assert!(parse_line(&words(line), None, &around).is_err(), "{line}");
    }
}

#[test]
fn a_program_in_a_container_is_never_rebuilt_for_the_host() {
    let (_scratch, around) = job_folder();
    for line in [
        "srun apptainer exec --nv -B /data image.sif ./app -x",
        "srun shifter --image docker:x ./app",
        "srun --container-image x+y ./app",
        "singularity exec image.sif mpirun -n 2 ./app",
    ] {
        let refusal = parsed(line, &around)
            .with_programs("", |_, _| Vec::new())
            .unwrap_err();
        assert_eq!(refusal.program, "./app", "{line}");
    }
}

#[test]
fn a_fix_displaces_the_option_that_it_corrects() {
    let (_scratch, around) = job_folder();
    for (line, arguments, fixed) in [
        (
            "time srun --mpi pmi2 -ln4 bash x.sh --mpi a",
            "--mpi=pmix",
            "time srun --mpi=pmix -l -n4 bash x.sh --mpi a",
        ),
        (
            "mpirun --mca pml ucx --mca btl self ./app",
            "--mca pml ob1",
            "mpirun --mca pml ob1 --mca btl self ./app",
        ),
        (
            "srun -n 4 -K ./bind.sh ./app x",
            "/opt/mpirun -n 4",
            "/opt/mpirun -n 4 ./bind.sh ./app x",
        ),
        (
            "aprun -l nodes -N 4 ./app",
            "-N 2",
            "aprun -N 2 -l nodes ./app",
        ),
        (
            "absent/mpirun -np 4 ./app",
            "mpirun -n 4",
            "mpirun -n 4 ./app",
        ),
    ] {
        assert_eq!(
            shell_line(amended_words(
                &parsed(line, &around),
                &words(arguments),
                &around
            )),
            fixed
        );
    }
}

/// `date` can be run, so it would be taken for the program unless the table knows that the option has a value.
#[test]
fn every_option_in_the_real_mpiruns_help_has_its_number_of_values() {
    let (_scratch, around) = job_folder();
    let help = Cmd::new(Mpi::DebianOpenMpi.launcher())
        .args(["--allow-run-as-root", "--help", "all"])
        .run();
    let rows = help
        .stdout
        .lines()
        .filter(|row| row.trim_start().starts_with('-') && !row.starts_with("     "));
    let mut options = 0;
    for row in rows.filter(|row| !row.contains("--app ") && !row.contains("--help")) {
        let mut parts = row.split_whitespace();
        let names = parts.next().unwrap();
        let values = " date".repeat(parts.take_while(|part| part.starts_with("<arg")).count());
        for name in names.split('|') {
            assert_eq!(
                parsed(&format!("mpirun {name}{values} ./app x"), &around).programs[0].program,
                "./app",
                "{name}"
            );
            options += 1;
        }
    }
    assert!(options > 100, "{help}");
}

#[test]
fn no_line_makes_the_reader_panic() {
    let (_scratch, around) = job_folder();
    let word = "srun|mpirun|flux|run|env|apptainer|shifter|taskset|bash|-c|:|--|-|--mca|--multi-prog|--app|./app|A=1|-é|-n|gdb|x.sif|";
    let list = prop::collection::vec(prop::string::string_regex(word).unwrap(), 0..7);
    proptest!(ProptestConfig { cases: 1000, failure_persistence: None, ..Default::default() }, |(line in list, named: bool)| {
        if let Ok(line) = parse_line(&line, named.then_some("./app"), &around) {
            prop_assert!(!line.programs.is_empty());
            let _ = line.with_programs("", |_, _| Vec::new());
            amended_words(&line, &words("mpirun -n 2"), &around);
            amended_words(&line, &words("--mpi=pmix"), &around);
        }
    });
}
