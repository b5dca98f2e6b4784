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
    Compiled,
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

    pub(super) fn of_clblast(
        [vendor, architecture, device]: [Option<&str>; 3],
        kernel: String,
        params: Values,
    ) -> Self {
        Self {
            kernel,
            device_type: None,
            vendor: vendor.map(String::from),
            architecture: architecture.map(String::from),
            device: device.map(String::from),
            ids: None,
            backend: None,
            driver: None,
            shader: None,
            origin: Origin::Clblast,
            params,
        }
    }

    /// How it names this very device, if it does.
    fn names(&self, info: &AdapterInfo, identity: &Identity) -> Option<Match> {
        if self.ids.is_some() && self.ids == ids(info) {
            let same_backend = self.backend.as_deref() == Some(info.backend.to_str());
            return Some(if same_backend { Match::IdsAndBackend } else { Match::Ids });
        }
        let names = names(self.device.as_ref()?);
        identity.names.contains(names.first()?).then_some(Match::Name)
    }

    pub(super) fn matches(&self, info: &AdapterInfo, identity: &Identity) -> Option<Match> {
        let agrees =
            |own: &Option<String>, theirs: Option<&str>| own.is_none() || own.as_deref() == theirs;
        if !agrees(&self.vendor, identity.vendor)
            || !agrees(&self.device_type, Some(identity.device_type))
        {
            return None;
        }
        match self {
            Self { ids: Some(_), .. } | Self { device: Some(_), .. } => self.names(info, identity),
            Self { architecture: Some(name), .. } => {
                identity.architectures.contains(&name.as_str()).then_some(Match::Architecture)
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
        // Some drivers' names are all filler, such as "Intel(R) Graphics".
        let same_device = self.device.as_ref() == Some(&info.name)
            || self.names(info, &Identity::of(info)).is_some();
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
            Origin::Compiled => {
                format!("{scope}, compiled by {} and not timed", known(&self.driver))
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

pub(super) fn driver(info: &AdapterInfo) -> String {
    format!("{} {}", info.driver, info.driver_info).trim().into()
}
