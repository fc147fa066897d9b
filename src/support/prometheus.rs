//! Writes metrics in Prometheus's text format, for the sidecar and the injector. Pure.

use std::fmt::{Display, Write};
use std::time::Duration;

/// The names and values of one sample's labels.
pub(crate) type Labels<'a> = &'a [(&'a str, &'a str)];

/// A metrics page that is being written, one metric after another.
pub struct MetricsPage {
    text: String,
    /// What every metric's name starts with.
    prefix: &'static str,
    /// The name of the metric that samples are being added to, without the prefix.
    name: &'static str,
}

impl MetricsPage {
    pub fn new(prefix: &'static str) -> Self {
        Self { text: String::new(), prefix, name: "" }
    }

    /// Begins a counter, to which [`Self::sample`] then adds.
    pub fn counter(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.begin(name, "counter", help)
    }

    /// Begins a gauge, to which [`Self::sample`] then adds.
    pub(crate) fn gauge(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.begin(name, "gauge", help)
    }

    /// Begins a histogram, to which [`Self::distribution`] then adds.
    pub fn histogram(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.begin(name, "histogram", help)
    }

    /// Adds one value to the current counter or gauge.
    pub fn sample(&mut self, labels: Labels, value: impl Display) -> &mut Self {
        self.line("", labels, &value);
        self
    }

    /// Adds one set of buckets, with its sum and count, to the current histogram.
    pub fn distribution(&mut self, labels: Labels, histogram: &Histogram) -> &mut Self {
        for (bound, count) in histogram.bounds.iter().zip(&histogram.counts) {
            // Debug keeps the `.0` of a whole number, as Prometheus itself does.
            self.line("_bucket", &[labels, &[("le", &format!("{bound:?}"))]].concat(), count);
        }
        self.line("_bucket", &[labels, &[("le", "+Inf")]].concat(), &histogram.total);
        self.line("_sum", labels, &histogram.seconds);
        self.line("_count", labels, &histogram.total);
        self
    }

    pub fn finish(self) -> String {
        self.text
    }

    fn begin(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.name = name;
        let prefix = self.prefix;
        _ = writeln!(self.text, "# HELP {prefix}{name} {help}\n# TYPE {prefix}{name} {kind}");
        self
    }

    fn line(&mut self, suffix: &str, labels: Labels, value: &dyn Display) {
        self.text.extend([self.prefix, self.name, suffix]);
        for (position, (label, text)) in labels.iter().enumerate() {
            self.text.extend([if position == 0 { "{" } else { "," }, label, "=\""]);
            for character in text.chars() {
                match character {
                    '\n' => self.text.push_str("\\n"),
                    '"' | '\\' => self.text.extend(['\\', character]),
                    _ => self.text.push(character),
                }
            }
            self.text.push('"');
        }
        if !labels.is_empty() {
            self.text.push('}');
        }
        _ = writeln!(self.text, " {value}");
    }
}

/// Counts how long something took, in buckets.
#[derive(Clone)]
pub struct Histogram {
    /// The buckets' upper bounds in seconds, from the lowest up.
    bounds: &'static [f64],
    /// For each bound, how many durations were at most that long.
    counts: Vec<u64>,
    total: u64,
    /// The sum of all durations.
    seconds: f64,
}

impl Histogram {
    pub fn new(bounds: &'static [f64]) -> Self {
        Self { bounds, counts: vec![0; bounds.len()], total: 0, seconds: 0.0 }
    }

    pub fn record(&mut self, took: Duration) {
        let seconds = took.as_secs_f64();
        for (count, bound) in self.counts.iter_mut().zip(self.bounds) {
            *count += u64::from(seconds <= *bound);
        }
        self.total += 1;
        self.seconds += seconds;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_are_cumulative_and_a_label_stays_text() {
        let mut histogram = Histogram::new(&[0.5, 1.0]);
        for millis in [500, 750, 2000] {
            histogram.record(Duration::from_millis(millis));
        }
        let mut page = MetricsPage::new("p_");
        page.gauge("up", "Is up.").sample(&[], 1).sample(&[("a", "\"\\\n"), ("b", "c")], 0);
        page.histogram("time", "Takes.").distribution(&[("a", "b")], &histogram);
        let wanted = r#"# HELP p_up Is up.
# TYPE p_up gauge
p_up 1
p_up{a="\"\\\n",b="c"} 0
# HELP p_time Takes.
# TYPE p_time histogram
p_time_bucket{a="b",le="0.5"} 1
p_time_bucket{a="b",le="1.0"} 2
p_time_bucket{a="b",le="+Inf"} 3
p_time_sum{a="b"} 3.25
p_time_count{a="b"} 3
"#;
        assert_eq!(page.finish(), wanted);
    }
}
