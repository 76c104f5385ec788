//! The residues that lie outside their allowed region.

use std::io::{Result, Write};

use super::axes::{INK, MAIN, text};
use super::{Point, grouped};
use crate::protein::Protein;

/// The height of a label, and about the width of one of its characters, in pixels.
const FONT: f64 = 9.0;
const CHARACTER: f64 = 5.6;

#[derive(Clone, Debug)]
pub struct Outlier {
    point: Point,
    /// As in `A:30 ILE`.
    label: String,
}

impl Outlier {
    /// The residue at `point`, if it is one.
    pub fn of(protein: &Protein, residue: usize, point: Point) -> Option<Self> {
        let own = protein.amino(residue)?;
        let name = protein.structure().residues()[residue].name;
        protein
            .is_outlier(&own, [point.phi, point.psi].map(f64::to_radians))
            .then(|| Self { point, label: format!("{} {name}", protein.residue_id(residue)) })
    }
}

/// Rings each outlier, and names it on a side where no other name is. One that has no such side, or whose name
/// is already near, goes without; pointing at its ring shows the name.
pub fn draw(svg: &mut dyn Write, outliers: &[Outlier], radius: f64) -> Result<()> {
    let (mut taken, ring) = (Vec::<([f64; 3], &str)>::new(), radius + 2.5);
    for Outlier { point, .. } in outliers {
        let x = MAIN.x(point.phi);
        taken.push(([x - ring, x + ring, MAIN.y(point.psi) + 3.0], ""));
    }
    writeln!(svg, r#"<g id="Outliers" font-size="{FONT}">"#)?;
    for Outlier { point, label } in outliers {
        let (x, y, width) = (MAIN.x(point.phi), MAIN.y(point.psi), CHARACTER * label.len() as f64);
        let words = label.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        writeln!(
            svg,
            r#"<ellipse cx="{x:.2}" cy="{y:.2}" rx="{ring:.2}" ry="{ring:.2}" fill-opacity="0" stroke="{INK}"><title>{words}</title></ellipse>"#
        )?;
        let lefts = [x + ring + 2.0, x - ring - 2.0 - width];
        let mut places = [0.0, -FONT, FONT]
            .into_iter()
            .flat_map(|rise| lefts.map(|left| [left, left + width, y + 3.0 + rise]));
        let is_free = |&[left, right, base]: &[f64; 3]| {
            let is_apart = |other: &[f64; 3]| {
                other[1] < left || right < other[0] || (other[2] - base).abs() >= FONT
            };
            left > MAIN.left
                && right < MAIN.right()
                && (MAIN.top + FONT..MAIN.bottom()).contains(&base)
                && taken.iter().all(|it| is_apart(&it.0))
        };
        let is_named = taken
            .iter()
            .any(|(at, own)| own == label && (at[0] - x).hypot(at[2] - y) < 2.0 * width);
        if let Some(place) = places.find(is_free).filter(|_| !is_named) {
            text(svg, [place[0], place[2]], "start", &words)?;
            taken.push((place, label));
        }
    }
    writeln!(svg, "</g>")
}

/// The line under the plot, which says whose contours are drawn.
pub fn note(svg: &mut dyn Write, count: u64, whose: &str) -> Result<()> {
    let outliers = format!("{} outlier{}", grouped(count), if count == 1 { "" } else { "s" });
    writeln!(svg, r#"<g font-size="10">"#)?;
    let words = format!("{outliers}. Lines: favoured and allowed (dashed) for {whose}, Top8000.");
    text(svg, [MAIN.left - 40.0, MAIN.bottom() + 59.0], "start", &words)?;
    writeln!(svg, "</g>")
}
