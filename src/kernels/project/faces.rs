//! Projection along any views, through faces, and its transpose.

use std::ops::Range;
use std::sync::Arc;

use backray_math::System;
use backray_math::faces::{self, LEAST_CELL, ORDERS, Patch};

use super::params::{FaceKernel, FaceParams};
use super::stage::{MOST_TURNS, even, fitting};
use crate::gpu::{Gpu, Pipeline, Resource, Shader, Slot, Wgsl, shader_struct, wgsl};
use crate::kernels::Context;
use crate::kernels::cone::spans;
use crate::kernels::plan::{Binding, Operand, PlanBuilder};
use crate::kernels::regions::{Strided, product};
use crate::kernels::tunable::Tunable;
use crate::params::Values;
use crate::{Error, Result};

/// Of the kernels that only copy and interpolate.
const THREADS: usize = 256;
/// Faces are made about this many bytes at a time.
const FACE_BYTES: u64 = 512 << 20;
const STAGED: Operand = Operand::Scratch(0);
const FACES: Operand = Operand::Scratch(1);

shader_struct!(
    struct Args {
        voxels: u32,
        rays: u32,
        accumulate: u32,
        mask_pitch: u32,
        extent: [u32; 4],
        strides: [u32; 4],
        order: [u32; 4],
        slots: [u32; 4],
        summed: [u32; 4],
        detector: [u32; 4],
    }
);

shader_struct!(
    struct Lattice {
        coarse: [f32; 4],
        fine: [u32; 4],
    }
);

shader_struct!(
    struct Face {
        along_lines: Lattice,
        along_lanes: Lattice,
        size: [u32; 4],
        pixels: [f32; 4],
        perspective: [f32; 4],
        warp: [f32; 4],
        unwarp: [f32; 4],
        shift: [f32; 4],
    }
);

impl Face {
    /// Its rows are counted from the block's first.
    fn new(patch: &Patch<'_>, block: &System) -> Self {
        let (face, top) = (patch.face, block.rows.start);
        let narrow = |values: [f64; 4]| values.map(|value| value as f32);
        let [along_lines, along_lanes] = patch.lattices(&block.voxels()).map(|lattice| {
            let faces::Lattice { start, shear, width, spread } = lattice;
            let all = [start, shear, width, spread];
            Lattice {
                coarse: narrow(all),
                fine: all.map(|part| (part * 2f64.powi(32)).round() as i64 as u32),
            }
        });
        let ([[a, b], [c, d]], columns) = (face.warp, &face.pixels[0]);
        let pixels =
            [columns.start, patch.rows.start - top, columns.end - 1, patch.rows.end - 1 - top];
        let anchor = [face.anchor[0] as f64, face.anchor[1] as f64 - top as f64];
        let slopes = face.lattices.map(|lattice| lattice.slope(0.0));
        Self {
            along_lines,
            along_lanes,
            size: words([patch.rays[0].len(), patch.rays[1].len(), face.view]),
            pixels: pixels.map(|place| place as f32),
            perspective: narrow([face.perspective[0], face.perspective[1], anchor[0], anchor[1]]),
            warp: narrow([a, b, c, d]),
            unwarp: narrow([d, -b, -c, a].map(|entry| entry / (a * d - b * c))),
            shift: narrow([
                -patch.rays[0].start as f64,
                -patch.rays[1].start as f64,
                slopes[0],
                slopes[1],
            ]),
        }
    }
}

fn words<const N: usize>(values: [usize; N]) -> [u32; 4] {
    std::array::from_fn(|k| values.get(k).map_or(0, |&value| value as u32))
}

/// The values that an image of these lines and lanes is stored with.
fn padded_len([lines, lanes]: [usize; 2]) -> usize {
    product([lines.next_multiple_of(4), lanes + 3])
}

fn shader(threads: usize) -> Shader {
    Shader::new("project_faces", &[Args::LAYOUT, Lattice::LAYOUT, Face::LAYOUT])
        .count("THREADS", threads)
        .count("QUAD", 4)
        .file(wgsl!("project/faces.wgsl"))
}

