//! The plot of counts in square bins.

use std::io::{Result, Write};

use super::axes::{INK, MAIN, Panel, page, text, upright_text};
use super::{Class, Point, contours, grouped, outliers};

/// The width of the bins that are kept, in degrees, and how many lie along an axis.
const BIN: usize = 2;
const SIDE: usize = 360 / BIN;

/// The colour scale, from one residue to the most. It darkens steadily, so it also reads in grey.
const RAMP: [[f64; 3]; 5] = [
    [201.0, 226.0, 176.0],
    [110.0, 192.0, 170.0],
    [42.0, 143.0, 176.0],
    [36.0, 80.0, 150.0],
    [20.0, 22.0, 72.0],
];
const SHADES: usize = 24;

const SMALL: Panel = Panel { left: MAIN.left + 412.0, top: MAIN.top, side: 162.0, tick_step: 180 };
const PANELS: [Panel; 3] = [MAIN, SMALL, Panel { top: MAIN.top + MAIN.side - SMALL.side, ..SMALL }];

/// For each class, rows of bins from psi = 180° down.
#[derive(Clone, Debug)]
pub struct Histogram(Vec<u64>);

impl Histogram {
    pub fn of(points: &[Point]) -> Self {
        let mut histogram = Self(vec![0; Class::ALL.len() * SIDE * SIDE]);
        points.iter().for_each(|&point| histogram.add(point));
        histogram
    }

    pub fn add(&mut self, Point { phi, psi, class }: Point) {
        let [column, row] = [180.0 + phi, 180.0 - psi].map(|at| (at as usize / BIN).min(SIDE - 1));
        self.0[(class as usize * SIDE + row) * SIDE + column] += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(count, more)| *count += more);
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// One class, in bins that are `factor` times as wide.
    fn coarsened(&self, class: Class, factor: usize) -> Vec<Vec<u64>> {
        let mut rows = vec![vec![0; SIDE / factor]; SIDE / factor];
        for (bin, count) in self.0[class as usize * SIDE * SIDE..][..SIDE * SIDE].iter().enumerate()
        {
            rows[bin / SIDE / factor][bin % SIDE / factor] += count;
        }
        rows
    }
}

pub fn draw(svg: &mut dyn Write, histogram: &Histogram, outlier_count: u64) -> Result<()> {
    // Wider bins keep a smaller set from looking like noise.
    let factor = match histogram.total() {
        ..20_000 => 3,
        20_000..200_000 => 2,
        _ => 1,
    };
    let maps = Class::ALL.map(|class| histogram.coarsened(class, factor));
    let most = maps.iter().flatten().flatten().fold(10, |most, &count| most.max(count));
    page(svg, SMALL.right() + 112.0, |svg| {
        for ((class, rows), panel) in Class::ALL.into_iter().zip(&maps).zip(PANELS) {
            panel.draw_guides(svg)?;
            draw_bins(svg, panel, rows, most)?;
            contours::draw(svg, panel, class.prior())?;
            panel.draw_frame(svg)?;
            let caption = class.caption(rows.iter().flatten().sum());
            text(svg, [panel.x(0.0), panel.top - 9.0], "middle", &caption)?;
        }
        outliers::note(svg, outlier_count, "each class")?;
        MAIN.label_phi(svg)?;
        MAIN.label_psi(svg)?;
        PANELS[2].label_phi(svg)?;
        draw_scale(svg, most, BIN * factor)
    })
}

/// Where a count lies on the logarithmic scale, from 0 to 1.
fn level(count: u64, most: u64) -> f64 {
    (count as f64).ln() / (most as f64).ln()
}

fn colour(shade: usize) -> String {
    let along = shade as f64 / SHADES as f64 * (RAMP.len() - 1) as f64;
    let (below, above) = (RAMP[along as usize], RAMP[along as usize + 1]);
    let [red, green, blue] =
        [0, 1, 2].map(|channel| below[channel] + along.fract() * (above[channel] - below[channel]));
    format!("#{:02x}{:02x}{:02x}", red as u8, green as u8, blue as u8)
}

/// A path for each shade, from light to dark. Each runs on under its darker neighbours, so
/// that no viewer shows a white seam between two shades.
fn draw_bins(svg: &mut dyn Write, panel: Panel, rows: &[Vec<u64>], most: u64) -> Result<()> {
    let shade_of = |&count: &u64| {
        (count > 0).then(|| ((level(count, most) * SHADES as f64) as usize).min(SHADES - 1))
    };
    let shades: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(shade_of).collect()).collect();
    let scale = panel.side / rows.len() as f64;
    writeln!(svg, r#"<g transform="translate({} {}) scale({scale})">"#, panel.left, panel.top)?;
    for shade in (0..SHADES).filter(|&shade| shades.iter().flatten().any(|&it| it == Some(shade))) {
        let covers = |own: &Option<usize>| *own >= Some(shade);
        write!(svg, r#"<path fill="{}" d=""#, colour(shade))?;
        for (y, row) in shades.iter().enumerate() {
            let mut x = 0;
            for run in row.chunk_by(|one, next| covers(one) == covers(next)) {
                if run.contains(&Some(shade)) {
                    write!(svg, "M{x} {y}h{0}v1h-{0}z", run.len())?;
                }
                x += run.len();
            }
        }
        writeln!(svg, r#""/>"#)?;
    }
    writeln!(svg, "</g>")
}

fn draw_scale(svg: &mut dyn Write, most: u64, bin: usize) -> Result<()> {
    const WIDTH: f64 = 12.0;
    let (left, top, height) = (SMALL.right() + 22.0, MAIN.top, MAIN.side);
    for shade in 0..SHADES {
        let (rest, fill) = (height * (SHADES - shade) as f64 / SHADES as f64, colour(shade));
        writeln!(svg, r#"<path fill="{fill}" d="M{left} {top}h{WIDTH}v{rest:.1}h-{WIDTH}z"/>"#)?;
    }
    let powers = (0..=most.ilog10()).map(|power| 10_u64.pow(power));
    let ticks = powers.map(|count| (count, top + height * (1.0 - level(count, most))));
    write!(svg, r#"<path d="M{left} {top}h{WIDTH}v{height}h-{WIDTH}z"#)?;
    ticks.clone().try_for_each(|(_, y)| write!(svg, "M{} {y:.1}h4", left + WIDTH))?;
    writeln!(svg, r#"" fill="none" stroke="{INK}"/>"#)?;
    for (count, y) in ticks {
        let label = if count < 100_000 { grouped(count) } else { format!("1e{}", count.ilog10()) };
        text(svg, [left + WIDTH + 7.0, y + 4.5], "start", &label)?;
    }
    upright_text(svg, [left + 78.0, MAIN.y(0.0)], &format!("Residues per {bin}° × {bin}° bin"))
}
