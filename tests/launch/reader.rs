//! Following batch scripts of many shapes.

use mpidoctor::facts::launch::{ScriptFault, ScriptNotes};
use mpidoctor::probe::launcher::Surroundings;
use mpidoctor::probe::launcher::script::{ScriptLaunch, read_script, script_commands};
use proptest::prelude::*;

use crate::job_folder;
use crate::support::bash;

const HEADER: &str =
    "#!/bin/bash\n#SBATCH -N 2 --ntasks-per-node=4 # eight\n#SBATCH --cpus-per-task 3\n";

fn read(body: &str, around: &Surroundings) -> (Vec<ScriptLaunch>, ScriptNotes) {
    read_script("job", &format!("{HEADER}{body}\n"), around, None, true)
}

/// bash itself is the oracle: it runs each script with an srun that prints its arguments and `$SEEN`.
#[test]
fn launch_lines_and_exports_are_those_that_bash_runs() {
    let (scratch, around) = job_folder();
    scratch.folder("bin");
    scratch.script(
        "bin/srun",
        "#!/bin/bash\nIFS='|'; echo \"srun|$*|$SEEN\" >> \"$HOME/calls\"\n",
    );
    scratch.write("env.sh", "[ -n \"$LOADED\" ] && return\nexport SEEN=${1:-none}\nLOADED=1\nHERE=$(cd \"$(dirname \"${BASH_SOURCE[0]}\")\" && pwd)\n");
    for body in [
        "srun -n $SLURM_NTASKS \\\n  --mpi=pmix \\\n  ./app 'a  b' \"c $SLURM_CPUS_PER_TASK\" d\\ e '' > log 2>&1 # srun ./other",
        "EXE=./app; OPTS=\"-n 4  -l\"\nexport SEEN=\"x:${SEEN:+$SEEN}${UNSET:-y}\"\nsrun $OPTS \"${EXE}\" < /dev/null | tee log",
        "ARGS=(-n 4 -J 'a b')\nARGS+=(-l)\nsrun \"${ARGS[@]}\" ~/app",
        "N=$(( (SLURM_NNODES + 1) * $SLURM_NTASKS_PER_NODE / 2 ))\nSEEN=1 srun -n $N ./app",
        "cat > input <<EOF\nsrun ./other\nit's\nEOF\nsrun ./app <<-'END'\n\tsrun ./other\n\tEND",
        "run() {\n  local n=$1\n  srun -n \"$n\" \"$2\"\n}\nfunction twice { run 1 \"$@\"; run 2 ./other; }\ntwice ./app",
        "for n in 1 2; do\n  for p in app other; do srun -n $n ./$p; done\n  continue\n  srun -l ./app\ndone 2> /dev/null &\nwait",
        "MODE=cpu\nif [ \"$MODE\" = gpu ]; then srun ./other\nelif [[ $SLURM_NNODES -gt 1 ]]; then srun ./app\nelse exit 1; fi",
        "case fast in\n  slow|none) srun ./other ;;\n  f*) export SEEN=f ;;\n  *) exit ;;\nesac\nsrun ./app",
        "cd bin || exit 1\n(cd ..; export SEEN=inner)\nsrun ../app\ncd \"$SLURM_SUBMIT_DIR\" && srun $PWD/other",
        "source ./env.sh first\n. ./env.sh second\nsrun $HERE/app",
        "if [ -z \"$EXE\" ]; then EXE=./app; fi\n: ${N:=3}\nset -a\nSEEN=all\ntime srun -n $N $EXE\nexit 0\nsrun ./other",
        "pushd bin; pushd /; popd; popd\nsrun ./app",
        "EXE=./app\nf() { local EXE=./other; declare -x SEEN=inner; srun $EXE; }\nf\nsrun $EXE",
        "for EXE in ./absent ./app ./other; do [ -x $EXE ] && break; done\nsrun $EXE",
        "f() { n=$1; shift; srun -n $n \"$@\"; }\nf 2 ./app x",
        "CMD=\"srun -n 2 ./app\"\necho $CMD\n[ -f absent ] && srun ./other\neval $CMD\nexec srun -l ./app",
    ] {
        let _ = std::fs::remove_file(scratch.join("calls"));
        let job = "export SLURM_NTASKS=8 SLURM_NNODES=2 SLURM_NTASKS_PER_NODE=4 SLURM_CPUS_PER_TASK=3 SLURM_SUBMIT_DIR=$PWD PATH=$PWD/bin:$PATH";
        bash(format!("{job}\n{body}"))
            .current_dir(&scratch)
            .env("HOME", &*scratch)
            .run();
        let (launches, notes) = read(body, &around);
        let as_called = |launch: &ScriptLaunch| {
            let on_line = launch
                .line
                .launcher_variables()
                .pop()
                .map(|change| change.value);
            let seen = on_line
                .as_deref()
                .or(launch.around.environment.get("SEEN"))
                .unwrap_or_default();
            format!(
                "{}|{seen}\n",
                launch.line.words[launch.line.launcher_at..].join("|")
            )
        };
        assert_eq!(
            launches.iter().map(as_called).collect::<String>(),
            std::fs::read_to_string(scratch.join("calls")).unwrap(),
            "{body}\n{notes:?}"
        );
        assert!(
            notes.faults.is_empty() && notes.unresolved.is_empty(),
            "{body}\n{notes:?}"
        );
    }
}