/// Every kernel has the same bindings.
fn compile(gpu: &Gpu, shader: Shader, file: Wgsl) -> Result<Arc<Pipeline>> {
    let shader = shader.file(wgsl!("project/faces/mask.wgsl")).file(file);
    gpu.compile(shader, &[(3, Slot::Read), (4, Slot::Write), (5, Slot::Read), (6, Slot::Read)])
}

/// The binding of some of an operand's items of `len` floats, and their first element in it.
fn part(gpu: &Gpu, operand: Operand, items: Range<usize>, len: usize) -> (Binding, u32) {
    let window = Strided::items(items.end, len, 4).window(gpu, &[items]);
    (Binding::Data(operand, window.bytes), window.first)
}

fn scratch(gpu: &Gpu, operand: Operand, len: usize) -> Result<Binding> {
    Error::check_limit("bytes in one binding", 4 * len as u64, gpu.max_binding())?;
    Ok(Binding::Data(operand, 0..4 * len as u64))
}

/// Records one direction of the pair.
struct Recorder<'a> {
    builder: &'a mut PlanBuilder,
    transposed: bool,
    params: FaceParams,
}

/// A slab and a band, with their planes across one axis.
struct Stack<'a> {
    block: &'a System,
    /// Planes, lines and lanes.
    extent: [usize; 3],
    args: Args,
    voxels: Binding,
    rays: Binding,
    mask: Resource,
}

/// Returns what it will run.
pub(super) fn push(
    builder: &mut PlanBuilder,
    context: &Context,
    system: &System,
    transposed: bool,
    accumulate: bool,
    given: Option<FaceParams>,
) -> Result<String> {
    let (gpu, scan, kernel) = (&context.gpu, &system.acquisition, FaceKernel { transposed });
    let ([_, height, width], sinogram) = (scan.volume().shape, system.sinogram_len());
    let mut params = context.params(kernel, given, false)?;
    params.run = params.run.min((system.slices.len() + 3).next_power_of_two() as u32);
    params.columns = params.columns.min(width.max(height).div_ceil(32).next_power_of_two() as u32);
    let mut recorder = Recorder { builder, transposed, params };

    let slab = fitting(gpu, product([height + 3, width + 3])).saturating_sub(3);
    let bands = Vec::from_iter(even(system.rows.len(), fitting(gpu, sinogram)));
    let slabs = Vec::from_iter(even(system.slices.len(), slab));
    let [volume, rays] = if transposed {
        [Operand::Output, Operand::Input]
    } else {
        [Operand::Input, Operand::Output]
    };
    if !accumulate {
        let (parts, len) = if transposed { (&slabs, height * width) } else { (&bands, sinogram) };
        parts.iter().try_for_each(|items| recorder.clear(items.clone(), len))?;
    }
    for slices in &slabs {
        let (voxels, first_voxel) = part(gpu, volume, slices.clone(), height * width);
        let distinct = if scan.has_level_mask() { 1 } else { slices.len() };
        let rows = system
            .block(0..1, slices.clone())
            .slices
            .take(distinct)
            .flat_map(|k| spans(scan.in_field(k)));
        let mask = recorder.builder.table(&Vec::from_iter(rows))?;
        for order in ORDERS {
            let extent = order.map(|axis| [width, height, slices.len()][axis]);
            let mut is_staged = transposed;
            for rows in &bands {
                let block = &system.block(rows.clone(), slices.clone());
                let patches =
                    Vec::from_iter(block.patches().filter(|patch| patch.face.axis == order[0]));
                if patches.is_empty() {
                    continue;
                }
                let (rays, first_ray) = part(gpu, rays, rows.clone(), sinogram);
                let args = Args {
                    voxels: first_voxel,
                    rays: first_ray,
                    mask_pitch: if distinct > 1 { height as u32 } else { 0 },
                    extent: words(extent),
                    strides: words(order.map(|axis| [1, width, height * width][axis])),
                    order: words(order),
                    detector: words([scan.detector().columns, scan.views().len()]),
                    ..Args::default()
                };
                let stack =
                    Stack { block, extent, args, voxels: voxels.clone(), rays, mask: mask.clone() };
                if !std::mem::replace(&mut is_staged, true) {
                    recorder.stage(&stack)?;
                }
                recorder.faces(&stack, &patches)?;
            }
        }
    }
    Ok(format!("{} {}", kernel.name(), Values::of(params)))
}

