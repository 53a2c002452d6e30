//! What the live view says of leaks and of the budget. It goes by the same analysis as the closing report.

use vramark_core::finding::Leak;
use vramark_core::summary::Summary;
use vramark_core::warning::leak_rate;
use vramark_core::{Bytes, Nanos, Verdict};
use vramark_probe::now;
use vramark_probe::session::RecordingBuffer;

const SHORTEST_PERIOD: Nanos = Nanos::millis(500);
/// It waits so many times as long as an analysis took.
const REST: f64 = 200.0;

pub struct Alert {
    /// What it is about. That stays the same while its figures change.
    topic: String,
    /// How bad it is. It is news again when that has doubled.
    size: Bytes,
    pub text: String,
}

#[derive(Default)]
pub struct Alerts {
    due_at: Nanos,
    current: Vec<Alert>,
    /// The topics that a pipe has been told of, with their sizes then.
    told: Vec<(String, Bytes)>,
}

impl Alerts {
    pub fn look_if_due(&mut self, recording: &RecordingBuffer) {
        let began = now();
        if began >= self.due_at {
            let summary = recording.lock().analyse().summary;
            self.current = alerts(&summary);
            self.due_at = began + (now() - began).times(REST).max(SHORTEST_PERIOD);
        }
    }

    pub fn current(&self) -> &[Alert] {
        &self.current
    }

    /// What has changed since the last call, for a reader who sees only new lines.
    pub fn take_news(&mut self) -> Vec<String> {
        let mut news = Vec::new();
        let is_over = |(topic, _): &mut (String, Bytes)| self.current.iter().all(|alert| alert.topic != *topic);
        for (topic, _) in self.told.extract_if(.., is_over) {
            news.push(format!("{topic}: no longer seen"));
        }
        for alert in &self.current {
            if self.told.iter().any(|(topic, size)| *topic == alert.topic && alert.size < *size + *size) {
                continue;
            }
            self.told.retain(|(topic, _)| *topic != alert.topic);
            self.told.push((alert.topic.clone(), alert.size));
            news.push(alert.text.clone());
        }
        news
    }
}

fn alerts(summary: &Summary) -> Vec<Alert> {
    let mut alerts = Vec::new();
    if let (Some(budget), Some(peak)) = (summary.budget, summary.peak_bytes)
        && budget.verdict == Verdict::Fail
    {
        let topic = format!("over the budget of {}", budget.bytes);
        alerts.push(Alert { text: format!("{topic}: the peak is {peak}"), topic, size: peak - budget.bytes });
    }
    for gpu in &summary.gpus {
        alerts.extend(gpu.leak.as_ref().map(|leak| of_leak(format!("likely leak on {}", gpu.label()), leak)));
    }
    alerts.extend(summary.host_leak.as_ref().map(|leak| of_leak("likely leak of host memory".into(), leak)));
    alerts
}

fn of_leak(topic: String, leak: &Leak) -> Alert {
    let length = Nanos::from_seconds(leak.over_seconds);
    let mut text = format!("{topic}: {} in {length}, or {}", leak.growth_bytes, leak_rate(leak));
    if let Some(seconds) = leak.full_in_seconds {
        text += &format!("; full in {}", Nanos::from_seconds(seconds));
    }
    Alert { topic, size: leak.growth_bytes, text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipe_is_told_when_a_leak_begins_doubles_and_proves_none() {
        let mut live = Alerts::default();
        let news = [0, 40, 79, 80, 0, 0].map(|size| {
            let leak =
                Leak { growth_bytes: Bytes::mib(size), bytes_per_second: 2e6, over_seconds: 20.0, ..Leak::default() };
            live.current = alerts(&Summary { host_leak: (size > 0).then_some(leak), ..Summary::default() });
            live.take_news().concat()
        });
        let told = |size| format!("likely leak of host memory: {size} MiB in 20.0 s, or 1.91 MiB a second");
        assert_eq!(news, ["", &told("40.0"), "", &told("80.0"), "likely leak of host memory: no longer seen", ""]);
    }
}
