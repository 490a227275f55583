//! Changes of environment as shell lines that are safe to `eval`, whatever the values hold.

use crate::facts::Environment;
use crate::facts::environment::{EnvChange, EnvOp};
use crate::facts::launch::is_variable_name;
use crate::text::{printable, shell_word};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    /// sh, bash, ksh and zsh
    #[value(alias = "bash", alias = "zsh", alias = "ksh")]
    Sh,
    /// csh and tcsh
    #[value(alias = "tcsh")]
    Csh,
}

/// For csh a prepend must have been made a plain assignment: see [`script`].
pub fn change(change: &EnvChange, shell: Shell) -> String {
    let EnvChange { name, op, value } = change;
    if !is_variable_name(name) {
        return comment(
            &format!("no shell can name the variable {name}; change it with env"),
            shell,
        );
    }
    match (shell, op) {
        (Shell::Sh, EnvOp::Unset) => format!("unset {name}"),
        (Shell::Sh, EnvOp::Set) => format!("export {name}={}", shell_word(value)),
        (Shell::Sh, EnvOp::Prepend) => format!(
            "export {name}={}\"${{{name}:+:${name}}}\"",
            shell_word(value)
        ),
        (Shell::Csh, EnvOp::Unset) => format!("unsetenv {name};"),
        (Shell::Csh, _) => format!("setenv {name} {};", csh_word(value)),
    }
}

/// csh's `eval` joins all lines into one, where a `#` would hide the rest; its null command does not.
pub fn comment(text: &str, shell: Shell) -> String {
    match shell {
        Shell::Sh => format!("# {}", printable(text)),
        Shell::Csh => format!(
            ": {};",
            csh_word(&format!("# {}", printable(text).replace(['\'', '!'], "")))
        ),
    }
}

/// Groups of changes, each under its comments. `environment` is the one that they will be applied to.
pub fn script(
    groups: &[(Vec<String>, Vec<EnvChange>)],
    environment: &Environment,
    shell: Shell,
) -> String {
    let mut environment = environment.clone();
    let mut lines = Vec::new();
    for (comments, changes) in groups {
        lines.extend(comments.iter().map(|text| comment(text, shell)));
        for step in changes {
            environment.apply(step);
            // csh cannot mention a variable that may be unset, even in a branch that is not taken.
            let whole = environment.get(&step.name).filter(|_| shell == Shell::Csh);
            lines.push(change(
                &whole.map_or_else(|| step.clone(), |value| EnvChange::set(&step.name, value)),
                shell,
            ));
        }
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// csh expands history even inside single quotes, and ends them at a newline.
fn csh_word(word: &str) -> String {
    format!(
        "'{}'",
        word.replace('\'', r"'\''")
            .replace('!', r"'\!'")
            .replace('\n', "\\\n")
    )
}