impl Stack<'_> {
    fn staged(&self, gpu: &Gpu) -> Result<Binding> {
        let [planes, lines, lanes] = self.extent;
        scratch(gpu, STAGED, product([planes, padded_len([lines, lanes])]))
    }

    fn bindings(
        &self,
        source: Binding,
        destination: Binding,
        faces: &Resource,
    ) -> Vec<(u32, Binding)> {
        let tables = [faces, &self.mask].map(|table| Binding::Fixed(table.clone()));
        (3..).zip([source, destination].into_iter().chain(tables)).collect()
    }
}

impl Recorder<'_> {
    fn clear(&mut self, items: Range<usize>, len: usize) -> Result<()> {
        let (gpu, count) = (self.builder.gpu.clone(), items.len() * len);
        let pipeline = compile(&gpu, shader(THREADS), wgsl!("project/faces/clear.wgsl"))?;
        let (written, first) = part(&gpu, Operand::Output, items, len);
        let unread = Binding::Fixed(self.builder.table::<Face>(&[])?);
        let bindings = vec![(3, unread.clone()), (4, written), (5, unread.clone()), (6, unread)];
        let args = Args { voxels: first, extent: words([0, 0, 0, count]), ..Args::default() };
        self.builder.push(
            &pipeline,
            count.div_ceil(4 * THREADS),
            product([4, count]),
            &args,
            bindings,
        );
        Ok(())
    }

    fn stage(&mut self, stack: &Stack<'_>) -> Result<()> {
        let (gpu, [planes, lines, lanes]) = (self.builder.gpu.clone(), stack.extent);
        let pipeline = compile(&gpu, shader(THREADS), wgsl!("project/faces/stage.wgsl"))?;
        let groups = planes.div_ceil(THREADS / 32) * lines.div_ceil(4) * (lanes + 3).div_ceil(32);
        let bindings = stack.bindings(
            stack.voxels.clone(),
            stack.staged(&gpu)?,
            &self.builder.table::<Face>(&[])?,
        );
        self.builder.push(
            &pipeline,
            groups,
            product([16, product(stack.extent)]),
            &stack.args,
            bindings,
        );
        Ok(())
    }

    /// Takes a stack through these faces, as many at a time as fit their buffer.
    fn faces(&mut self, stack: &Stack<'_>, patches: &[Patch<'_>]) -> Result<()> {
        let gpu = self.builder.gpu.clone();
        let most = |len: fn(&Patch<'_>) -> usize| patches.iter().map(len).max().unwrap_or(1);
        let slot = [most(|patch| patch.rays[0].len()), most(|patch| patch.rays[1].len())];
        let pixels = [most(|patch| patch.face.pixels[0].len()), most(|patch| patch.rows.len())];
        let step = self.longest_step(stack, patches);
        let resample = self.resampler(&gpu, step)?;
        let fit = (gpu.max_binding().min(FACE_BYTES) / 4) as usize / padded_len(slot);

        for some in even(patches.len(), fit) {
            let faces =
                Vec::from_iter(patches[some].iter().map(|patch| Face::new(patch, stack.block)));
            let (table, count) = (self.builder.table(&faces)?, faces.len());
            let images = scratch(&gpu, FACES, product([count, padded_len(slot)]))?;
            let args = Args { slots: words([slot[0], slot[1], count]), ..stack.args };
            let work = product([100, count, padded_len(slot)]);
            if self.transposed {
                let unwarp = compile(&gpu, shader(THREADS), wgsl!("project/faces/unwarp.wgsl"))?;
                let groups =
                    count * slot[0].div_ceil(4 * THREADS / 32) * (slot[1] + 3).div_ceil(32);
                self.builder.push(
                    &unwarp,
                    groups,
                    work,
                    &args,
                    stack.bindings(stack.rays.clone(), images.clone(), &table),
                );
                let bindings = stack.bindings(images, stack.voxels.clone(), &table);
                self.resample(
                    &resample,
                    Args { accumulate: 1, ..args },
                    bindings,
                    stack.extent,
                    count,
                    step,
                );
            } else {
                let bindings = stack.bindings(stack.staged(&gpu)?, images.clone(), &table);
                self.resample(
                    &resample,
                    args,
                    bindings,
                    [count, slot[0], slot[1]],
                    stack.extent[0],
                    step,
                );
                let warp = compile(&gpu, shader(THREADS), wgsl!("project/faces/warp.wgsl"))?;
                let groups = count * pixels[0].div_ceil(32) * pixels[1].div_ceil(THREADS / 32);
                let args = Args { summed: words([0, 0, pixels[0], pixels[1]]), ..args };
                self.builder.push(
                    &warp,
                    groups,
                    work,
                    &args,
                    stack.bindings(images, stack.rays.clone(), &table),
                );
            }
        }
        Ok(())
    }

    /// The most inputs that an output spans along one axis.
    fn longest_step(&self, stack: &Stack<'_>, patches: &[Patch<'_>]) -> f64 {
        let (voxels, last) = (stack.block.voxels(), (stack.extent[0] - 1) as f64);
        let lattices = patches.iter().flat_map(|patch| patch.lattices(&voxels));
        let cells = lattices.flat_map(|lattice| [lattice.cell(0.0), lattice.cell(last)]);
        cells
            .map(|cell| if self.transposed { cell.max(LEAST_CELL).recip() } else { cell })
            .fold(1.0, f64::max)
    }

    fn resampler(&self, gpu: &Gpu, step: f64) -> Result<Arc<Pipeline>> {
        let FaceParams { threads, run, columns } = self.params;
        let shader = shader(threads as usize)
            .count("RUN", run as usize)
            .count("COLUMNS", columns as usize)
            .count("SUMS", (run * columns) as usize)
            .flag("TRANSPOSED", self.transposed)
            .flag("WIDE", step > 1.999)
            .float("LEAST_CELL", LEAST_CELL as f32);
        compile(gpu, shader, wgsl!("project/faces/resample.wgsl"))
    }

    /// Sums this many `inputs` into `outputs`, which are (images, lines, lanes).
    fn resample(
        &mut self,
        pipeline: &Arc<Pipeline>,
        args: Args,
        bindings: Vec<(u32, Binding)>,
        outputs: [usize; 3],
        inputs: usize,
        step: f64,
    ) {
        let FaceParams { threads, run, columns } = self.params;
        let tile = [threads / 32, run, 32 * columns].map(|side| side as usize);
        let groups = (0..3).map(|k| outputs[k].div_ceil(tile[k])).product();
        // Cells that are narrower still lie so near the source that they hold no voxel.
        let step = step.min(64.0);
        let taps = if step > 1.999 { f64::from(columns) * (step + 3.0) } else { 0.0 };
        let turns = f64::from(run) + (2.0 + f64::from(run) * step / 4.0) * (1.0 + taps);
        for summed in even(inputs, MOST_TURNS / turns as usize) {
            let work = product([4, product(outputs), summed.len(), (step * step) as usize]);
            let accumulate = args.accumulate | u32::from(summed.start > 0);
            let args = Args { accumulate, summed: words([summed.start, summed.end]), ..args };
            self.builder.push(pipeline, groups, work, &args, bindings.clone());
        }
    }
}
