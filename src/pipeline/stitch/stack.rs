//! Computes a stitched volume's slices, one tier after another.
//!
//! A cone's tiers often leave a ring at each seam that neither sees in all views. Their outermost
//! rows then stand in for the missing ones, so that a uniform material stays uniform.

use std::ops::Range;

use rayon::prelude::*;

use super::heights::Survey;
use super::layout::{Layout, Share};
use super::tier::{Placed, Tier};
use super::tiles::join;
use crate::frames::{Frames, Sample};
use crate::gpu::Keeping;
use crate::io::volumes::{Findings, Format, Part, Record};
use crate::memory::{MallocTrimGuard, zeros};
use crate::pipeline::analysis::analysed;
use crate::pipeline::fingerprint::stamp;
use crate::pipeline::inputs::Input;
use crate::pipeline::levels::Levels;
use crate::pipeline::loading::LazyDevice;
use crate::pipeline::setup::Setup;
use crate::pipeline::work::{Store, Work, find_range, range_slices, record};
use crate::recon::{Executor, HostCache, Output, Plan, Resources};
use crate::settings::Settings;
use crate::steps::rescale::Rescale;
use crate::threads::{self, on_pool};
use crate::{Error, Notice, Report, Result};
use std::sync::Arc;

pub(crate) struct Stack<'a> {
    job: &'a Settings,
    tiers: Vec<Tier>,
    device: LazyDevice<'a>,
    resources: Resources<'a>,
    has_told: bool,
    _trim: MallocTrimGuard,
}

/// The sums so far of the slices that a later tier has a part in.
struct Carried {
    slices: Vec<usize>,
    sums: HostCache<'static>,
}

impl Carried {
    fn slot(&self, slice: usize) -> Option<usize> {
        self.slices.binary_search(&slice).ok()
    }
}

impl<'a> Stack<'a> {
    /// Also returns how many slices may be encoded at once.
    pub(crate) fn new(
        job: &'a Settings,
        inputs: Vec<Input>,
        format: Format,
        device: LazyDevice<'a>,
        resources: Resources<'a>,
    ) -> Result<(Self, usize)> {
        let _trim = MallocTrimGuard::new(
            job.memory.unwrap_or_else(crate::pipeline::memory::default_budget),
            threads::count()?,
        );
        let (tiles, resources, writers) = Tier::load(inputs, format, device, resources)?;
        let tiers = resources.clock.time("geometry", || on_pool(|| join(tiles, resources)))?;
        Ok((Self { job, tiers, device, resources, has_told: false, _trim }, writers))
    }

