//! Reads Kubernetes quantities, such as `500m`, `64Mi` or `1e3`.

/// The resources that decide a pod's QoS class.
pub(crate) const COMPUTE: [&str; 2] = ["cpu", "memory"];
/// The resources that a sidecar can ask for, or be given by default.
pub(crate) const RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

const KIBI: f64 = 1024.0;
/// Every suffix that Kubernetes allows, with the number that it multiplies by.
const SUFFIXES: [(&str, f64); 15] = [
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
    ("Ki", KIBI),
    ("Mi", KIBI * KIBI),
    ("Gi", KIBI * KIBI * KIBI),
    ("Ti", KIBI * KIBI * KIBI * KIBI),
    ("Pi", KIBI * KIBI * KIBI * KIBI * KIBI),
    ("Ei", KIBI * KIBI * KIBI * KIBI * KIBI * KIBI),
];

/// Returns a quantity in cores or bytes. `None` if the text is no quantity, or a negative one.
pub(crate) fn quantity(text: &str) -> Option<f64> {
    let text = text.trim();
    let with_suffix = |&(suffix, scale): &(&str, f64)| Some((text.strip_suffix(suffix)?, scale));
    let (number, scale) = SUFFIXES.iter().find_map(with_suffix).unwrap_or((text, 1.0));
    let amount = number.parse::<f64>().ok()? * scale;
    // The API server rounds up to thousandths, so that 0.35 equals 350m, and 1u equals 1m.
    (amount.is_finite() && amount >= 0.0).then(|| without_float_error(amount * 1e3).ceil() / 1e3)
}

/// Returns an amount of cores in whole thousandths.
pub(crate) fn millicores(cores: f64) -> u64 {
    (cores * 1e3).round() as u64
}

/// Makes a number whole if it all but is. As a float, 0.07 is a little over 70 thousandths, and
/// would round up to 71.
pub(crate) fn without_float_error(amount: f64) -> f64 {
    let nearest = amount.round();
    let is_whole = (amount - nearest).abs() < 5e-7_f64.max(amount * 1e-14);
    if is_whole { nearest } else { amount }
}

/// Whether one amount is above another by more than the error in a sum of floats.
pub(crate) fn is_above(amount: f64, other: f64) -> bool {
    without_float_error((amount - other) * 1e3) > 0.0
}
