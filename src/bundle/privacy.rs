//! Makes a bundle fit to leave the machine. It walks all of the data, so new facts are covered unasked.

use std::net::IpAddr;

use serde_json::Value;

use super::Bundle;
use super::addresses::{Addresses, Field};
use super::names::Names;
use super::rewrite::Rewritten;
use super::secrets::{self, Secrets, WITHHELD};
use crate::error::{Error, Result};

const USER_VARIABLES: [&str; 4] = ["USER", "LOGNAME", "SLURM_JOB_USER", "SUDO_USER"];

/// What to mask, beyond the secrets that always go.
#[derive(Debug, Clone, Default)]
pub struct Privacy {
    /// User names, host names and IP addresses.
    pub mask: bool,
    /// The account's name, which the environment may lack.
    pub user: Option<String>,
    /// Other text, such as a project's name.
    pub hide: Vec<String>,
}

pub fn protect(mut bundle: Bundle, privacy: &Privacy) -> Result<Bundle> {
    let failed = |error| Error::new(format!("the facts cannot be put in a bundle: {error}"));
    let (mut secrets, mut names) = (Secrets::default(), Names::default());
    let mut addresses = Addresses::default();
    privacy.hide.iter().for_each(|text| names.hidden(text));
    if privacy.mask {
        learn_own_names(&bundle, privacy, &mut names, &mut addresses);
    }
    let variables = bundle.facts.environment.iter();
    bundle.variables_left_out += variables
        .filter(|(name, _)| !secrets::may_hold(name))
        .count();
    bundle.is_masked |= privacy.mask;

    let mut data = serde_json::to_value(&bundle).map_err(failed)?;
    visit(&mut data, "", &mut |key, value| match value {
        // The program's, and that of each odd node of a job.
        Value::Object(variables) if key == "environment" && !is_change(variables) => {
            variables.retain(|name, value| {
                secrets.learn(name, value.as_str().unwrap_or_default());
                secrets::may_hold(name)
            });
        }
        _ => withhold_variable(value, &mut secrets),
    });
    visit(&mut data, "", &mut |key, value| match value {
        Value::Array(items) => {
            withhold_labelled_words(items, &secrets);
            secrets.learn_keys(items.iter().filter_map(Value::as_str));
        }
        Value::String(text) if privacy.mask => {
            if holds_hosts(key) {
                names.hosts(text);
            }
            names.find_in(text);
            addresses.find_in(text, field(key));
        }
        Value::Object(option)
            if privacy.mask && option.get("role").is_some_and(|role| role == "hosts") =>
        {
            let lists = option
                .get("values")
                .and_then(Value::as_array)
                .into_iter()
                .flatten();
            lists
                .filter_map(Value::as_str)
                .for_each(|list| names.hosts(list));
        }
        _ => {}
    });
    let bundle: Bundle = serde_json::from_value(data).map_err(failed)?;
    let mask = names.masker();
    let edit = |text: &str| {
        let edited = mask(&addresses.mask(&secrets.clean(text)));
        // A field that holds an address must still hold one, whatever `--hide` made of it.
        let is_address = |text: &str| text.parse::<IpAddr>().is_ok();
        if is_address(text) && !is_address(&edited) {
            "0.0.0.0".into()
        } else {
            edited
        }
    };
    serde_json::to_value(Rewritten(&bundle, &edit))
        .and_then(serde_json::from_value)
        .map_err(failed)
}

/// These come first, so that they get the same masks in every bundle.
fn learn_own_names(
    bundle: &Bundle,
    privacy: &Privacy,
    names: &mut Names,
    addresses: &mut Addresses,
) {
    let environment = &bundle.facts.environment;
    let users = USER_VARIABLES
        .iter()
        .filter_map(|name| environment.get(name));
    users
        .chain(privacy.user.as_deref())
        .for_each(|user| names.user(user));
    names.hosts(&bundle.facts.host.name);
    for setting in &bundle.facts.settings.all {
        addresses.find_in(&setting.value, field(&setting.variable));
    }
}

/// Whether a field or a variable of this name holds a host or a list of them.
fn holds_hosts(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let last_word = key.rsplit('_').next().unwrap_or_default();
    matches!(
        last_word,
        "host" | "hosts" | "hostname" | "nodename" | "nodelist" | "node" | "nodes"
    ) || key.contains("nodelist_")
        || matches!(
            key.as_str(),
            "slurm_cluster_name" | "slurm_topology_addr" | "lmod_system_name"
        )
}

fn field(key: &str) -> Field {
    let key = key.to_ascii_lowercase();
    match key.rsplit('_').next().unwrap_or_default() {
        "address" | "from" | "to" | "addr" | "ipaddr" | "ip" => Field::Address,
        "version" | "ver" | "release" => Field::Release,
        _ if holds_hosts(&key) => Field::Address,
        _ => Field::Other,
    }
}

/// Calls `each` on every value, with the name of the field that holds it or its list.
fn visit(value: &mut Value, key: &str, each: &mut impl FnMut(&str, &mut Value)) {
    each(key, value);
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, key, each)),
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(key, field)| visit(field, key, each)),
        _ => {}
    }
}

/// Settings, and the changes that launch lines and wrappers make, are objects with a name and a value.
fn withhold_variable(object: &mut Value, secrets: &mut Secrets) {
    let name = match (&object["variable"], &object["name"], &object["op"]) {
        (Value::String(name), _, _) | (_, Value::String(name), Value::String(_)) => name.clone(),
        _ => return,
    };
    if let Some(Value::String(value)) = object.get_mut("value")
        && !secrets::may_hold(&name)
        && !value.is_empty()
    {
        secrets.learn(&name, value);
        *value = WITHHELD.into();
    }
}

fn withhold_labelled_words(words: &mut [Value], secrets: &Secrets) {
    for index in (1..words.len()).rev() {
        if let (Value::String(before), Value::String(word)) = (&words[index - 1], &words[index])
            && secrets.is_labelled_by(before, word)
        {
            words[index] = WITHHELD.into();
        }
    }
}

/// A wrapper's `environment` is a list of changes, and not a map of variables.
fn is_change(object: &serde_json::Map<String, Value>) -> bool {
    object.len() == 3
        && ["name", "op", "value"]
            .iter()
            .all(|key| object.contains_key(*key))
}
