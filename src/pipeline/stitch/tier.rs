//! One height of a stitched volume, and where it lies.

use backray_math::vector::{Vector, minus, plus, scaled};
use backray_math::{Acquisition, Field, Grid, Views};

use crate::io::Scan;
use crate::io::volumes::{Findings, Format, Part};
use crate::pipeline::adoption::Adopted;
use crate::pipeline::examination::Examination;
use crate::pipeline::finder::Finder;
use crate::pipeline::inputs::{Input, of_part_named};
use crate::pipeline::loading::LazyDevice;
use crate::pipeline::pose::Pose;
use crate::pipeline::setup::Setup;
use crate::recon::{Projections, Resources};
use crate::settings::Settings;
use crate::{Error, Notice, Result};

/// A scan that has been surveyed, with any that have been joined to its side.
pub(super) struct Tier {
    pub(super) settings: Settings,
    pub(super) scan: Scan,
    pub(super) others: Vec<Scan>,
    pub(super) name: String,
    /// Each input, with how many columns and rows it lies from the first.
    pub(super) inputs: Vec<(String, [f64; 2])>,
    pub(super) attenuation: Projections<'static>,
}

impl Tier {
    /// Loads every input. Also returns what they leave of the budget, and how many slices may be
    /// encoded at once.
    pub(super) fn load<'a>(
        inputs: Vec<Input>,
        format: Format,
        device: LazyDevice<'_>,
        resources: Resources<'a>,
    ) -> Result<(Vec<Self>, Resources<'a>, usize)> {
        let (count, mut held, mut tiers) = (inputs.len(), 0, Vec::new());
        let (mut left, mut writers) = (resources, 1);
        for Input { settings, scan, name } in inputs {
            let mut plan = |setup: &Setup<'_>, _: Option<&Pose>| {
                (left, writers) = setup.budget(format, None, device, resources)?;
                let free = left.without(held.min(left.memory));
                // What it keeps must leave room for the later ones.
                let least = free.memory - free.room(0) / (count - tiers.len());
                Ok((Resources { least, ..free }, Vec::from_iter(0..setup.scan.height())))
            };
            let mut examination = Examination::new(&settings, &scan, resources.monitor, &mut plan);
            examination.part = Some(&name);
            let mut loaded = examination
                .read(scan, &mut Findings::default())
                .map_err(|error| of_part_named(error, &name))?;
            let (attenuation, after) = loaded.attenuation(&settings)?;
            held = left.memory - after.memory;
            let inputs = vec![(name.clone(), [0.0; 2])];
            tiers.push(Self {
                settings,
                scan: loaded.scan,
                others: Vec::new(),
                name,
                inputs,
                attenuation,
            });
        }
        Ok((tiers, left.without(held), writers))
    }

    /// A binned pixel's width at the axis, in metres.
    pub(super) fn pixel(&self) -> Option<f64> {
        Some(self.scan.info().geometry.pixel_size? * self.scan.bin[1] as f64)
    }

    /// How many of its pixels the files put another towards later columns, and later rows.
    pub(super) fn stated_offset(&self, other: &Self) -> [Option<f64>; 2] {
        [0, 1].map(|k| Some((other.scan.place[k]? - self.scan.place[k]?) / self.pixel()?))
    }

    /// The pose of each. One that shows no centre or no direction takes its nearest neighbour's.
    pub(super) fn poses(tiers: &[Self], resources: Resources<'_>) -> Result<Vec<Pose>> {
        let find = |Self { settings, scan, attenuation, name, .. }: &Self| {
            Finder { settings, scan, resources }
                .find_upright(attenuation)
                .map_err(|error| of_part_named(error, name))
        };
        let all = tiers.iter().map(find).collect::<Result<Vec<_>>>()?;
        let pose = |(index, (tier, own)): (usize, (&Self, &Adopted))| {
            let nearest = |is_sure: fn(&Adopted) -> bool| {
                (0..all.len())
                    .filter(|&other| is_sure(&all[other]))
                    .min_by_key(|other| other.abs_diff(index))
            };
            let tell = |notice: Notice| resources.monitor.tell(notice.of_part(&tier.name));
            let mut pose = own.pose.clone();
            own.notices.iter().cloned().for_each(tell);
            if let Some(why) = own.doubt.as_ref().filter(|_| tier.settings.center.is_none()) {
                let unsure =
                    || Error::CenterNotFound(format!("{}: {why}; give `center`", tier.name));
                let other = nearest(|other| other.doubt.is_none()).ok_or_else(unsure)?;
                pose.center = all[other].pose.center;
                tell(Notice::remark(format!(
                    "its frames show no centre, so it takes that of {}",
                    tiers[other].name
                )));
            }
            pose.direction = nearest(|other| other.pose.found.direction == Findings::FRAMES)
                .map_or(pose.direction, |other| all[other].pose.direction);
            Ok(pose)
        };
        tiers.iter().zip(&all).enumerate().map(pose).collect()
    }
}

