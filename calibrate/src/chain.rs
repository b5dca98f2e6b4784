//! A start for frames that are far out of place: each is matched to its neighbour in angle.

use rayon::prelude::*;

use crate::model::Model;
use crate::stack::Stack;

/// Frames are blurred by their side over this.
const SHARPNESS: f64 = 40.0;

/// A model with the shifts that make each frame of a stack most like the one before.
pub(crate) fn chained(stack: &Stack, start: &Model) -> Model {
    let small = stack.blurred(usize::MAX, start.shape.map(|len| (len as f64 / SHARPNESS).max(0.8)));
    let step = |pair: &[Vec<f32>]| offset(&pair[0], &pair[1], small.shape);
    let steps: Vec<_> = small.images.par_windows(2).map(step).collect();
    let (mut model, mut place) = (start.clone(), [0.0; 2]);
    for (&frame, [down, right]) in small.frames.iter().zip([[0.0; 2]].into_iter().chain(steps)) {
        place = [place[0] + right * small.bin[1], place[1] + down * small.bin[0]];
        model.moves[frame][..2].copy_from_slice(&place);
    }
    model.anchor(start, &small.frames);
    model
}

/// How many rows and columns further on the second image has what the first does, up to a third of it.
fn offset(first: &[f32], second: &[f32], [rows, columns]: [usize; 2]) -> [f64; 2] {
    let overlap =
        |len: usize, by: isize| (-by).max(0) as usize..len.saturating_sub(by.max(0) as usize);
    let mismatch = |[down, right]: [isize; 2]| {
        let (across, mut sums) = (overlap(columns, right), [0.0f32; 5]);
        for row in overlap(rows, down) {
            let here = &first[row * columns..][across.clone()];
            let there = &second[(row * columns + across.start)
                .wrapping_add_signed(down * columns as isize + right)..];
            for (a, b) in here.iter().zip(there) {
                sums.iter_mut()
                    .zip([1.0, *a, *b, a * a + b * b, a * b])
                    .for_each(|(sum, part)| *sum += part);
            }
        }
        let [count, a, b, squares, product] = sums.map(f64::from);
        // Air matches air, so a small overlap counts against a match.
        let likeness =
            (2.0 * (product - a * b / count)) / (squares - (a * a + b * b) / count + 1e-30);
        -likeness * (count / first.len() as f64).powf(0.1)
    };
    let reach = |len: usize| -((len / 3) as isize)..=(len / 3) as isize;
    let all = reach(rows).flat_map(|down| reach(columns).map(move |right| [down, right]));
    let scored = all.map(|by| (mismatch(by), by)).filter(|(score, _)| score.is_finite());
    let Some((least, best)) = scored.min_by(|a, b| a.0.total_cmp(&b.0)) else { return [0.0; 2] };
    [0, 1].map(|axis| {
        let [before, after] = [-1, 1]
            .map(|step| mismatch([0, 1].map(|k| best[k] + if k == axis { step } else { 0 })));
        let vertex = 0.5 * (before - after) / (before - 2.0 * least + after);
        best[axis] as f64 + if vertex.abs() < 1.0 { vertex } else { 0.0 }
    })
}
