//! Chooses the weight of the total variation: the one that best predicts views which are held out.

use super::methods::{MEASURED, Task, rays, voxels};
use super::space::{Space, UNBOUNDED};
use super::tv::{SHORT_STEP, Tv};
use crate::Result;
use crate::kernels::vectors::Weighing;

/// One view in so many is held out. It is odd, so that few of them are opposite.
const PERIOD: u32 = 9;
/// The iterations that each weight gets, without a missing wedge and with one.
const ITERATIONS: [usize; 2] = [20, 60];
/// The usual weight is doubled or halved at most this often.
const MOST_DOUBLINGS: i32 = 3;
/// Projections hide some of a volume's noise, and all that is in a missing wedge. So the best volume
/// needs this many times the weight that predicts best.
const FOR_VOXELS: [f64; 2] = [1.45, 2.8];

/// Whether a run of so many views and iterations is worth the trials.
pub(super) fn is_chosen(views: usize, iterations: usize) -> bool {
    views >= 2 * PERIOD as usize && iterations > ITERATIONS[0]
}

/// The weight, beside the usual one. `progress` gets each iteration's squared residual.
pub(super) fn choose(
    space: &mut dyn Space,
    mut tv: Tv,
    floor: f32,
    has_wedge: bool,
    progress: &dyn Fn(f64) -> Result<()>,
) -> Result<f64> {
    let iterations = ITERATIONS[usize::from(has_wedge)];
    (tv.held_out, tv.step) = (PERIOD, SHORT_STEP);
    let error = |doublings: i32| {
        tv.weight = 2f64.powi(doublings);
        for (vector, other) in
            (0..6).map(|k| (voxels(k), voxels((k + 1) % 6))).chain([(rays(3), MEASURED)])
        {
            space.mix(vector, other, &[[0.0; 2]], UNBOUNDED)?;
        }
        let mut done = 0;
        let observe = &mut |_: &mut dyn Space, _, squares: &[f64]| {
            done += 1;
            progress(squares.iter().sum()).map(|()| done <= iterations)
        };
        let [_, misfit] = tv.run(space, Task { floor, separate: false, observe }, iterations)?;
        let all: f64 = space.dot(misfit, misfit)?.iter().sum();
        space.weigh(misfit, MEASURED, Weighing { period: PERIOD, ..Weighing::EVEN })?;
        Ok(all - space.dot(misfit, misfit)?.iter().sum::<f64>())
    };
    Ok(FOR_VOXELS[usize::from(has_wedge)] * least(error)?.exp2())
}

/// Walks downhill from zero in whole steps, and ends at the bottom of a parabola.
fn least(mut error: impl FnMut(i32) -> Result<f64>) -> Result<f64> {
    let (mut middle, mut errors) = (0, [error(-1)?, error(0)?, error(1)?]);
    loop {
        let [lower, here, higher] = errors;
        if here <= lower.min(higher) {
            let bend = lower - 2.0 * here + higher;
            let bottom = if bend > 0.0 { (lower - higher) / (2.0 * bend) } else { 0.0 };
            return Ok(f64::from(middle) + bottom);
        }
        middle += if lower < higher { -1 } else { 1 };
        errors = match lower < higher {
            _ if i32::abs(middle) == MOST_DOUBLINGS => return Ok(middle.into()),
            true => [error(middle - 1)?, lower, here],
            false => [here, higher, error(middle + 1)?],
        };
    }
}

#[cfg(test)]
mod tests {
    use super::least;

    #[test]
    fn the_bottom_of_a_parabola_is_found_within_its_bounds() {
        for (bottom, found) in [(0.2, 0.2), (-1.7, -1.7), (2.4, 2.4), (9.0, 3.0), (-9.0, -3.0)] {
            let at = least(|step| Ok((f64::from(step) - bottom).powi(2))).unwrap();
            assert!((at - found).abs() < 1e-9, "{at} for {bottom}");
        }
        assert_eq!(least(|_| Ok(0.0)).unwrap(), 0.0);
    }
}
