use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Any kernel's parameters, as the table spells them. Each kernel has a type of its own for them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Values(pub(super) toml::Table);

impl Values {
    pub(crate) fn of(params: impl Serialize) -> Self {
        Self(toml::Table::try_from(params).unwrap_or_default())
    }

    pub(crate) fn typed<T: DeserializeOwned>(&self) -> Result<T> {
        self.0.clone().try_into().map_err(|error: toml::de::Error| {
            Error::Parameter(format!(
                "{self} are not this kernel's parameters: {}",
                error.message()
            ))
        })
    }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.serialize(toml::ser::ValueSerializer::new(&mut text)).map_err(|_| fmt::Error)?;
        f.write_str(&text)
    }
}
