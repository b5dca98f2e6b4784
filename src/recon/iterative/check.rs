//! Compares a GPU's projectors and arithmetic with the CPU's, the first time that it needs them.

use std::sync::{Mutex, PoisonError};

use backray_math::filter::gains;
use backray_math::{Acquisition, Angles, Beam, Filter, Geometry, Pair, System, Tracing};

use super::blocks::Blocks;
use super::host::{Host, HostPair};
use super::resident::Resident;
use super::space::{Side, Space, UNBOUNDED, Vector};
use crate::kernels::Context;
use crate::kernels::check::{agrees, noise};
use crate::kernels::vectors::Weighing;
use crate::recon::Device;
use crate::{Monitor, Result};

const COLUMNS: usize = 21;
/// The vectors on each side.
const COUNTS: [usize; 2] = [5, 2];

/// The device, if it is right for systems of this kind, or else the CPU where that may stand in.
pub(super) fn checked(device: &Device, system: &System, pair: Pair) -> Result<Device> {
    let (kind, beam) = match system.tracing() {
        Tracing::Planar(_) if pair == Pair::Fourier => ("Fourier", Beam::parallel()),
        Tracing::Planar(_) => ("parallel", Beam::parallel()),
        Tracing::Columns(_) => ("cone", Beam::cone(80.0)),
        Tracing::Faces => ("general", Beam::cone(80.0).with_tilt(0.2)),
    };
    let compare = |context: &Context| {
        let geometry = Geometry::new(COLUMNS, Angles::half_turn(7)?)?.with_center(10.3)?;
        let small = &System::whole(Acquisition::circular(&geometry.with_mask(false), 5, &beam)?);
        let monitor = &Monitor::default();
        let blocks = Blocks::new(context, small, pair, Blocks::longest(context, small))?;
        let on_gpu = exercise(&mut Resident::new(blocks, COUNTS, monitor)?)?;
        let on_cpu = HostPair::new(None, small, pair, usize::MAX)?;
        let twins = exercise(&mut Host::new(small, on_cpu, COUNTS, monitor)?)?;
        Ok(on_gpu.iter().zip(&twins).all(|(found, twin)| agrees(found, twin)))
    };
    device.or_cpu(|device| {
        let name = format!("{kind} solver");
        device.gpus().iter().try_for_each(|context| context.vouch(&name, compare))?;
        Ok(device.clone())
    })
}

/// Does each operation once, and returns what they leave.
fn exercise(space: &mut dyn Space) -> Result<Vec<Vec<f32>>> {
    let [volume, result, field @ ..] = [0, 1, 2, 3, 4].map(|index| Vector(Side::Voxels, index));
    let [rays, measured] = [0, 1].map(|index| Vector(Side::Rays, index));
    let fill = &|plane: usize, out: &mut [f32]| {
        out.copy_from_slice(&noise((plane + 1) * out.len())[plane * out.len()..])
    };
    space.write(volume, fill)?;
    space.write(measured, fill)?;
    space.project(volume, rays)?;
    space.weigh(rays, measured, Weighing { least: 0.2, rate: -1.0, ceiling: 0.5, period: 3 })?;
    space.filter(rays, &gains(Filter::Ramp, COLUMNS))?;
    space.mix(measured, rays, &[[3.0, 0.5]], -2.0)?;
    space.divide(rays, measured)?;
    space.project(rays, result)?;
    space.ascend(field, result, [0.5, 1.0])?;
    space.diverge(result, volume, field, UNBOUNDED)?;
    let mut left = vec![space.dot(result, result)?.into_iter().map(|sum| sum as f32).collect()];
    for vector in [measured, rays, result] {
        let planes = Mutex::new(Vec::new());
        space.read(vector, &|plane, values| {
            planes.lock().unwrap_or_else(PoisonError::into_inner).push((plane, values.to_vec()));
            Ok(())
        })?;
        let mut planes = planes.into_inner().unwrap_or_else(PoisonError::into_inner);
        planes.sort_by_key(|(plane, _)| *plane);
        left.push(planes.into_iter().flat_map(|(_, values)| values).collect());
    }
    Ok(left)
}
