//! No damaged input may crash or hang a parser, or the rules and reports behind it.
//!
//! Launch lines and batch scripts have such tests in `tests/launch`, and fatbins in `src/probe/gpu`.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use goblin::elf::Elf;
use mpidoctor::bundle::{self, Bundle, Privacy};
use mpidoctor::facts::program::Machine;
use mpidoctor::live::event::Event;
use mpidoctor::live::record::{Decoded, Decoder, Encoder};
use mpidoctor::probe::loader::cache::Cache;
use mpidoctor::rules::catalogue::site;
use mpidoctor::rules::diff::{Side, compare};
use mpidoctor::rules::{self, Catalogue};
use mpidoctor::{hostlist, report};

use crate::mutation::{Damage, cases};
use crate::support::{Cmd, Mpi, Scratch, bash, mpidoctor, repo};

/// Runs every case, and names the seed of each that panics.
fn each_case(usual: u64, test: impl Fn(&mut Damage)) {
    let failed = cases(usual).filter_map(|mut damage| {
        catch_unwind(AssertUnwindSafe(|| test(&mut damage)))
            .is_err()
            .then_some(damage.seed)
    });
    let failed: Vec<_> = failed.take(8).collect();
    assert!(failed.is_empty(), "MPIDOCTOR_FUZZ_SEED: {failed:?}");
}

#[track_caller]
fn assert_survives(command: Cmd) {
    let ended = command
        .under(["prlimit", "--data=300000000", "--cpu=10"])
        .run();
    assert!(
        ended.status <= 2 && !ended.prints("panicked") && !ended.prints("\u{1b}"),
        "{ended}"
    );
}

/// The headers, and each section that is small enough to be a table.
fn tables_of(file: &[u8]) -> Vec<Range<usize>> {
    let elf = Elf::parse(file).unwrap();
    let sections = elf
        .section_headers
        .iter()
        .filter_map(|section| section.file_range());
    let headers = [
        16..64,
        64..64 + 56 * elf.program_headers.len(),
        elf.header.e_shoff as usize..file.len(),
    ];
    sections.chain(headers.clone()).chain(headers).collect()
}

#[test]
fn elf_files() {
    let scratch = Scratch::new();
    let build = r#"set -e; echo 'V1 { global: *; };' >map
        echo 'float x[64]; __thread int t; int MPI_Init(); int solve(void) { for (int i = 0; i < 64; i++) x[i] *= t; return MPI_Init(); }' |
            gcc -xc - -O3 -march=x86-64-v4 -frecord-gcc-switches -fPIC -shared -Wl,--version-script=map,--hash-style=both -lmpich -o libsolver.so
        echo 'int solve(void); int main(void) { return solve(); }' | gcc -xc - -L. -lsolver -Wl,-rpath,'$ORIGIN' -o app"#;
    bash(build).current_dir(&scratch).run().assert_success();
    let files = ["app", "libsolver.so"].map(|name| (name, fs::read(scratch.join(name)).unwrap()));
    each_case(40, |damage| {
        let chosen = damage.below(2);
        for (index, (name, good)) in files.iter().enumerate() {
            scratch.script(
                name,
                if index == chosen {
                    damage.binary(good, &tables_of(good))
                } else {
                    good.clone()
                },
            );
        }
        assert_survives(
            mpidoctor()
                .args(["check", "--static", "--cpu", "haswell", "./app"])
                .current_dir(&scratch),
        );
    });
}

#[test]
fn the_loaders_cache() {
    let scratch = Scratch::new();
    let good = ["new", "compat"].map(|format| {
        let write = Cmd::new("ldconfig")
            .args(["-X", "-i", "-c", format, "-C"])
            .arg(scratch.join(format));
        write.run().assert_success();
        fs::read(scratch.join(format)).unwrap()
    });
    let find = |bytes, name| {
        Cache::parse(bytes).find(name, Machine::X86_64, &["glibc-hwcaps/x86-64-v3".into()])
    };
    assert!(
        good.iter()
            .all(|bytes| find(bytes.clone(), "libc.so.6").is_some())
    );
    each_case(500, |damage| {
        let good = &good[damage.below(2)];
        // Every search starts at the entry in the middle.
        let middle = 48 + 24 * (u32::from_le_bytes(good[20..24].try_into().unwrap()) as usize / 2);
        let bytes = damage.binary(good, &[0..48, middle..middle + 24, 0..good.len()]);
        find(
            bytes,
            damage.pick(&["libc.so.6", "", "libmpi.so.99999999999999999999"]),
        );
    });
}

