//! The plot with a marker for each residue.

use std::io::{Result, Write};

use super::axes::{MAIN, page, text};
use super::outliers::{self, Outlier};
use super::{Class, Point, contours};

/// Blue, vermilion and green of Okabe and Ito's palette, which colour-blind readers can tell apart.
/// The shapes differ too, for print in grey.
const COLOURS: [&str; 3] = ["#0072b2", "#d55e00", "#009e73"];

/// Where each class starts in the legend, from the panel's left edge.
const LEGEND: [f64; 3] = [0.0, 130.0, 255.0];

pub fn draw(svg: &mut dyn Write, points: &[Point], outliers: &[Outlier]) -> Result<()> {
    // Markers shrink as they crowd.
    let radius = (3.2 * (200.0 / points.len() as f64).powf(0.27)).clamp(1.5, 3.2);
    page(svg, MAIN.right() + 20.0, |svg| {
        MAIN.draw_guides(svg)?;
        contours::draw(svg, MAIN, Class::General.prior())?;
        for (class, colour) in Class::ALL.into_iter().zip(COLOURS) {
            let own = || points.iter().filter(move |point| point.class == class);
            writeln!(svg, r#"<g id="{class:?}" fill="{colour}" fill-opacity="0.75">"#)?;
            for point in own() {
                marker(svg, class, [MAIN.x(point.phi), MAIN.y(point.psi)], radius)?;
            }
            writeln!(svg, "</g>")?;

            let (x, y) = (MAIN.left + LEGEND[class as usize], MAIN.top - 12.0);
            writeln!(svg, r#"<g fill="{colour}">"#)?;
            marker(svg, class, [x + 4.0, y - 4.5], 3.8)?;
            writeln!(svg, "</g>")?;
            text(svg, [x + 13.0, y], "start", &class.caption(own().count() as u64))?;
        }
        outliers::draw(svg, outliers, radius)?;
        outliers::note(svg, outliers.len() as u64, "general residues")?;
        MAIN.draw_frame(svg)?;
        MAIN.label_phi(svg)?;
        MAIN.label_psi(svg)
    })
}

/// A circle, a triangle or a square, centred on the point and of about equal area.
fn marker(svg: &mut dyn Write, class: Class, [x, y]: [f64; 2], radius: f64) -> Result<()> {
    match class {
        Class::General => writeln!(svg, r#"<circle cx="{x:.2}" cy="{y:.2}" r="{radius:.2}"/>"#),
        Class::Glycine => {
            let (apex, half, height) = (y - 1.4 * radius, 1.25 * radius, 2.1 * radius);
            let base = 2.0 * half;
            writeln!(svg, r#"<path d="M{x:.2} {apex:.2}l{half:.2} {height:.2}h-{base:.2}z"/>"#)
        }
        Class::Proline => {
            let side = 1.77 * radius;
            let (x, y) = (x - side / 2.0, y - side / 2.0);
            writeln!(svg, r#"<rect x="{x:.2}" y="{y:.2}" width="{side:.2}" height="{side:.2}"/>"#)
        }
    }
}
