//! Speedup stacks and bottle graphs as SVG.

use std::io::{self, Write};

use super::speedup_layout::threads;
use super::threads::time;
use super::{Speedup, SpeedupLoss, SpeedupRun, Threads};
use crate::amount;
use crate::flame::svg::{CHAR_WIDTH, escape};

const WIDTH: f64 = 900.0;
/// The plot's edges.
const LEFT: f64 = 64.0;
const RIGHT: f64 = 660.0;
const TOP: f64 = 84.0;
const BOTTOM: f64 = 464.0;
const LINE_HEIGHT: f64 = 14.0;
const ACHIEVED: &str = "#3b4a5a";
const GREY: &str = "#d9d9d9";

/// Okabe and Ito's colours, which people with any kind of colour blindness can tell apart.
fn colour(loss: SpeedupLoss) -> &'static str {
    match loss {
        SpeedupLoss::Serial => "#e69f00",
        SpeedupLoss::Imbalance => "#f0e442",
        SpeedupLoss::Lock => "#e8793a",
        SpeedupLoss::Io => "#56b4e9",
        SpeedupLoss::Sleep => "#a9d8f4",
        SpeedupLoss::RunQueue => "#cc79a7",
        SpeedupLoss::Inflation => "#3fbf97",
        SpeedupLoss::ExtraThreads => "#a8a8a8",
        SpeedupLoss::Unaccounted => GREY,
    }
}

struct Canvas(String);

