//! Puts a scan together from the parts that were found.

use backray_math::{MAX_ANGLES, MAX_WIDTH};

use super::angles::angles;
use super::doses::Lit;
use super::fields::Fields;
use super::keys::Keyed;
use super::set::Set;
use super::shifts::{climb, motions};
use super::{Hints, Scan};
use crate::io::ScanInfo;
use crate::io::containers::limits::MAX_FRAMES;
use crate::io::containers::orientation::Orientation;
use crate::io::containers::views::permuted;
use crate::io::scanners::{AngleSource, Found, GivenBeam, advice};
use crate::settings::{Axis, InputKind, InputLayout, ScanOptions};
use crate::{Error, Monitor, Result};

impl Scan {
    /// Opens a scan, checks that its parts agree, and surveys its frames. What it lacks, and what
    /// the survey found, is in [`Scan::info`].
    pub fn open(options: &ScanOptions) -> Result<Self> {
        Self::assemble(options, GivenBeam::default())?.surveyed(&Monitor::default())
    }

    /// A scan as its files describe it, which is still to be surveyed.
    pub(crate) fn assemble(options: &ScanOptions, given: GivenBeam) -> Result<Self> {
        let mut found = Found::new(options, given)?;
        if let Some(root) = &found.unknown {
            let opens = |tried: &_| {
                Self::assemble(tried, given).is_ok_and(|scan| scan.check_complete().is_ok())
            };
            return Err(advice::refusal(root, options, opens));
        }
        let data = found
            .data
            .take()
            .ok_or_else(|| Error::file(&options.input, "it holds no projections"))?;
        let order = match options.layout {
            Some(InputLayout::Projections) => [0, 1, 2],
            None if !data.is_flat => data.order.unwrap_or([0, 1, 2]),
            _ => [1, 0, 2],
        };
        let all = permuted(data.frames.clone(), order);
        let [frames, rows, columns] = all.shape();
        if frames > if found.keys.is_some() { MAX_FRAMES } else { MAX_ANGLES }
            || rows.max(columns) > MAX_WIDTH
        {
            let limits = format!("{MAX_ANGLES} angles and {MAX_WIDTH} rows or columns");
            return Err(Error::Shape(format!(
                "{}: its shape, {:?}, is past the limits of {limits}",
                data.name,
                all.shape()
            )));
        }
        let stacks = || {
            found
                .flats
                .iter()
                .map(|(_, flats)| flats)
                .chain(&found.darks)
                .chain(&found.later_darks)
                .chain([&data])
        };
        let mut files: Vec<_> =
            stacks().flat_map(|stack| &stack.files).chain(&found.files).cloned().collect();
        files.sort();
        files.dedup();
        let doubt = stacks().rev().find_map(|stack| stack.doubt.clone());
        let turned = stacks().rev().find(|stack| stack.orientation != Orientation::default());
        if let Some(text) = turned.map(|stack| {
            format!("{} is {}, as its header asks", stack.name, stack.orientation.deeds())
        }) {
            found.mend("orientation", text);
        }
        match (&data.doubt, &found.angles) {
            // Even steps would be spread over too few frames.
            (Some(doubt), Some(AngleSource::Span { .. })) => {
                found.refuse(format!("{doubt}; give `angles` as a list"))
            }
            _ => found.info.assumptions.extend(doubt),
        }

        let (all, keyed) = (Set::new(all), Keyed::new(&mut found, frames, options)?);
        let mut projections = all.only(&keyed.projections);
        projections.shots.iter_mut().enumerate().for_each(|(place, shot)| shot.place = place);
        let views = found.views.take();
        if views.is_some() && options.angles.is_some() {
            found.assume("`angles` is not used, since `geometry` has them");
        }
        let angles =
            if views.is_some() { None } else { angles(&mut found, options, frames, &keyed)? };
        let mut fields = Fields::new(&mut found, options, &all, &keyed, order)?;
        let is_levelled = options.air_columns.is_some() || options.air_region.is_some();
        let mut monitor = None;
        if options.input_kind == InputKind::Counts && !fields.flats.is_empty() {
            let (flats, shares_file) = (&mut fields.flats[..], fields.are_keyed);
            let mut lit = Lit { frames, projections: &mut projections, flats, shares_file };
            lit.time(&mut found, is_levelled);
            monitor = lit.beam(&mut found);
        }
        let projections = projections.only(&keyed.chosen);
        let count = keyed.chosen.len();
        let motions = motions(&mut found, options, frames, &keyed)?;
        let climb = climb(&mut found, angles.as_ref(), frames, &keyed)?;
        if let Some((degrees, angles)) = found.flat_angles.as_ref().zip(angles.as_ref()) {
            fields.cut_by(degrees, &projections, angles);
        }
        // A file with nothing in it is refused for that, before whatever else it lacks.
        if projections.frames.granule() == [1, 1] {
            projections.frames.read_f32(0..1, 0..1)?;
        }

        let hints = Hints {
            masks: found.masks,
            largest: data.number.largest(),
            saturation: found.saturation,
            monitor,
            lacks_flats: options.input_kind == InputKind::Counts && fields.flats.is_empty(),
            is_levelled,
            flats_are_keyed: fields.are_keyed,
            projections: keyed.projections.len(),
        };
        let info = ScanInfo {
            format: if found.info.format.is_empty() {
                data.format.into()
            } else {
                found.info.format.clone()
            },
            data: data.name,
            shape: [count, rows, columns],
            dtype: data.number.to_string(),
            input_kind: options.input_kind,
            ..found.info
        };
        let mut scan = Self {
            info,
            angles,
            projections,
            flats: fields.flats,
            darks: fields.darks,
            rows: 0..rows,
            columns: 0..columns,
            air_columns: None,
            air_region: None,
            bin: [1, 1],
            motions,
            readings: found.readings,
            climb,
            place: found.place,
            shared_columns: found.shared_columns,
            table: None,
            files,
            consulted: found.consulted,
            hints,
            guessed_steps: None,
            has_wrong_air: false,
            is_turned: found.axis == Axis::Horizontal,
            is_decoded: false,
        };
        scan.flip(found.flips);
        scan.choose(options, found.axis)?;
        views.map_or(Ok(()), |views| scan.adopt(views, given, frames, &keyed))?;
        scan.recount();
        Ok(scan)
    }
}