#[test]
fn what_only_the_job_knows_is_listed_and_not_judged() {
    let (_scratch, around) = job_folder();
    for (body, reason) in [
        ("srun $OPTIONS ./app", "$OPTIONS"),
        ("srun --mpi=$(cat choice) ./app", "$(cat)"),
        ("srun $1", "$1"),
        (
            "export LD_LIBRARY_PATH=$(spack location -i x)/lib\nsrun ./app",
            "LD_LIBRARY_PATH",
        ),
        (
            "if hostname | grep -q gpu; then export SLURM_MPI_TYPE=pmix; fi\nsrun ./app",
            "SLURM_MPI_TYPE",
        ),
        (
            "case $(hostname) in a*) srun ./app ;; *) mpirun ./other ;; esac",
            "condition",
        ),
        ("conda activate x\nsrun ./app", "after job:4"),
        ("source /absent/setvars.sh\nsrun ./app", "after job:4"),
        ("module load openmpi\nsrun ./app", "--static"),
        ("mpicc -o built x.c\nsrun ./built", "not found"),
        ("cd /tmp/$SLURM_JOB_ID\nsrun ./app", "not found"),
        ("srun ./ap*", "not found"),
        (
            "cat > run.py <<END\nEND\nsrun python3 run.py",
            "run.py is not found",
        ),
        (
            "echo | tee run.py\nsrun python3 run.py",
            "run.py is not found",
        ),
        ("cd $SCRATCH\nsrun python3 -u run.py", "run.py is not found"),
        ("EXE=./absent\nprintf -v EXE ./app\nsrun $EXE", "$EXE"),
        (
            "EXE=./absent\necho > made\n[ -f made ] && EXE=./app\nsrun $EXE",
            "$EXE",
        ),
        ("likwid-mpirun -n 4 ./app", "--program"),
        ("jsrun -n 4 ./app", "--program"),
        ("foreach x (a b)\nsrun ./app\nend", "cannot be read"),
        ("echo 'open\nsrun ./app", "cannot be read"),
        ("f() { f; f; }\nf\nsrun ./app", "too long"),
    ] {
        let (launches, notes) = read(body, &around);
        assert!(
            launches.is_empty() && notes.faults.is_empty(),
            "{body}\n{launches:?}\n{notes:?}"
        );
        assert!(
            notes
                .unresolved
                .iter()
                .any(|line| line.why.contains(reason)),
            "{body}\n{notes:?}"
        );
    }
}

#[test]
fn an_unknown_that_decides_nothing_does_not_stop_the_judgement() {
    let (_scratch, around) = job_folder();
    for body in [
        "srun -n $(nproc) -o out.$SLURM_JOB_ID ./app -in $1 $(date +%s)",
        "export RUN=/tmp/$SLURM_JOB_ID\nsrun hostname\nsrun mpidoctor preflight ./app || exit\nsrun ./app",
        "make\nif [ -f restart ]; then srun ./app -r; else srun ./app; fi",
        "while read x; do srun ./app $x; done < list",
        "for f in *.in; do srun ./app $f; done",
        "setenv A b\nset exe = ./app\nsrun $exe",
    ] {
        let (launches, notes) = read(body, &around);
        assert_eq!(launches.len(), 1, "{body}\n{notes:?}");
        assert_eq!(launches[0].line.programs[0].program, "./app");
    }
}

#[test]
fn a_python_script_that_nothing_makes_is_missing() {
    let (_scratch, around) = job_folder();
    let (_, notes) = read("echo start > log\nsrun python3 -u run.py", &around);
    assert!(
        matches!(&notes.faults[..], [ScriptFault::ProgramMissing { program, .. }] if program == "run.py"),
        "{notes:?}"
    );
}

#[test]
fn a_pbs_job_starts_at_home() {
    let (scratch, mut around) = job_folder();
    around
        .environment
        .set("HOME", scratch.folder("home").to_str().unwrap());
    let read = |body| {
        read_script(
            "job",
            &format!("#!/bin/sh\n#PBS -l select=2\n{body}\n"),
            &around,
            None,
            true,
        )
    };
    assert_eq!(read("cd $PBS_O_WORKDIR\nmpirun ./app").0.len(), 1);
    assert!(matches!(
        read("mpirun ./app").1.faults[..],
        [ScriptFault::ProgramMissing { .. }]
    ));
}

#[test]
fn a_wrapper_is_followed_to_what_it_starts() {
    let (scratch, around) = job_folder();
    let text = "export A=${0%/*}/lib\nB=2 exec \"$(dirname \"$0\")/app\" \"$@\"\necho never\n";
    let commands = script_commands(
        &scratch.join("wrap").into(),
        text,
        &["x y".into()],
        &around,
        true,
    )
    .unwrap();
    assert_eq!(commands.len(), 1);
    assert_eq!(
        commands[0].words,
        [
            Some(format!("{}/app", scratch.display())),
            Some("x y".into())
        ]
    );
    assert_eq!(
        commands[0].around.environment.get("A"),
        scratch.join("lib").to_str()
    );
}

#[test]
fn no_script_makes_the_reader_panic_or_hang() {
    let (_scratch, around) = job_folder();
    let piece = r#"(if|then|fi|for|in|do|done|case|esac|f|srun|\./app|eval|export|test|source|x=|x|é|\[\[?|\]\]?|\$[x({@]?|[(){}"'`\\;&|<>#~*:-]| | | |\n|\n){0,30}"#;
    proptest!(ProptestConfig { cases: 500, failure_persistence: None, ..Default::default() }, |(body in piece)| {
        read(&body, &around);
    });
    for body in [
        "(".repeat(100_000),
        "$(".repeat(100_000),
        "x='eval $x'; eval $x".into(),
        format!("x=a;{}", "x=$x$x;".repeat(200)),
    ] {
        assert!(read(&body, &around).0.is_empty());
    }
}
