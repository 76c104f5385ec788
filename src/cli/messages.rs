//! What goes to standard error: notes, warnings, errors and progress.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A mistake in the arguments, which ends in exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(String);

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Usage(message.into()).into()
}

/// Prints `label: message`.
pub fn say(label: &str, message: impl Display) {
    let lines: Vec<_> = message.to_string().split('\n').map(printable).collect();
    // There is nowhere to report that standard error is closed.
    let _ = io::stderr().write_all(format!("{label}: {}\n", lines.join("\n")).as_bytes());
}

/// `text` with its control characters spelled out, so that a name cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

/// The error's message, naming `path` once.
pub fn about(path: &Path, error: impl Into<anyhow::Error>) -> String {
    let (prefix, message) = (format!("{}: ", path.display()), format!("{:#}", error.into()));
    if message.trim_start_matches("out of memory: ").starts_with(&prefix) {
        message
    } else {
        prefix + &message
    }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A bar that shows only on a terminal, and goes when dropped.
pub fn progress_bar(total: u64, things: &'static str) -> ProgressBar {
    if total < 2 {
        return ProgressBar::hidden();
    }
    let style =
        ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} {msg}, {eta} left")
            .expect("the template is well formed");
    ProgressBar::new(total)
        .with_style(style)
        .with_message(things)
        .with_finish(ProgressFinish::AndClear)
}

/// A number with so many decimals, and no sign if it rounds to zero.
pub fn fixed(value: f64, decimals: usize) -> String {
    let scale = 10_f64.powi(decimals as i32);
    format!("{:.decimals$}", (value * scale).round() / scale + 0.0)
}