/// A tier in its pose, at its place in the whole.
#[derive(Clone)]
pub(super) struct Placed<'a> {
    pub(super) tier: &'a Tier,
    pub(super) pose: Pose,
    /// On its own grid, in its own pixels.
    pub(super) own: Acquisition,
    pub(super) is_offset: bool,
    /// Its pixel's size, in the first tier's. All else counts those too.
    pub(super) scale: f64,
    /// Where its middle lies, and its turn about z in radians.
    pub(super) shift: Vector,
    pub(super) turn: f64,
}

impl<'a> Placed<'a> {
    /// With its middle at the `first` tier's.
    pub(super) fn new(tier: &'a Tier, pose: Pose, first: &Tier) -> Result<Self> {
        let is_offset = tier.settings.half_acquisition || pose.found.is_offset;
        let trajectory =
            Setup::posed(&tier.settings, &tier.scan, Some(&pose))?.trajectory(&pose)?;
        let own = trajectory.acquisition(tier.scan.height(), &Grid::default(), is_offset)?;
        let scale = tier.pixel().zip(first.pixel()).map_or(1.0, |(own, first)| own / first);
        Ok(Self { tier, pose, own, is_offset, scale, shift: [0.0; 3], turn: 0.0 })
    }

    /// As a record has it.
    pub(super) fn recalled(tier: &'a Tier, part: &Part, first: &Tier) -> Result<Self> {
        let &Part { center, tilt, direction, shift, turn, .. } = part;
        let pose = Pose { center, tilt, direction, found: part.found.clone().into() };
        Ok(Self { shift, turn: turn.to_radians(), ..Self::new(tier, pose, first)? })
    }

    pub(super) fn part(&self) -> Part {
        let Pose { center, tilt, direction, ref found } = self.pose;
        let turn = (self.turn.to_degrees() * 1e4).round() / 1e4;
        Part {
            inputs: self.tier.inputs.clone(),
            center,
            tilt,
            direction,
            found: (**found).clone(),
            shift: self.shift,
            turn,
        }
    }

    /// The same, moved and then turned about the z axis.
    pub(super) fn moved(&self, by: Vector, turn: f64) -> Self {
        Self {
            shift: turned(plus(self.shift, 1.0, by), turn),
            turn: self.turn + turn,
            ..self.clone()
        }
    }

    /// Some of its own views, in the whole's space.
    pub(super) fn place(&self, views: &Views) -> Views {
        let map = |vector| turned(scaled(self.scale, vector), self.turn);
        views.placed(map, minus(self.shift, map(self.own.volume().field.middle)))
    }

    /// What it measured, in the whole's space.
    pub(super) fn field(&self) -> Field {
        let own = self.own.volume().field;
        Field {
            middle: self.shift,
            radius: self.scale * own.radius,
            height: self.scale * own.height,
            ..own
        }
    }

    /// The z of its first row's edge and of its last one's, at the axis.
    pub(super) fn ends(&self) -> [f64; 2] {
        [-0.5, 0.5].map(|side| self.shift[2] + side * self.field().height)
    }
}

pub(super) fn turned([x, y, z]: Vector, angle: f64) -> Vector {
    let (sin, cos) = angle.sin_cos();
    [cos * x - sin * y, sin * x + cos * y, z]
}
