//! One row of the table, as the built-in file and the user's tuned file both spell it.

use std::fmt;

use serde::{Deserialize, Serialize};
use wgpu::AdapterInfo;

use super::Values;
use super::identity::{Identity, names};

/// Where a row's figures come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Origin {
    Measured,
    Clblast,
    Pyhst,
    Unmeasured,
}

/// How closely a row describes an adapter, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    Tuned,
    IdsAndBackend,
    Ids,
    Name,
    Architecture,
    Vendor,
    DeviceType,
    Global,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Row {
    pub(crate) kernel: String,
    device_type: Option<String>,
    vendor: Option<String>,
    architecture: Option<String>,
    device: Option<String>,
    /// The PCI vendor and device ids, as in "10de:2330".
    ids: Option<String>,
    backend: Option<String>,
    driver: Option<String>,
    /// The fingerprint of the shaders that it was measured with.
    pub(crate) shader: Option<String>,
    pub(super) origin: Origin,
    pub(crate) params: Values,
}

impl Row {
    pub(crate) fn measured(
        info: &AdapterInfo,
        kernel: String,
        shader: String,
        params: Values,
    ) -> Self {
        Self {
            kernel,
            device_type: None,
            vendor: Identity::of(info).vendor.map(String::from),
            architecture: None,
            device: Some(info.name.clone()),
            ids: ids(info),
            backend: Some(info.backend.to_string()),
            driver: Some(driver(info)),
            shader: Some(shader),
            origin: Origin::Measured,
            params,
        }
    }

    pub(super) fn matches(&self, info: &AdapterInfo, identity: &Identity) -> Option<Match> {
        let agrees =
            |own: &Option<String>, theirs: Option<&str>| own.is_none() || own.as_deref() == theirs;
        if !agrees(&self.vendor, identity.vendor)
            || !agrees(&self.device_type, Some(identity.device_type))
        {
            return None;
        }
        if self.ids.is_some() && self.ids == ids(info) {
            let same_backend = self.backend.as_deref() == Some(info.backend.to_str());
            return Some(if same_backend { Match::IdsAndBackend } else { Match::Ids });
        }
        if let Some(device) = &self.device {
            let named = names(device).first().is_some_and(|name| identity.names.contains(name));
            return named.then_some(Match::Name);
        }
        match self {
            Self { ids: Some(_), .. } => None,
            Self { architecture: Some(name), .. } => {
                (identity.architecture == Some(name)).then_some(Match::Architecture)
            }
            // A vendor's default is for its GPUs.
            Self { vendor: Some(_), .. } => {
                (identity.device_type != "cpu").then_some(Match::Vendor)
            }
            Self { device_type: Some(_), .. } => Some(Match::DeviceType),
            _ => Some(Match::Global),
        }
    }

    /// Whether it was measured on this very adapter, through this back end.
    pub(super) fn is_from(&self, info: &AdapterInfo) -> bool {
        let same_device = self.matches(info, &Identity::of(info)).is_some_and(|m| m <= Match::Name);
        same_device && self.backend.as_deref() == Some(info.backend.to_str())
    }

    /// Whether the driver is still the one that it was measured with.
    pub(super) fn is_current(&self, info: &AdapterInfo) -> bool {
        self.driver == Some(driver(info))
    }

    /// Whom it is for, and where its figures come from.
    pub(super) fn describe(&self) -> String {
        let scopes = [&self.device, &self.ids, &self.architecture, &self.vendor, &self.device_type];
        let scope = match scopes.iter().position(|scope| scope.is_some()) {
            Some(index) => {
                let suffix = ["", "", " architecture", " default", " default"][index];
                format!("{}{suffix}", scopes[index].as_deref().unwrap_or_default())
            }
            None => "global default".into(),
        };
        let known = |field: &Option<String>| field.clone().unwrap_or_else(|| "unknown".into());
        match self.origin {
            Origin::Measured => {
                format!(
                    "{scope}, measured on {} with {}",
                    known(&self.backend),
                    known(&self.driver)
                )
            }
            Origin::Clblast => format!("{scope}, carried over from CLBlast"),
            Origin::Pyhst => format!("{scope}, carried over from PyHST"),
            Origin::Unmeasured => format!("{scope}, unmeasured"),
        }
    }
}

/// One line of either file.
impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.serialize(toml::ser::ValueSerializer::new(&mut text)).map_err(|_| fmt::Error)?;
        write!(f, "  {text},")
    }
}

/// OpenGL and Metal give no device id, and software adapters have none.
fn ids(info: &AdapterInfo) -> Option<String> {
    (info.device != 0).then(|| format!("{:04x}:{:04x}", info.vendor, info.device))
}

fn driver(info: &AdapterInfo) -> String {
    format!("{} {}", info.driver, info.driver_info).trim().into()
}
