//! Taking times, and showing them as ratios.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use criterion::{Bencher, Criterion};
use e2e::Run;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A shared core runs at half its speed for seconds at a time. So work and peer take many short turns,
/// and a ratio is the median of those of each round.
pub const ROUNDS: usize = 21;

/// Seconds, in each round.
pub type Times = [f64; ROUNDS];

/// The most that a ratio should be.
pub type Target = Option<f64>;

#[derive(Serialize, Deserialize)]
struct Row {
    work: String,
    peer: String,
    /// Seconds.
    times: [f64; 2],
    ratio: f64,
    target: Target,
}

pub struct Report {
    criterion: Criterion,
    rows: Vec<Row>,
    pub notes: String,
}

pub fn folder() -> PathBuf {
    e2e::target().join("criterion")
}

impl Report {
    pub fn new() -> Self {
        let criterion = Criterion::default()
            .output_directory(&folder())
            .sample_size(10)
            .nresamples(1001)
            .warm_up_time(Duration::from_millis(30))
            .measurement_time(Duration::from_millis(80));
        Self { criterion, rows: Vec::new(), notes: String::new() }
    }

    /// Seconds for one turn of each. They take turns, and each round gives criterion's median.
    pub fn race<const N: usize>(
        &mut self,
        name: &str,
        mut entrants: [&mut dyn FnMut(&mut Bencher<'_>); N],
    ) -> [Times; N] {
        let mut times = [[0.0; ROUNDS]; N];
        for round in 0..ROUNDS {
            for (at, (entrant, times)) in entrants.iter_mut().zip(&mut times).enumerate() {
                // Criterion saves a repeated id under another name, so each round has its own.
                let id = format!("{name}-{at}-round-{round}");
                self.criterion.bench_function(&id, entrant);
                let results = folder().join(id);
                let estimates = fs::read(results.join("new/estimates.json")).unwrap();
                // With these gone, no result can be read twice.
                fs::remove_dir_all(results).unwrap();
                let estimates: Value = serde_json::from_slice(&estimates).unwrap();
                times[round] = estimates["median"]["point_estimate"].as_f64().unwrap() / 1e9;
            }
        }
        times
    }

    pub fn add(&mut self, work: impl Into<String>, peer: &str, times: [Times; 2], target: Target) {
        let ratio = median(std::array::from_fn(|round| times[0][round] / times[1][round]));
        self.rows.push(Row {
            work: work.into(),
            peer: peer.into(),
            times: times.map(median),
            ratio,
            target,
        });
    }

    pub fn save(self, file: &Path) {
        let json = serde_json::to_vec(&(self.rows, self.notes)).unwrap();
        fs::create_dir_all(folder()).and_then(|()| fs::write(file, json)).unwrap();
    }

    /// Adds what another process has saved.
    pub fn append(&mut self, file: &Path) {
        let (rows, notes): (Vec<Row>, String) =
            serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        self.rows.extend(rows);
        self.notes += &notes;
    }

    pub fn finish(self) {
        println!("\n| work | time | peer | its time | ratio | target |\n|---|---|---|---|---|---|");
        for Row { work, peer, times: [ours, theirs], ratio, target } in &self.rows {
            let ratio = *ratio;
            let verdict =
                |most| format!("{most:.2}{}", if ratio > most { ", **missed**" } else { "" });
            let (ours, theirs, target) =
                (show(*ours), show(*theirs), target.map(verdict).unwrap_or_default());
            let digits = if ratio < 0.01 { 5 } else { 2 };
            println!("| {work} | {ours} | {peer} | {theirs} | {ratio:.digits$} | {target} |");
        }
        let plot = folder().join("performance.svg");
        fs::create_dir_all(folder()).and_then(|()| fs::write(&plot, self.plot())).unwrap();
        println!("\n{}\nthe plot is {}", self.notes, plot.display());
    }

    /// A bar for each target: how much of it is used.
    fn plot(&self) -> String {
        let rows: Vec<_> = self.rows.iter().filter_map(|row| Some((row, row.target?))).collect();
        let (left, full, bottom) = (470.0, 250.0, 34 + 20 * rows.len());
        let mut svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="900" height="{}" font-family="sans-serif" font-size="12">"#,
            bottom + 10
        );
        let _ = write!(
            svg,
            "\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n<text x=\"{left}\" y=\"18\">time, as a share of what the target allows</text>"
        );
        for (at, (row, target)) in rows.into_iter().enumerate() {
            let (share, top) = (row.ratio / target, 30 + 20 * at);
            let (width, colour) =
                (share.min(1.5) * full, if share > 1.0 { "#c0392b" } else { "#2874a6" });
            let label = format!("{} / {}", row.work, row.peer).replace('`', "");
            let _ = write!(
                svg,
                "\n<text x=\"{}\" y=\"{line}\" text-anchor=\"end\">{label}</text>\
                 <rect x=\"{left}\" y=\"{top}\" width=\"{width:.0}\" height=\"14\" fill=\"{colour}\"/>\
                 <text x=\"{:.0}\" y=\"{line}\">{:.0}%</text>",
                left - 8.0,
                left + width + 4.0,
                share * 100.0,
                line = top + 11,
            );
        }
        svg + &format!(
            "\n<path d=\"M{} 24V{bottom}\" stroke=\"gray\" stroke-dasharray=\"3\"/>\n</svg>\n",
            left + full
        )
    }
}

/// A peer that is a program, and times itself so that its start is left out. It is given a number of turns as its last
/// argument, and prints the nanoseconds that they took.
pub fn self_timed(command: impl Fn() -> Command) -> impl FnMut(&mut Bencher<'_>) {
    move |bencher| {
        bencher.iter_custom(|count| {
            let ran = command().arg(count.to_string()).run().ok();
            Duration::from_nanos(ran.stdout.trim().parse().unwrap())
        });
    }
}

pub fn median(mut times: Times) -> f64 {
    times.sort_by(f64::total_cmp);
    times[ROUNDS / 2]
}

fn show(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or(units[3]);
    format!("{:.digits$} {unit}", seconds / size, digits = usize::from(seconds / size < 100.0))
}
