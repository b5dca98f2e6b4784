//! `backray simulate`.

use super::args::Simulate;
use super::terminal::print;
use crate::pipeline::simulate::{PIXEL_SIZE, Simulation};
use crate::settings::Direction;
use crate::{Error, Monitor, Result};

const TURNS: f64 = 3.0;

pub(super) fn run(asked: Simulate, monitor: &Monitor) -> Result<()> {
    let Simulate {
        width,
        rows,
        angles,
        center,
        full_turn,
        fringes,
        seed,
        ref output,
        overwrite,
        ..
    } = asked;
    let [noise, stripes, zingers] =
        [asked.noise, asked.stripes, asked.zingers].map(Option::unwrap_or_default);
    let settings = asked.beam.settings()?;
    let (beam, pixel_size) = settings.beam_alone(Some(PIXEL_SIZE))?;
    let simulation = Simulation {
        width,
        rows,
        angles,
        center,
        full_turn,
        noise,
        stripes,
        zingers,
        fringes,
        seed,
        turns: beam.climbs().then(|| asked.turns.unwrap_or(TURNS)),
        beam,
        reversed: settings.direction == Direction::Reverse,
        pixel_size,
        part: None,
    };
    let mut scans = vec![(simulation.clone(), output.clone())];
    if [asked.stack, asked.tiles] != [1, 1] {
        let parts = simulation.parts([asked.stack, asked.tiles], asked.overlap)?;
        let digits = (parts.len() - 1).to_string().len();
        let path = |index: usize| {
            let mut name = output.file_stem().unwrap_or_default().to_owned();
            name.push(format!("_{index:0digits$}."));
            name.push(output.extension().unwrap_or_default());
            output.with_file_name(name)
        };
        scans = parts.into_iter().zip((0..).map(path)).collect();
        if let Some((_, path)) = scans.iter().find(|(_, path)| !overwrite && path.exists()) {
            return Err(Error::exists(path));
        }
    }
    for (simulation, path) in scans {
        simulation.write(&path, overwrite, monitor)?;
        print(format!("{}: {angles} projections of {rows} by {width} pixels", path.display()));
    }
    Ok(())
}
