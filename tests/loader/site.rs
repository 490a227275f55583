//! A scratch folder of tiny real libraries, built by a few lines of shell.

use crate::oracle::{Entry, agree, predicted, traced};
use crate::support::{Cmd, MPIDOCTOR, Output, Scratch, bash, build_script};

/// `lib PATH ARGS...` and `app ARGS...` need whatever libraries their arguments name.
const PRELUDE: &str = r#"
lib() { library "$1" -nostdlib "$(code 'int filler;')" "${@:2}"; }
app() { plain_cc app "$(code 'int main(void) { return 0; }')" "$@"; }
"#;

pub struct Site(pub Scratch);

impl Site {
    #[track_caller]
    pub fn build(script: &str) -> Self {
        let site = Self(Scratch::new());
        build_script(None, &format!("{PRELUDE}{script}"))
            .current_dir(&site.0)
            .run()
            .assert_success();
        site
    }

    fn shell(&self, script: &str) -> Cmd {
        bash(script)
            .current_dir(&self.0)
            .env("MPIDOCTOR", MPIDOCTOR)
    }

    /// Runs the shell lines `setup` and then mpidoctor.
    #[track_caller]
    pub fn mpidoctor(&self, setup: &str, arguments: &str) -> Output {
        self.shell(&format!("set -e\n{setup}\nexec \"$MPIDOCTOR\" {arguments}"))
            .run()
    }

    /// The load order of `program` after the shell lines `setup`, on which ld.so and mpidoctor must agree.
    #[track_caller]
    pub fn order_of(&self, program: &str, setup: &str) -> Order {
        let trace = self
            .shell(&format!(
                "set -e\n{setup}\nLD_TRACE_LOADED_OBJECTS=1 exec {program}"
            ))
            .run();
        trace.assert_success();
        let model = self.mpidoctor(setup, &format!("libs --format json {program}"));
        let entries = traced(&trace);
        if let Err(difference) = agree(&entries, &predicted(&model)) {
            panic!("{difference}\n{trace}");
        }
        Order(entries)
    }

    #[track_caller]
    pub fn order(&self, setup: &str) -> Order {
        self.order_of("./app", setup)
    }
}

/// An agreed load order. Asserting on it shows that the scenario exercises the rule that it means to.
#[derive(Debug)]
pub struct Order(Vec<Entry>);

impl Order {
    fn count(&self, ending: &str) -> usize {
        self.0
            .iter()
            .filter(|entry| matches!(entry, Entry::Found(path) if path.ends_with(ending)))
            .count()
    }

    #[track_caller]
    pub fn loads(self, ending: &str) -> Self {
        assert!(
            self.count(ending) == 1,
            "expected {ending} once in {self:?}"
        );
        self
    }

    #[track_caller]
    pub fn skips(self, ending: &str) -> Self {
        assert!(
            self.count(ending) == 0,
            "did not expect {ending} in {self:?}"
        );
        self
    }

    #[track_caller]
    pub fn misses(self, name: &str) -> Self {
        assert!(
            self.0.contains(&Entry::Missing(name.into())),
            "expected {name} to be missing from {self:?}"
        );
        self
    }
}
