//! Collects the standard `OTEL_*` variables from every layer.
//!
//! An inherited variable may be meant for the server, so a bad value in it is only a warning, as
//! the OpenTelemetry specification asks. A bad value that was given to toolspan itself is an error.

use std::collections::BTreeMap;
use std::sync::Once;

use anyhow::{Result, bail};
use log::warn;

use super::options::SHORTHANDS;
use super::sources::{Layer, Sources};

pub struct Setting {
    pub name: String,
    pub value: String,
    /// Whether it came from an option such as `--otlp-header`, whose value is taken literally.
    pub is_shorthand: bool,
    pub layer: Layer,
    pub origin: String,
    is_inherited: bool,
    /// All signals read the same variables, but a bad value should be reported once.
    first_warning: Once,
}

/// The settings by variable name, in groups from the strongest to the weakest.
pub struct Variables(Vec<BTreeMap<String, Vec<Setting>>>);

impl Variables {
    pub fn new(sources: &Sources) -> Result<Self> {
        let standard = sources.environment.0.iter().filter(|(name, _)| name.starts_with("OTEL_"));
        let inherited = standard.map(|(name, value)| Setting {
            value: value.clone(),
            origin: name.clone(),
            name: name.clone(),
            is_shorthand: false,
            is_inherited: true,
            first_warning: Once::new(),
            layer: Layer::Environment,
        });
        // Within a group, the later of two settings wins.
        let given = |layer| {
            anyhow::Ok(
                from_otel_option(sources, layer)?
                    .into_iter()
                    .chain(from_shorthands(sources, layer))
                    .collect(),
            )
        };
        let groups = [
            given(Layer::Flags)?,
            given(Layer::Environment)?,
            inherited.collect(),
            given(Layer::File)?,
        ];
        let by_name = |group: Vec<Setting>| {
            let mut named = BTreeMap::<_, Vec<_>>::new();
            for setting in group {
                named.entry(setting.name.clone()).or_default().push(setting);
            }
            named
        };
        Ok(Self(groups.into_iter().map(by_name).collect()))
    }

    /// Returns the strongest valid value. Within a layer, an earlier name overrides a later one.
    pub fn get<T>(
        &self,
        names: &[&str],
        parse: impl Fn(&Setting) -> Result<T, String>,
    ) -> Result<Option<T>> {
        self.settings(names).find_map(|setting| setting.parsed(&parse).transpose()).transpose()
    }

    /// Returns every valid value, from the strongest to the weakest.
    pub fn all<T>(
        &self,
        names: &[&str],
        parse: impl Fn(&Setting) -> Result<T, String>,
    ) -> Result<Vec<T>> {
        self.settings(names).filter_map(|setting| setting.parsed(&parse).transpose()).collect()
    }

    /// Returns each variable's strongest setting. Headers and attributes are merged across layers,
    /// so all of their settings are returned.
    pub fn in_force(&self) -> Vec<&Setting> {
        let mut settings = Vec::from_iter(
            self.0.iter().flat_map(BTreeMap::values).flat_map(|given| given.iter().rev()),
        );
        settings.sort_by_key(|setting| &setting.name);
        let adds_up = |name: &str| name.ends_with("_HEADERS") || name.ends_with("_ATTRIBUTES");
        settings
            .dedup_by(|weaker, stronger| weaker.name == stronger.name && !adds_up(&weaker.name));
        settings
    }

    fn settings<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a Setting> {
        self.0
            .iter()
            .filter_map(|group| names.iter().find_map(|name| group.get(*name)))
            .flat_map(|given| given.iter().rev())
    }
}

impl Setting {
    /// Returns the option that is short for this variable, or else the variable's name.
    pub fn option(&self) -> &str {
        let shorthand = SHORTHANDS.iter().find(|(_, variable)| *variable == self.name);
        shorthand.map_or(&self.name, |(option, _)| option)
    }

    pub fn keyword(&self) -> String {
        self.value.trim().to_lowercase()
    }

    fn parsed<T>(&self, parse: impl Fn(&Self) -> Result<T, String>) -> Result<Option<T>> {
        match parse(self) {
            Ok(value) => return Ok(Some(value)),
            Err(reason) if self.is_inherited => {
                self.first_warning.call_once(|| warn!("ignoring {}: {reason}", self.origin))
            }
            Err(reason) => bail!("{}: {reason}", self.origin),
        }
        Ok(None)
    }
}

fn from_shorthands(sources: &Sources, layer: Layer) -> Vec<Setting> {
    let settings = |(option, name): (&'static str, &'static str)| {
        sources.values(layer, option).into_iter().map(move |value| Setting {
            name: name.into(),
            value,
            is_shorthand: true,
            origin: sources.origin(layer, option),
            is_inherited: false,
            first_warning: Once::new(),
            layer,
        })
    };
    SHORTHANDS.into_iter().flat_map(settings).collect()
}

fn from_otel_option(sources: &Sources, layer: Layer) -> Result<Vec<Setting>> {
    let origin = sources.origin(layer, "otel");
    let setting = |pair: String| match pair
        .split_once('=')
        .map(|(name, value)| (name.trim().to_uppercase(), value))
    {
        Some((name, value)) if name.starts_with("OTEL_") => Ok(Setting {
            origin: format!("{origin} {name}"),
            name,
            value: value.into(),
            is_shorthand: false,
            is_inherited: false,
            first_warning: Once::new(),
            layer,
        }),
        Some((name, _)) => bail!("{origin}: `{name}` does not start with OTEL_"),
        None => bail!("{origin}: write NAME=VALUE, such as OTEL_TRACES_SAMPLER=always_on"),
    };
    sources.values(layer, "otel").into_iter().map(setting).collect()
}