#[test]
fn parameter_files() {
    let scratch = Scratch::new();
    let hello = Mpi::OpenMpi50.hello(&scratch);
    let good = "# ours\nbtl = self,sm,tcp\npml=^ucx\nbtl_tcp_if_include = \"lo,10.0.0.0/8\"\n--mca coll ^hcoll -x A=1\n\
        mca_base_env_list = A=1;B\nhwloc_base_cpu_list = 0-3:2\n[section]\nUCX_TLS=rc,sm\nUCX_NET_DEVICES=mlx5_0:1\n";
    each_case(20, |damage| {
        for name in [
            ".openmpi/mca-params.conf",
            ".prte/mca-params.conf",
            ".pmix/mca-params.conf",
            "ucx.conf",
        ] {
            scratch.write(name, damage.text(good.as_bytes()));
        }
        let check = mpidoctor()
            .args(["check", "--static"])
            .arg(&hello)
            .mpi(Mpi::OpenMpi50);
        assert_survives(check.env("HOME", &*scratch).current_dir(&scratch));
    });
}

#[test]
fn host_lists() {
    let expanded = |list: &str| -> BTreeSet<String> {
        let pattern = regex::Regex::new(r"([^,\[]*)(?:\[([^\]]*)\])?(?:,|$)").unwrap();
        let mut hosts = BTreeSet::new();
        for part in pattern.captures_iter(list) {
            let Some(ranges) = part.get(2) else {
                hosts.insert(part[1].to_owned());
                continue;
            };
            for range in ranges.as_str().split(',') {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let numbers = first.parse::<u64>().unwrap()..=last.parse().unwrap();
                hosts
                    .extend(numbers.map(|number| format!("{}{number:01$}", &part[1], first.len())));
            }
        }
        hosts
    };
    each_case(200, |damage| {
        let host = |damage: &mut Damage| {
            let number =
                damage.pick(&[0, 7, 97, 998, u128::from(u64::MAX) - 1]) + damage.below(4) as u128;
            format!(
                "{}{number:02$}{}",
                damage.pick(&["n", "n0x", "gpu-"]),
                damage.pick(&["", "", "", ".ib"]),
                damage.below(5)
            )
        };
        let hosts: BTreeSet<_> = (0..=damage.below(30)).map(|_| host(damage)).collect();
        assert_eq!(expanded(&hostlist::fold(&hosts)), hosts);
    });
}

#[test]
fn rank_records() {
    let lines = ["short".to_owned(), "é".repeat(700), "x".repeat(460)];
    let records = lines
        .iter()
        .zip(1..)
        .flat_map(|(line, sender)| Encoder::new(sender).encode(&Event::Output(line.clone())));
    let good = records.collect::<Vec<_>>().concat();
    let last = Encoder::new(9)
        .encode(&Event::Output("short".into()))
        .concat();
    each_case(300, |damage| {
        let mut senders = Vec::new();
        let mut note = |decoded| {
            if let Decoded::Event { sender, event } = decoded {
                assert!(
                    matches!(&event, Event::Output(line) if lines.contains(line)),
                    "invented: {event:?}"
                );
                senders.push(sender);
            }
        };
        let mut stream = good.clone();
        let at = damage.below(good.len() - 200);
        stream.splice(at..at + 200, damage.text(&good[at..at + 200]));
        stream.extend(&last);
        let mut decoder = Decoder::default();
        stream
            .chunks(1 + damage.below(900))
            .for_each(|bytes| decoder.feed(bytes, &mut note));
        decoder.finish(&mut note);
        assert_eq!(senders.last(), Some(&9), "damage spoiled a later record");
    });
}

#[test]
fn site_files() {
    let good = ["scratch-offline", "library-missing"]
        .map(|id| fs::read(repo(format!("fixtures/bundles/site/{id}.toml"))).unwrap());
    each_case(300, |damage| {
        let chosen = damage.pick(&good);
        let text = String::from_utf8_lossy(&damage.text(&chosen)).into_owned();
        if let Err(mistake) = site::add(&mut Catalogue::default(), "ours", &text) {
            assert!(
                (1..=text.lines().count() + 1).contains(&mistake.line),
                "{mistake:?}"
            );
        }
    });
}

