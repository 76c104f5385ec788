//! The page and its square panels. A unit is a pixel, and a degree in the main panel.

use std::io::{Result, Write};

pub const INK: &str = "#1a1a1a";

/// The panel that both kinds of plot have.
pub const MAIN: Panel = Panel { left: 64.0, top: 34.0, side: 360.0, tick_step: 60 };

const HEIGHT: f64 = MAIN.top + MAIN.side + 68.0;
const TICK: f64 = 4.0;

/// Phi and psi from −180° to 180°.
#[derive(Clone, Copy)]
pub struct Panel {
    pub left: f64,
    pub top: f64,
    pub side: f64,
    /// In degrees.
    pub tick_step: usize,
}

/// Writes a white page around what `body` draws.
pub fn page(
    svg: &mut dyn Write,
    width: f64,
    body: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    writeln!(svg, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" viewBox="0 0 {width} {HEIGHT}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">"#
    )?;
    writeln!(svg, "<title>Ramachandran plot</title>")?;
    writeln!(svg, r#"<rect width="{width}" height="{HEIGHT}" fill="white"/>"#)?;
    body(svg)?;
    writeln!(svg, "</svg>")
}

/// `anchor` is `start`, `middle` or `end`; `y` is the baseline.
pub fn text(svg: &mut dyn Write, [x, y]: [f64; 2], anchor: &str, words: &str) -> Result<()> {
    writeln!(svg, r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}

/// Text that reads upward, centred on a point of its baseline.
pub fn upright_text(svg: &mut dyn Write, [x, y]: [f64; 2], words: &str) -> Result<()> {
    writeln!(svg, r#"<g transform="translate({x:.1} {y:.1}) rotate(-90)">"#)?;
    text(svg, [0.0, 0.0], "middle", words)?;
    writeln!(svg, "</g>")
}

impl Panel {
    pub fn x(self, phi: f64) -> f64 {
        self.left + (phi + 180.0) / 360.0 * self.side
    }

    pub fn y(self, psi: f64) -> f64 {
        self.top + (180.0 - psi) / 360.0 * self.side
    }

    pub fn right(self) -> f64 {
        self.left + self.side
    }

    pub fn bottom(self) -> f64 {
        self.top + self.side
    }

    /// The lines at 0°, which go under the data.
    pub fn draw_guides(self, svg: &mut dyn Write) -> Result<()> {
        let (Self { left, top, side, .. }, x, y) = (self, self.x(0.0), self.y(0.0));
        writeln!(
            svg,
            r##"<path d="M{x} {top}v{side}M{left} {y}h{side}" fill="none" stroke="#ccc" stroke-width="0.6"/>"##
        )
    }

    /// The frame, the ticks and the numbers on the psi axis.
    pub fn draw_frame(self, svg: &mut dyn Write) -> Result<()> {
        let Self { left, top, side, .. } = self;
        write!(svg, r#"<path d="M{left} {top}h{side}v{side}h-{side}z"#)?;
        for (degrees, _) in self.ticks() {
            let (x, y) = (self.x(degrees), self.y(degrees));
            write!(svg, "M{x:.1} {}v{TICK}M{left} {y:.1}h-{TICK}", self.bottom())?;
        }
        writeln!(svg, r#"" fill="none" stroke="{INK}"/>"#)?;
        self.ticks().try_for_each(|(degrees, label)| {
            text(svg, [left - TICK - 3.0, self.y(degrees) + 4.5], "end", &label)
        })
    }

    /// The numbers and the name on the phi axis.
    pub fn label_phi(self, svg: &mut dyn Write) -> Result<()> {
        for (degrees, label) in self.ticks() {
            text(svg, [self.x(degrees), self.bottom() + 19.0], "middle", &label)?;
        }
        writeln!(svg, r#"<g font-size="15">"#)?;
        text(svg, [self.x(0.0), self.bottom() + 40.0], "middle", "φ (°)")?;
        writeln!(svg, "</g>")
    }

    pub fn label_psi(self, svg: &mut dyn Write) -> Result<()> {
        writeln!(svg, r#"<g font-size="15">"#)?;
        upright_text(svg, [self.left - 45.0, self.y(0.0)], "ψ (°)")?;
        writeln!(svg, "</g>")
    }

    fn ticks(self) -> impl Iterator<Item = (f64, String)> {
        let degrees = (-180..=180).step_by(self.tick_step);
        degrees.map(|degrees: i32| (degrees.into(), degrees.to_string().replace('-', "−")))
    }
}
