//! Suggests what a misspelt name meant. Pure.

/// The candidates that `typo` may have meant, best first.
pub(crate) fn nearest<'a>(
    typo: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Vec<&'a str> {
    let typo: String = typo.to_lowercase().chars().take(64).collect();
    let likeness = |name: &str| {
        // Jaro-Winkler alone misses one slip in a short word, such as `nto`.
        let floor = if strsim::osa_distance(&typo, name) == 1 { 0.95 } else { 0.0 };
        strsim::jaro_winkler(&typo, name).max(floor)
    };
    let mut scored: Vec<(f64, &str)> = candidates
        .into_iter()
        .map(|name| (likeness(&name.to_lowercase()), name))
        .filter(|(score, _)| *score >= 0.7)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}
