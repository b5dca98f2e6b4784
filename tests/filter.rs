use backray::kernels::{Context, Layout, RowFilter};
use backray::{Filter, Padding};
use backray_reference::filter::filter_rows;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{
    GpuTest, TestGpu, assert_close, for_all, noise, run, run_in_place, tests, wide,
};

pub const TESTS: &[GpuTest] = tests![
    every_window_and_padding,
    any_shape_and_layout,
    wide_rows_and_many_rows,
    slices_do_not_mix
];

fn check(
    context: &Context,
    [slices, angles, columns]: [usize; 3],
    layout: Layout,
    filter: Filter,
    padding: Padding,
    in_place: bool,
) {
    let work =
        RowFilter::new(columns, angles).slices(slices).layout(layout).filter(filter).pad(padding);
    let plan = work.clone().in_place(in_place).plan(context).unwrap();
    let input = noise(slices * angles * columns);
    let found =
        if in_place { run_in_place(context, &plan, &input) } else { run(context, &plan, &input) };
    assert_close(&found, &filter_rows(&wide(&input), columns, filter, padding), 1e-6, work);
}

fn every_window_and_padding(gpu: &TestGpu) {
    for &filter in Filter::ALL {
        for padding in [Padding::Edge, Padding::Zero] {
            check(&gpu.full, [2, 5, 101], Layout::Sinograms, filter, padding, false);
        }
    }
}

fn any_shape_and_layout(gpu: &TestGpu) {
    let choices = (
        select(&[Layout::Sinograms, Layout::Projections][..]),
        select(&[Padding::Edge, Padding::Zero][..]),
    );
    for_all(
        12,
        ([1..5usize, 1..8, 1..600], choices, any::<bool>(), 0..2usize),
        |(shape, (layout, padding), in_place, device)| {
            check(gpu.both()[device], shape, layout, Filter::Ramp, padding, in_place);
        },
    );
}

fn wide_rows_and_many_rows(gpu: &TestGpu) {
    check(&gpu.full, [1, 3, 2048], Layout::Sinograms, Filter::Ramp, Padding::Zero, false);
    check(&gpu.full, [2, 3, 4096], Layout::Projections, Filter::Ramp, Padding::Edge, true);
    check(&gpu.full, [1, 2, 65_536], Layout::Sinograms, Filter::Ramp, Padding::Edge, false);
    for layout in [Layout::Sinograms, Layout::Projections] {
        check(&gpu.tight, [3, 41, 4097], layout, Filter::Ramp, Padding::Edge, true);
        check(&gpu.tight, [2, 3001, 100], layout, Filter::Ramp, Padding::Zero, false);
    }
}

fn slices_do_not_mix(gpu: &TestGpu) {
    let plan = RowFilter::new(50, 3).slices(2).layout(Layout::Projections).plan(&gpu.full).unwrap();
    let mut input = noise(300);
    let clean: Vec<f32> = run(&gpu.full, &plan, &input);
    input[7] = f32::NAN;
    let spoilt: Vec<f32> = run(&gpu.full, &plan, &input);
    assert!(clean.chunks(50).skip(1).step_by(2).eq(spoilt.chunks(50).skip(1).step_by(2)));
}