    fn layout(&self, parts: &[Part]) -> Result<Layout<'_>> {
        if !parts
            .iter()
            .map(|part| part.inputs.len())
            .eq(self.tiers.iter().map(|tier| tier.inputs.len()))
        {
            return Err(Error::Data("the run that was begun joined the parts otherwise; start again with `overwrite=true`".into()));
        }
        let placed = self
            .tiers
            .iter()
            .zip(parts)
            .map(|(tier, part)| Placed::recalled(tier, part, &self.tiers[0]));
        Layout::new(self.job, placed.collect::<Result<_>>()?)
    }

    fn find_parts(&self) -> Result<Vec<Part>> {
        let (&Self { device, resources, .. }, first) = (self, &self.tiers[0]);
        let mut poses = Tier::poses(&self.tiers, resources)?;
        // A seam would show if the parts were corrected differently, so the middle one speaks for all.
        let (Tier { settings, scan, attenuation, .. }, pose) =
            (&self.tiers[poses.len() / 2], poses[poses.len() / 2].clone());
        let setup = Setup::posed(settings, scan, Some(&pose))?;
        let stages = [attenuation, &setup.corrected(attenuation)?];
        let Findings { beam_hardening, noise, .. } =
            &*analysed(&setup, stages, pose, &mut Executor::default(), device, resources)?.found;
        for found in poses.iter_mut().map(|pose| Arc::make_mut(&mut pose.found)) {
            (found.beam_hardening, found.noise) = (beam_hardening.clone(), *noise);
        }
        let placed =
            self.tiers.iter().zip(poses).map(|(tier, pose)| Placed::new(tier, pose, first));
        let placed = placed.collect::<Result<_>>()?;
        let placed =
            resources.clock.time("geometry", || Survey { device, resources }.place(placed))?;
        let parts = Vec::from_iter(placed.iter().map(Placed::part));
        for (tier, Part { shift, turn, .. }) in self.tiers.iter().zip(&parts).skip(1) {
            let [x, y, z] = shift.map(|part| part * first.scan.bin[1] as f64);
            let text = format!(
                "{} lies {z:.2} rows from {}, {x:.2} and {y:.2} pixels aside, and turned by {turn:.2}°",
                tier.name, first.name
            );
            resources.monitor.tell(Notice::remark(text));
        }
        Ok(parts)
    }

    /// Gives `store` these slices as floats.
    fn compute(
        &self,
        layout: &Layout<'_>,
        slices: &[usize],
        task: &str,
        is_told: bool,
        store: Store<'_>,
    ) -> Result<Report> {
        let (len, mut report, mut earlier) =
            (layout.volume.slice_len(), Report::default(), None::<Carried>);
        let among = |share: &Share<'_>, slices: &[usize]| {
            Vec::from_iter(slices.iter().copied().filter(|slice| share.slices.contains(slice)))
        };
        let shares =
            Vec::from_iter(layout.shares.iter().filter(|share| !among(share, slices).is_empty()));
        // The parts' weights leave gaps at 0, so the scale comes after they are joined.
        let scale = Rescale::asked(self.job)?;
        let store = |slice: usize, values: &[f32]| match scale {
            Some(scale) => {
                store(slice, &Vec::from_iter(values.iter().map(|&value| scale.of(value))))
            }
            None => store(slice, values),
        };
        let device = (self.device)()?;
        let _keeping =
            Vec::from_iter(device.gpus().iter().map(|context| Keeping::new(&context.gpu)));
        for (index, share) in shares.iter().enumerate() {
            let (own, work) = (among(share, slices), layout.work(share)?);
            for notice in work.plan.notices.iter().filter(|_| is_told) {
                self.resources.monitor.tell(notice.clone().of_part(&share.placed.tier.name));
            }
            let shared = shares.get(index + 1).map_or(Vec::new(), |next| among(next, &own));
            let held = earlier.as_ref().map_or(0, |earlier| earlier.sums.memory());
            let sums = HostCache::new(
                [shared.len(), 1, len],
                Sample::F32,
                vec![0],
                self.resources.room(held) / 2,
                self.resources.folder,
            )?;
            let (resources, later) =
                (self.resources.without(held + sums.memory()), Carried { slices: shared, sums });
            let take = |(number, values): (usize, &[f32])| {
                let slice = share.slices.start + number;
                let begun =
                    earlier.as_ref().and_then(|earlier| Some((earlier, earlier.slot(slice)?)));
                let mut sums = match (begun, later.slot(slice)) {
                    (None, None) => return store(slice, &values[..len]),
                    (Some((earlier, slot)), _) => earlier.sums.read_f32(slot..slot + 1, 0..1)?,
                    (None, _) => zeros(len)?,
                };
                layout.add(share, slice, values, &mut sums);
                match later.slot(slice) {
                    Some(slot) => later.sums.put(slot, 0..1, bytemuck::cast_slice(&sums)),
                    None => store(slice, &sums),
                }
            };
            let numbers = Vec::from_iter(own.iter().map(|slice| slice - share.slices.start));
            let task = format!("{task}, part {} of {}", index + 1, shares.len());
            let deliver = |output: Output<'_>| output.slices().try_for_each(take);
            report = report.and(
                &Executor::default().run(&work, &numbers, &task, &device, resources, &deliver)?,
            );
            earlier = Some(later);
        }
        Ok(report)
    }
}

impl<'a> Work<'a> for Stack<'a> {
    fn resources(&self) -> Resources<'a> {
        self.resources
    }

    fn decide(
        &mut self,
        _: &dyn Fn(&Range<usize>) -> Range<usize>,
        stamp: &[String; 2],
    ) -> Result<Record> {
        let parts = self.find_parts()?;
        let layout = self.layout(&parts)?;
        for ([below, above], gap) in layout.gaps() {
            self.resources.monitor.warn(format!(
                "{below} and {above} leave {gap:.0} slices between them unseen, which are 0"
            ));
        }
        let sampled = range_slices(self.job, &layout.slices);
        let sample = |store: Store<'_>| {
            self.compute(&layout, &sampled, "finding the range", false, store).map(drop)
        };
        let range = match sampled.len() {
            0 => self.job.range,
            count => Some(find_range(self.job.dtype, count < layout.slices.len(), sample)?),
        };
        let Placed { tier, pose, .. } =
            Placed::recalled(&self.tiers[0], &parts[0], &self.tiers[0])?;
        let own = Setup::posed(&tier.settings, &tier.scan, Some(&pose))?;
        let setup =
            Setup { settings: self.job, slices: layout.slices.clone(), voxel: layout.voxel, ..own };
        Ok(Record {
            parts,
            ..record(&setup, &pose, layout.volume.slice_shape(), range, &(self.device)()?, stamp)
        })
    }

    fn reconstruct(
        &mut self,
        slices: &[usize],
        record: &Record,
        levels: &Levels,
        store: Store<'_>,
    ) -> Result<Report> {
        let (is_told, monitor) =
            (!std::mem::replace(&mut self.has_told, true), self.resources.monitor);
        let store = |slice: usize, values: &[f32]| match levels.step() {
            Some(step) => store(slice, &Plan::stored(step, values, monitor)?),
            None => store(slice, values),
        };
        self.compute(&self.layout(&record.parts)?, slices, "reconstructing", is_told, &store)
    }

    fn release(&mut self) {}

    fn stamp(&self) -> Result<[String; 2]> {
        stamp(self.tiers.iter().flat_map(|tier| [&tier.scan].into_iter().chain(&tier.others)))
    }
}
