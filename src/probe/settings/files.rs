//! Parameter files. Each function returns its settings with the strongest first.

use crate::facts::host::is_distributions;
use crate::facts::settings::{Setting, Source};
use crate::facts::{Facts, FilePath};
use crate::probe::system;

/// Far more than a real file has.
const MOST_SETTINGS: usize = 2000;

pub fn open_mpi_overrides(facts: &Facts) -> Vec<Setting> {
    let file =
        open_mpi_folder(facts).map(|folder| folder.child("openmpi-mca-params-override.conf"));
    let mut settings = read_all(file, "OMPI_MCA_");
    for setting in &mut settings {
        if let Source::File { path, line } = setting.source.clone() {
            setting.source = Source::OverrideFile { path, line };
        }
    }
    settings
}

pub fn open_mpi(facts: &Facts) -> Vec<Setting> {
    let Some(folder) = open_mpi_folder(facts) else {
        return Vec::new();
    };
    let named = |parameter: &str| {
        let list = facts
            .environment
            .non_empty(&format!("OMPI_MCA_{parameter}"))?;
        Some(
            list.split([',', ':'])
                .map(|path| facts.directory.child(path))
                .collect::<Vec<_>>(),
        )
    };
    let usual = || {
        in_home(facts, ".openmpi/mca-params.conf")
            .into_iter()
            .chain([folder.child("openmpi-mca-params.conf")])
            .collect()
    };
    let tune_files = ["mca_base_envar_file_prefix", "mca_base_param_file_prefix"]
        .into_iter()
        .filter_map(named)
        .flatten();
    let files = named("mca_base_param_files")
        .or_else(|| named("mca_param_files"))
        .unwrap_or_else(usual);
    read_all(tune_files.chain(files), "OMPI_MCA_")
}

pub fn prrte(facts: &Facts) -> Vec<Setting> {
    let is_five = facts
        .mpi()
        .and_then(|mpi| mpi.version.as_ref())
        .is_some_and(|version| version.major() >= 5);
    let Some(folder) = open_mpi_folder(facts).filter(|_| is_five) else {
        return Vec::new();
    };
    read_all(
        in_home(facts, ".prte/mca-params.conf")
            .into_iter()
            .chain([folder.child("prte-mca-params.conf")]),
        "PRTE_MCA_",
    )
}

pub fn pmix(facts: &Facts) -> Vec<Setting> {
    let own = etc_beside(facts, "libpmix");
    let Some(folder) = own.or_else(|| open_mpi_folder(facts).cloned()) else {
        return Vec::new();
    };
    read_all(
        in_home(facts, ".pmix/mca-params.conf")
            .into_iter()
            .chain([folder.child("pmix-mca-params.conf")]),
        "PMIX_MCA_",
    )
}

pub fn ucx(facts: &Facts) -> Vec<Setting> {
    let Some(etc) = etc_beside(facts, "libucs") else {
        return Vec::new();
    };
    let chosen = facts
        .environment
        .non_empty("UCX_CONFIG_DIR")
        .map(|folder| facts.directory.child(folder));
    let mut folders: Vec<_> = [
        Some(facts.directory.clone()),
        chosen,
        in_home(facts, ""),
        Some(etc.child("ucx")),
    ]
    .into_iter()
    .flatten()
    .collect();
    folders.dedup();
    read_all(folders.iter().map(|folder| folder.child("ucx.conf")), "")
}

fn open_mpi_folder(facts: &Facts) -> Option<&FilePath> {
    Some(&facts.mpi()?.open_mpi.as_ref()?.configuration)
}

fn in_home(facts: &Facts, name: &str) -> Option<FilePath> {
    Some(FilePath::from(facts.environment.non_empty("HOME")?).child(name))
}

/// The configuration folder of the installation that a loaded library is from.
fn etc_beside(facts: &Facts, stem: &str) -> Option<FilePath> {
    let path = facts.libraries.find(stem)?.1.real_path.as_ref()?;
    Some(if is_distributions(path) {
        "/etc".into()
    } else {
        path.folder().folder().child("etc")
    })
}

fn read_all(files: impl IntoIterator<Item = FilePath>, prefix: &str) -> Vec<Setting> {
    let read = |path: FilePath| parse(&system::read_text(&path).unwrap_or_default(), &path, prefix);
    files.into_iter().flat_map(read).collect()
}

/// Of two lines for one name, the later wins.
fn parse(text: &str, path: &FilePath, prefix: &str) -> Vec<Setting> {
    // A section of ucx.conf applies only to the hardware that it names.
    let lines = text
        .lines()
        .map(str::trim)
        .enumerate()
        .take_while(|(_, line)| !line.starts_with('['));
    let settings = lines.flat_map(|(index, line)| {
        assignments(line)
            .into_iter()
            .map(move |(name, value)| Setting {
                variable: format!("{prefix}{name}"),
                value: value.trim_matches(['"', '\'']).into(),
                source: Source::File {
                    path: path.clone(),
                    line: index + 1,
                },
            })
    });
    let mut settings: Vec<_> = settings.take(MOST_SETTINGS).collect();
    settings.reverse();
    settings
}

/// `name = value`, or a tune file's `--mca name value --mca name value`.
fn assignments(line: &str) -> Vec<(&str, &str)> {
    if line.starts_with('-') {
        let words: Vec<_> = line.split_whitespace().collect();
        let options = words
            .windows(3)
            .filter(|option| matches!(option[0], "-mca" | "--mca"));
        return options.map(|option| (option[1], option[2])).collect();
    }
    let is_name = |name: &str| {
        !name.is_empty()
            && name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    let pair = line
        .split_once('=')
        .map(|(name, value)| (name.trim(), value.trim()));
    pair.filter(|(name, _)| is_name(name)).into_iter().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn later_lines_come_first_and_comments_are_skipped() {
        let text = "# btl = none\r\nbtl = tcp\r\n--mca pml ob1 -x A=1 -mca osc sm\nbtl=\"self\"\n[Grace]\npml = ucx";
        let found: Vec<_> = super::parse(text, &"f".into(), "OMPI_MCA_")
            .iter()
            .map(ToString::to_string)
            .collect();
        assert_eq!(
            found,
            [
                "btl = self (f, line 4)",
                "osc = sm (f, line 3)",
                "pml = ob1 (f, line 3)",
                "btl = tcp (f, line 2)"
            ]
        );
    }
}
