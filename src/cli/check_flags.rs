//! One check given as flags, turned into the config that it stands for.

use crate::yaml::{self, Node, node};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "One check, instead of a config file")]
pub(crate) struct CheckFlags {
    /// The app's status URL
    pub url: Option<String>,
    /// Use the built-in rules for a known app. `probeshim recipes` lists the names
    #[arg(long, value_name = "NAME")]
    pub recipe: Option<String>,
    /// Compare the value at this JSONPath instead of the whole body
    #[arg(long, value_name = "PATH")]
    pub json: Option<String>,
    /// The app is ready when the value equals this
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    pub equals: Option<String>,
    /// The app is ready when the value contains this text
    #[arg(long, value_name = "TEXT")]
    pub contains: Option<String>,
    /// The app is ready when this regex is found in the value
    #[arg(long, value_name = "REGEX")]
    pub matches: Option<String>,
}

impl CheckFlags {
    /// The text of a config that has this one check. `None` if no flag was given.
    pub(crate) fn to_yaml(&self) -> Option<Result<String, String>> {
        let given = |pairs: &[(&'static str, &Option<String>)]| -> Vec<(&str, Node)> {
            pairs.iter().filter_map(|(key, value)| Some((*key, value.as_deref()?.into()))).collect()
        };
        let rule = given(&[
            ("json", &self.json),
            ("equals", &self.equals),
            ("contains", &self.contains),
            ("matches", &self.matches),
        ]);
        let mut check = given(&[("recipe", &self.recipe), ("http", &self.url)]);
        if check.is_empty() {
            return (!rule.is_empty())
                .then(|| Err("a rule needs an app to call; give its URL or --recipe".into()));
        }
        if !rule.is_empty() {
            check.push(("ready", Node::list([Node::map(rule)])));
        }
        let name = self.recipe.as_deref().filter(|name| crate::config::recipes::find(name).is_ok());
        let checks = Node::map([(name.unwrap_or("app"), Node::map(check))]);
        Some(Ok(yaml::write(&node!({"checks": checks}))))
    }
}
