//! Lists of numbers and ranges, such as `200,300-399`, in which annotations give ports and statuses.

/// Whether `list` holds `number`. An entry that is no number or range is ignored.
pub(crate) fn contains(list: &str, number: u64) -> bool {
    list.split(',').any(|entry| {
        let (low, high) = entry.split_once('-').unwrap_or((entry, entry));
        match (low.trim().parse(), high.trim().parse()) {
            (Ok(low), Ok(high)) => (low..=high).contains(&number),
            _ => false,
        }
    })
}