fn sample_bundles() -> Vec<Vec<u8>> {
    let files = fs::read_dir(repo("fixtures/bundles")).unwrap().flatten();
    let mut files: Vec<_> = files
        .map(|entry| entry.path())
        .filter(|path| bundle::is_bundle(path))
        .collect();
    files.sort();
    files
        .iter()
        .map(|path| bundle::encode(&bundle::read(path).unwrap()).unwrap())
        .collect()
}

#[test]
fn bytes_of_bundles() {
    let good = fs::read(repo("fixtures/bundles/format-1.json")).unwrap();
    let solid = |bytes: &[u8]| {
        bytes
            .split(u8::is_ascii_whitespace)
            .collect::<Vec<_>>()
            .concat()
    };
    each_case(100, |damage| {
        let at = 100 + damage.below(good.len() - 200);
        let bytes = [
            &good[..at],
            &damage.text(&good[at..at + 60]),
            &good[at + 60..],
        ]
        .concat();
        assert!(
            bundle::decode(&bytes[..]).is_err() || solid(&bytes) == solid(&good),
            "damage went unseen"
        );
    });
}

#[test]
fn facts_of_bundles() {
    let catalogue = Catalogue::default();
    let samples: Vec<_> = sample_bundles()
        .iter()
        .map(|bytes| bundle::decode(&bytes[..]).unwrap())
        .collect();
    let judged = std::sync::atomic::AtomicUsize::new(0);
    each_case(30, |damage| {
        let good = &samples[damage.below(samples.len())];
        let mut data = serde_json::to_value(good).unwrap();
        // Each part by itself, so that a number too large for one does not spare the others.
        for (name, part) in data["facts"].as_object_mut().unwrap() {
            let mut changed = part.clone();
            let rarity = damage.pick(&[4, 15, 60, 1000]);
            damage.json(&mut changed, rarity);
            if serde_json::from_value::<mpidoctor::facts::Facts>(
                serde_json::json!({ name: changed }),
            )
            .is_ok()
            {
                judged.fetch_add(
                    usize::from(*part != changed),
                    std::sync::atomic::Ordering::Relaxed,
                );
                *part = changed;
            }
        }
        let bad: Bundle = serde_json::from_value(data).unwrap();
        let [good_side, bad_side] = [good, &bad].map(|bundle| Side {
            name: "side".into(),
            facts: &bundle.facts,
            diagnosis: bundle.diagnose(&catalogue),
        });
        for diagnosis in [
            &bad_side.diagnosis,
            &compare(&good_side, &bad_side, &catalogue),
        ] {
            assert!(
                !(report::html::render(diagnosis) + &report::markdown::render(diagnosis))
                    .contains('\u{1b}')
            );
        }
        if damage.below(20) == 0 {
            bundle::protect(
                bad.clone(),
                &Privacy {
                    mask: true,
                    ..Privacy::default()
                },
            )
            .unwrap();
        }
    });
    assert!(
        judged.into_inner() > 40,
        "the damage did not reach the rules"
    );
}

#[test]
fn logs() {
    let catalogue = Catalogue::default();
    let fragments: Vec<_> = catalogue
        .pages()
        .flat_map(|page| &page.signatures)
        .map(|signature| signature.text.as_str())
        .collect();
    let scanner = mpidoctor::probe::log::Scanner::new(&catalogue);
    let prefixes = [
        "",
        "12: ",
        "[nid001:4242] ",
        "[1,3]<stderr>:",
        "srun: error: n[1-3]: tasks 0-7: ",
        "> ",
        "\u{1b}[31m",
        "rank 0 of 1\n",
    ];
    each_case(20, |damage| {
        let lines = (0..200).flat_map(|_| {
            let line = format!(
                "{}{} 1 /a/b.so\n",
                damage.pick(&prefixes),
                damage.pick(&fragments)
            );
            if damage.below(2) == 0 {
                damage.text(line.as_bytes())
            } else {
                line.into_bytes()
            }
        });
        let mut facts = mpidoctor::facts::Facts::default();
        facts
            .logs
            .files
            .push(scanner.scan("log", &lines.collect::<Vec<_>>()[..]));
        assert!(!rules::diagnose(&facts, &catalogue).findings.is_empty());
    });
}
