//! Matches a label selector in kubectl's syntax, for objects that the API server cannot filter.
//! Pure.

use std::collections::BTreeMap;

/// Whether a selector such as `app=web,tier in (a,b),!canary` matches. The API server has checked
/// its syntax.
pub fn matches(selector: &str, labels: &BTreeMap<String, String>) -> bool {
    let mut is_in_set = false;
    let ends_a_requirement = |c| {
        is_in_set = c == '(' || (is_in_set && c != ')');
        c == ',' && !is_in_set
    };
    let mut requirements = selector.split(ends_a_requirement).map(str::trim);
    requirements.all(|requirement| requirement.is_empty() || holds(requirement, labels))
}

fn holds(requirement: &str, labels: &BTreeMap<String, String>) -> bool {
    let is_one_of = |key: &str, values: &str| {
        let own = labels.get(key.trim());
        own.is_some_and(|own| values.split(',').any(|value| value.trim() == own))
    };
    if let Some((head, values)) = requirement.trim_end_matches(')').split_once('(') {
        let (key, operator) = head.trim().rsplit_once(' ').unwrap_or_default();
        is_one_of(key, values) == (operator == "in")
    } else if let Some((key, value)) = requirement.split_once("!=") {
        !is_one_of(key, value)
    } else if let Some((key, value)) = requirement.split_once('=') {
        is_one_of(key, value.trim_start_matches('='))
    } else if let Some(key) = requirement.strip_prefix('!') {
        !labels.contains_key(key.trim())
    } else {
        labels.contains_key(requirement)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_requirement_is_read() {
        let labels = BTreeMap::from([("app".into(), "web".into()), ("tier".into(), "b".into())]);
        for selector in
            ["", "app", "app=web", "app == web", "x!=y", "!x", "tier in (a, b),app", "x notin (a)"]
        {
            assert!(matches(selector, &labels), "{selector}");
        }
        for selector in ["x", "app=db", "app!=web", "!app", "tier in (a,c)", "app,tier notin (a,b)"]
        {
            assert!(!matches(selector, &labels), "{selector}");
        }
    }
}
