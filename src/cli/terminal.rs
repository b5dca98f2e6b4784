//! Messages and the progress bar, on standard error.

use std::io::Write;
use std::sync::LazyLock;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use log::{Level, LevelFilter};

use super::flags::spell;

use crate::{Error, Monitor};

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

struct Messages;

impl log::Log for Messages {
    /// Drivers grumble about every adapter that they cannot offer.
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with("backray")
            || (metadata.level() <= Level::Warn && log::max_level() >= Level::Debug)
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            let kind = if record.level() <= Level::Warn { "warning: " } else { "" };
            BAR.suspend(|| {
                drop(writeln!(std::io::stderr(), "{kind}{}", spell(&record.args().to_string())))
            });
        }
    }

    fn flush(&self) {}
}

/// Starts the messages, and returns a monitor that draws the bar and that Ctrl-C stops.
pub(super) fn start(quiet: bool, verbose: bool) -> Monitor {
    let _ = log::set_logger(&Messages);
    log::set_max_level(
        [LevelFilter::Warn, LevelFilter::Info, LevelFilter::Debug]
            [1 + usize::from(verbose) - usize::from(quiet)],
    );
    let monitor = Monitor::default();
    let stopper = monitor.clone();
    // A second Ctrl-C does not wait.
    let _ = ctrlc::set_handler(move || {
        if stopper.check().is_ok() { stopper.stop() } else { std::process::exit(1) }
    });
    if quiet {
        return monitor;
    }
    if let Ok(style) =
        ProgressStyle::with_template("{prefix}{msg} {wide_bar} {pos}/{len}, {eta} left")
    {
        BAR.set_style(style);
    }
    monitor.on_task(|task, detail, done, total| {
        if BAR.prefix() != task {
            BAR.set_draw_target(ProgressDrawTarget::stderr());
            BAR.reset();
            BAR.set_prefix(task.to_owned());
        }
        let detail = detail.map(|detail| format!(", {detail}")).unwrap_or_default();
        if BAR.message() != detail {
            BAR.set_message(detail);
        }
        BAR.set_length(total as u64);
        BAR.set_position(done as u64);
    })
}

/// Prints a result on standard output. A reader that has gone away is no failure.
pub(super) fn print(text: impl std::fmt::Display) {
    BAR.finish_and_clear();
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// An error in the command's own terms.
pub(super) fn explained(error: &Error) -> String {
    match error {
        Error::File { path, reason, .. } => format!("{}: {}", path.display(), spell(reason)),
        Error::CenterNotFound(_) => {
            spell(&error.to_string())
                + ", which `backray center --try LO:HI:STEP -o DIR` helps to choose"
        }
        _ => spell(&error.to_string()),
    }
}

pub(super) fn fail(error: &Error) {
    BAR.finish_and_clear();
    let _ = writeln!(std::io::stderr(), "error: {}", explained(error));
}

/// Rows of cells in aligned columns. The first `left` columns are set to the left.
pub(super) fn table(rows: &[Vec<String>], left: usize) -> String {
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.chars().count())
            .max()
            .unwrap_or(0)
    };
    let cell = |(column, text): (usize, &String)| match width(column) {
        width if column < left => format!("{text:width$}"),
        width => format!("{text:>width$}"),
    };
    let line = |row: &Vec<String>| {
        row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