impl Canvas {
    fn new(title: &str, headline: &str) -> Self {
        let height = BOTTOM + 56.0;
        let mut canvas = Self(format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#222"><rect width="100%" height="100%" fill="#fff"/>"##
        ));
        canvas.text((16.0, 28.0), r#"font-size="17" font-weight="bold""#, title);
        canvas.text((16.0, 50.0), r#"font-size="13""#, headline);
        canvas
    }

    fn text(&mut self, (x, y): (f64, f64), attributes: &str, text: &str) {
        self.0 += &format!(r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{}</text>"#, escape(text));
    }

    fn centred(&mut self, at: (f64, f64), text: &str) {
        self.text(at, r#"text-anchor="middle""#, text);
    }

    /// Draws a box, with `label` on it if there is room, and `tip` under the pointer.
    fn block(&mut self, [x, y, width, height]: [f64; 4], fill: &str, label: &str, tip: &str) {
        self.0 += &format!(
            r##"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}" stroke="#fff" stroke-width="0.5"><title>{}</title></rect>"##,
            escape(tip)
        );
        if height >= LINE_HEIGHT && label.chars().count() as f64 * CHAR_WIDTH * 0.85 < width {
            let ink = if fill == ACHIEVED { "#fff" } else { "#111" };
            let attributes = format!(r#"text-anchor="middle" pointer-events="none" fill="{ink}""#);
            self.text((x + width / 2.0, y + height / 2.0 + 4.0), &attributes, label);
        }
    }

    fn line(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64), stroke: &str) {
        self.0 += &format!(r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="{stroke}"/>"#);
    }

    fn grid_line(&mut self, y: f64, label: &str) {
        self.line((LEFT, y), (RIGHT, y), "#e6e6e6");
        self.text((LEFT - 8.0, y + 4.0), r#"text-anchor="end""#, label);
    }

    fn axes(&mut self, across: &str, up: &str) {
        self.centred(((LEFT + RIGHT) / 2.0, BOTTOM + 44.0), across);
        self.text(
            (-(TOP + BOTTOM) / 2.0, 20.0),
            r#"text-anchor="middle" transform="rotate(-90)""#,
            up,
        );
    }

    fn legend(&mut self, entries: &[(&str, &str, &str)]) {
        for (&(fill, name, meaning), row) in entries.iter().zip(0..) {
            let y = TOP + 38.0 * f64::from(row);
            self.block([RIGHT + 16.0, y, 12.0, 12.0], fill, "", name);
            self.text((RIGHT + 34.0, y + 11.0), "", name);
            self.text((RIGHT + 34.0, y + 25.0), r##"font-size="10" fill="#666""##, meaning);
        }
    }

    fn finish(self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}</svg>", self.0)
    }
}

/// Whole numbers from 0 to `most`, ten at most.
fn ticks(most: f64) -> impl Iterator<Item = f64> {
    let step = 2_f64.powf((most / 9.0).log2().ceil().max(0.0));
    (0..10).map(move |count| f64::from(count) * step).take_while(move |&tick| tick <= most)
}

impl Speedup {
    /// A bar for each thread count. Negative losses hang under the axis.
    pub fn write_svg(&self, title: &str, out: &mut dyn Write) -> io::Result<()> {
        let mut canvas =
            Canvas::new(title, &self.runs.last().map(SpeedupRun::headline).unwrap_or_default());
        let gains = |run: &SpeedupRun| -run.losses.values().map(|size| size.min(0.0)).sum::<f64>();
        let below = self.runs.iter().map(gains).fold(0.0, f64::max);
        let above =
            self.runs.iter().map(|run| f64::from(run.threads) + gains(run)).fold(1.0, f64::max);
        let scale = (BOTTOM - TOP) / (above + below);
        let y = |size: f64| BOTTOM - (size + below) * scale;
        ticks(above).for_each(|tick| canvas.grid_line(y(tick), &tick.to_string()));
        let pitch = (RIGHT - LEFT) / self.runs.len().max(2) as f64;
        let width = (pitch * 0.7).min(140.0);
        for (run, column) in self.runs.iter().zip(0..) {
            let middle = LEFT + pitch * (f64::from(column) + 0.5);
            let losses = run
                .losses
                .iter()
                .map(|(&loss, &size)| (loss.title(), colour(loss), size, Some(loss)));
            let (mut top, mut bottom) = (0.0, 0.0);
            for (name, fill, size, loss) in
                [(self.achieved_title(), ACHIEVED, run.achieved(), None)].into_iter().chain(losses)
            {
                let upper = if size < 0.0 { bottom } else { top + size };
                top += size.max(0.0);
                bottom += size.min(0.0);
                let label = format!("{name} {}", threads(size));
                let causes = run.causes.iter().filter(|cause| Some(cause.loss) == loss);
                let tip = causes.fold(label.clone(), |tip, cause| {
                    format!("{tip} | {}", cause.path.join(" > "))
                });
                let label = if width < 110.0 { threads(size) } else { label };
                canvas.block(
                    [middle - width / 2.0, y(upper), width, size.abs() * scale],
                    fill,
                    &label,
                    &tip,
                );
            }
            let ideal = y(run.threads.into());
            canvas.line(
                (middle - width / 2.0 - 5.0, ideal),
                (middle + width / 2.0 + 5.0, ideal),
                "#222",
            );
            canvas.centred((middle, BOTTOM + 20.0), &run.threads.to_string());
        }
        canvas.line((LEFT, y(0.0)), (RIGHT, y(0.0)), "#222");
        canvas.axes("threads given", "threads");
        let mut entries: Vec<_> = self
            .shown_losses()
            .into_iter()
            .rev()
            .map(|loss| (colour(loss), loss.title(), loss.meaning()))
            .collect();
        let meaning = if self.has_baseline {
            "measured, against one thread"
        } else {
            "no whole run had one thread"
        };
        entries.push((ACHIEVED, self.achieved_title(), meaning));
        canvas.legend(&entries);
        canvas.finish(out)
    }
}

impl Threads {
    /// A box for each thread, as high as its share of the wall time and as wide as its parallelism.
    pub fn write_svg(&self, title: &str, out: &mut dyn Write) -> io::Result<()> {
        const BOXES: [&str; 2] = ["#56b4e9", "#a9d8f4"];
        const NECK: &str = "#e8793a";
        let mut canvas = Canvas::new(title, &self.headline());
        let mut rows: Vec<_> = self.rows.iter().filter(|row| row.share > 0).collect();
        rows.sort_by(|a, b| b.parallelism.total_cmp(&a.parallelism));
        let widest = rows.first().map_or(1.0, |row| row.parallelism.ceil().max(1.0));
        let (middle, unit, scale) =
            ((LEFT + RIGHT) / 2.0, (RIGHT - LEFT) / widest, (BOTTOM - TOP) / self.wall);
        for percent in [0, 25, 50, 75, 100] {
            canvas.grid_line(
                BOTTOM - (BOTTOM - TOP) * f64::from(percent) / 100.0,
                &format!("{percent}%"),
            );
        }
        for (tick, side) in ticks(widest).flat_map(|tick| [(tick, -0.5), (tick, 0.5)]) {
            canvas.centred((middle + side * tick * unit, BOTTOM + 20.0), &tick.to_string());
        }
        let mut y = BOTTOM;
        for (at, row) in rows.into_iter().enumerate() {
            let (width, height) = (row.parallelism * unit, row.share as f64 * scale);
            let fill = if self.rows.first().is_some_and(|first| std::ptr::eq(first, row)) {
                NECK
            } else {
                BOXES[at % 2]
            };
            let label = format!("{} {}", row.name, row.tid);
            let share = amount::share(row.share as f64, self.wall);
            let tip = format!(
                "{label}: {share} of the wall time, parallelism {:.2}, ran {}",
                row.parallelism,
                time(row.running)
            );
            y -= height;
            canvas.block([middle - width / 2.0, y, width, height], fill, &label, &tip);
        }
        let (rest, height) =
            (amount::counted(self.left_out as u64, "more thread"), self.share_left_out * scale);
        canvas.block([middle - unit / 2.0, y - height, unit, height], GREY, &rest, &rest);
        if y - height - TOP > LINE_HEIGHT {
            canvas.text(
                (middle, (y - height + TOP) / 2.0 + 4.0),
                r##"text-anchor="middle" fill="#666""##,
                "no thread ran",
            );
        }
        canvas
            .axes("parallelism: how many threads ran while this one did", "share of the wall time");
        canvas.legend(&[
            (NECK, "the largest share", "speeding it up gains the most"),
            (BOXES[0], "other threads", "a box's area is its running time"),
        ]);
        canvas.finish(out)
    }
}
