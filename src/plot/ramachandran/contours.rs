//! The contours of the favoured and the allowed region.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use super::axes::Panel;
use crate::protein::chemistry::priors::{Class, Grid};

/// An edge between two nodes of a grid, the lower first.
type Edge = [[usize; 2]; 2];

/// A solid line around the favoured region, and a dashed one around the allowed.
pub fn draw(svg: &mut dyn Write, panel: Panel, class: Class) -> Result<()> {
    let grid = class.grid();
    for (level, dashes) in [(grid.favoured(), "none"), (grid.allowed(), "3 2")] {
        write!(
            svg,
            r##"<path fill="none" stroke="#777" stroke-width="0.8" stroke-dasharray="{dashes}" d=""##
        )?;
        for line in lines(grid, level) {
            for (index, [phi, psi]) in line.into_iter().enumerate() {
                write!(
                    svg,
                    "{}{:.1},{:.1}",
                    if index == 0 { "M" } else { " " },
                    panel.x(phi),
                    panel.y(psi)
                )?;
            }
        }
        writeln!(svg, r#""/>"#)?;
    }
    Ok(())
}

/// The lines along which a grid has a level, in degrees, by marching squares.
fn lines(grid: &Grid, level: f64) -> Vec<Vec<[f64; 2]>> {
    let side = grid.side;
    let value = |[row, column]: [usize; 2]| grid.values[row % side * side + column % side] - level;
    // Each line keeps the inside on its left, so it leaves a square by the edge that it enters the next by.
    let mut onward = BTreeMap::<Edge, Edge>::new();
    for (row, column) in (0..side * side).map(|square| (square / side, square % side)) {
        let corners = [[row, column], [row + 1, column], [row + 1, column + 1], [row, column + 1]];
        let edges = (0..4).map(|corner| [corners[corner], corners[(corner + 1) % 4]]);
        let crossed: Vec<Edge> =
            edges.filter(|edge| (value(edge[0]) < 0.0) != (value(edge[1]) < 0.0)).collect();
        let sorted = |[one, other]: Edge| [one.min(other), one.max(other)];
        for (index, &edge) in crossed.iter().enumerate().filter(|it| value(it.1[0]) < 0.0) {
            onward.insert(sorted(edge), sorted(crossed[(index + 1) % crossed.len()]));
        }
    }
    let point = |[one, other]: Edge| {
        let share = value(one) / (value(one) - value(other));
        [0, 1].map(|axis| {
            (one[axis] as f64 + share * (other[axis] - one[axis]) as f64) * 360.0 / side as f64
                - 180.0
        })
    };
    // Those that start at the plot's border come first, so that they are not begun in the middle.
    let mut starts: Vec<Edge> = onward.keys().copied().collect();
    starts.sort_by_key(|edge| {
        !(0..2).any(|axis| edge[0][axis] == edge[1][axis] && edge[0][axis] % side == 0)
    });
    let mut follow = |start: Edge| {
        Vec::from_iter(std::iter::successors(Some(start), |edge| onward.remove(edge)).map(point))
    };
    starts.into_iter().map(&mut follow).filter(|line| line.len() > 1).collect()
}
