//! `probeshim recipes`: lists the built-in recipes, or prints one.

use super::{Error, VerbResult, output};
use crate::config::recipes;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print this recipe as a config
    name: Option<String>,
}

pub(crate) fn run(args: &Args) -> VerbResult {
    if let Some(name) = &args.name {
        return output::data(recipes::find(name).map_err(Error::Usage)?.yaml.as_bytes());
    }
    let mut rows = vec![vec!["RECIPE".into(), "FOR".into()]];
    rows.extend(
        recipes::ALL.iter().map(|recipe| vec![recipe.name.into(), recipe.summary().into()]),
    );
    output::table(&rows);
    Ok(true)
}
