//! Finds the config that a verb uses. The first of these wins: one check's flags, `-c`,
//! `PROBESHIM_CONFIG`, the text in `PROBESHIM_CONFIG_TEXT`, and the default file.

use std::path::{Path, PathBuf};

use super::Error;
use super::check_flags::CheckFlags;
use crate::config::load::{CONFIG_TEXT, ConfigText, DEFAULT_PATH};

/// The value of `-c`.
pub struct ConfigFile(pub Option<PathBuf>);

impl ConfigFile {
    /// The file that the user named, or else the default one, if that exists and no text is given.
    pub(crate) fn path(&self) -> Option<PathBuf> {
        let from_env = || {
            std::env::var_os("PROBESHIM_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from)
        };
        let is_default = || text_in_variable().is_none() && Path::new(DEFAULT_PATH).exists();
        self.0.clone().or_else(from_env).or_else(|| is_default().then(|| DEFAULT_PATH.into()))
    }

    /// Reads the config from its file or its variable. `None` if there is neither.
    pub(crate) fn find(&self) -> Result<Option<ConfigText>, Error> {
        match self.path() {
            Some(path) => Ok(Some(ConfigText::read(&path)?)),
            None => Ok(text_in_variable()),
        }
    }

    /// As [`Self::find`], but a check that is given as `flags` comes first.
    pub(crate) fn find_or(&self, flags: &CheckFlags) -> Result<Option<ConfigText>, Error> {
        match flags.to_yaml() {
            Some(_) if self.0.is_some() => {
                Err(Error::Usage("give either -c or one check as flags, not both".into()))
            }
            Some(text) => Ok(Some(ConfigText::from_flags(text.map_err(Error::Usage)?))),
            None => self.find(),
        }
    }

    /// As [`Self::find`], but it is an error if there is no config.
    pub(crate) fn read(&self) -> Result<ConfigText, Error> {
        self.find()?.ok_or_else(|| {
            Error::Usage(format!(
                "no config: {DEFAULT_PATH} does not exist; name a file with -c or PROBESHIM_CONFIG, or put its text in {CONFIG_TEXT}"
            ))
        })
    }

    /// As [`Self::find_or`], but it is an error if there is no config.
    pub(crate) fn read_or(&self, flags: &CheckFlags) -> Result<ConfigText, Error> {
        self.find_or(flags)?.ok_or_else(|| {
            Error::Usage(format!(
                "nothing to check: give a URL, --recipe NAME or -c FILE ({DEFAULT_PATH} does not exist)"
            ))
        })
    }
}

/// The config in [`CONFIG_TEXT`], unless that is unset or empty.
fn text_in_variable() -> Option<ConfigText> {
    let text = std::env::var_os(CONFIG_TEXT).filter(|text| !text.is_empty())?;
    Some(ConfigText::named(CONFIG_TEXT.into(), &text.to_string_lossy()))
}
