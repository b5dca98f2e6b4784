//! The solvers, on each adapter and on the CPU.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use backray::gpu::Fault;
use backray::kernels::Projection;
use backray::{Angles, Beam, Device, Error, Geometry, Monitor, Pair, Projector, Solver};
use backray_reference::phantom::{Ellipsoid, Phantom};
use backray_reference::{Acquisition, System, project};

use crate::support::{
    DeviceTest, GpuTest, TestGpu, assert_close, interleave, mean_between, narrow, noise, tests,
    wide,
};

pub const TESTS: &[DeviceTest] = tests![
    sirt_and_cgls_take_the_textbook_steps,
    tv_finds_discs_from_few_views_at_any_scale,
    a_slice_does_not_depend_on_the_others,
    a_sample_beyond_the_view_leaves_no_rim,
    a_run_can_be_watched_stopped_and_continued,
    bad_values_and_divergence_are_errors,
];

pub const ON_GPUS: &[GpuTest] = tests![a_volume_in_parts_or_streamed_is_the_same];

fn half_turn(width: usize, angles: usize) -> Geometry {
    Geometry::new(width, Angles::half_turn(angles).unwrap()).unwrap()
}

fn discs(width: f64) -> Phantom {
    Phantom::disc(0.0, 0.0, 0.36 * width, 1.0).with_disc(
        0.13 * width,
        -0.07 * width,
        0.1 * width,
        1.0,
    )
}

fn solve(device: &Device, solver: Solver, projection: &Projection, data: &[f32]) -> Vec<f32> {
    let projector = Projector::new(projection, device).unwrap();
    let mut volume = vec![f32::NAN; projector.volume_shape().iter().product()];
    solver.run(&projector, data, &mut volume).unwrap();
    volume
}

fn frames(phantom: &Phantom, geometry: &Geometry, rows: usize, beam: &Beam) -> Vec<f32> {
    let scan = Acquisition::circular(geometry, rows, beam).unwrap();
    let frame = |index| phantom.frame(scan.views(), index);
    narrow(&Vec::from_iter((0..geometry.angles().len()).flat_map(frame)))
}

fn sirt_and_cgls_take_the_textbook_steps(device: &Device) {
    let (geometry, beam) = (half_turn(24, 9), Beam::cone(70.0));
    let (y, projection) =
        (frames(&discs(24.0), &geometry, 1, &beam), Projection::new(&geometry).beam(beam.clone()));
    let (system, all) = (
        System::whole(Acquisition::circular(&geometry, 1, &beam).unwrap()),
        Vec::from_iter(0..576),
    );
    let a = |x: &[f64]| project::project(&narrow(x), &system);
    let at = |y: &[f64]| project::transposed(&narrow(y), &system, &all);
    let zip = |a: &[f64], b: &[f64], f: &dyn Fn(f64, f64) -> f64| {
        Vec::from_iter(a.iter().zip(b).map(|(&a, &b)| f(a, b)))
    };
    let norm = |a: &[f64]| a.iter().map(|v| v * v).sum::<f64>();

    let (lengths, coverage, mut x) = (a(&[1.0; 576]), at(&[1.0; 216]), vec![0.0; 576]);
    for _ in 0..8 {
        let spread =
            zip(&zip(&wide(&y), &a(&x), &|y, ax| y - ax), &lengths, &|r, sum| r / sum.max(1.0));
        x = zip(&x, &zip(&at(&spread), &coverage, &|g, sum| g / sum.max(1.0)), &|x, g| {
            (x + g).max(0.0)
        });
    }
    assert_close(
        &solve(device, Solver::sirt().iterations(8).nonnegative(true), &projection, &y),
        &x,
        1e-5,
        "SIRT",
    );

    let (mut x, mut r) = (vec![0.0; 576], wide(&y));
    let (mut p, mut last) = (at(&r), norm(&at(&r)));
    for _ in 0..4 {
        let step = last / norm(&a(&p));
        (x, r) = (zip(&x, &p, &|x, p| x + step * p), zip(&r, &a(&p), &|r, q| r - step * q));
        let kept = norm(&at(&r)) / last;
        (p, last) = (zip(&at(&r), &p, &|g, p| g + kept * p), kept * last);
    }
    assert_close(&solve(device, Solver::cgls().iterations(4), &projection, &y), &x, 1e-4, "CGLS");
}

fn tv_finds_discs_from_few_views_at_any_scale(device: &Device) {
    let (geometry, phantom) = (half_turn(48, 10), discs(48.0));
    let (exact, truth) = (phantom.sinogram(&geometry, 0.0), phantom.slice(&geometry, 0.0));
    for (scale, pair) in [(1e-25, Pair::Direct), (1e25, Pair::Fourier)] {
        let noisy = exact
            .iter()
            .zip(noise(480))
            .map(|(value, noise)| (scale * (value + 0.5 * f64::from(noise))) as f32);
        let projection = Projection::new(&geometry).pair(pair);
        let found = solve(device, Solver::tv().iterations(60), &projection, &Vec::from_iter(noisy));
        assert_close(&found, &Vec::from_iter(truth.iter().map(|value| value * scale)), 0.07, pair);
    }
}

fn a_slice_does_not_depend_on_the_others(device: &Device) {
    let geometry = half_turn(32, 8);
    let sinogram = |k: i32| {
        narrow(
            &Phantom::disc(f64::from(k % 5), 1.0, 9.0, 7f64.powi(k - 9)).sinogram(&geometry, 0.0),
        )
    };
    let mut sinograms = Vec::from_iter((0..19).map(sinogram));
    sinograms[3].fill(0.0);
    for solver in [Solver::sirt().iterations(5), Solver::cgls().iterations(5)] {
        let projection = Projection::new(&geometry);
        let all = solve(
            device,
            solver.clone(),
            &projection.clone().slices(19),
            &interleave(&sinograms, 32),
        );
        for row in [3, 4, 17] {
            assert!(
                all[row * 1024..][..1024]
                    == solve(device, solver.clone(), &projection, &sinograms[row])
            );
        }
    }
}

fn a_sample_beyond_the_view_leaves_no_rim(device: &Device) {
    let (geometry, solver) = (half_turn(40, 30), Solver::sirt().iterations(30));
    let wide = narrow(&Phantom::disc(0.0, 0.0, 28.0, 1.0).sinogram(&geometry, 0.0));
    let [with, without] = [true, false].map(|extend| {
        let slice =
            solve(device, solver.clone().extend(extend), &Projection::new(&geometry), &wide);
        mean_between(&slice, 18.0, 20.0) / mean_between(&slice, 0.0, 10.0)
    });
    assert!((with - 1.0).abs() < 0.1 && without > 2.0, "{with} and {without}");

    let (geometry, beam) = (half_turn(20, 12), Beam::cone(35.0));
    let long = frames(&Phantom::disc(0.0, 0.0, 6.0, 1.0), &geometry, 16, &beam);
    let [with, without] = [true, false].map(|extend| {
        let projection = Projection::new(&geometry).slices(16).beam(beam.clone());
        let volume = solve(device, solver.clone().extend(extend), &projection, &long);
        volume[..400].iter().fold(0f32, |most, value| most.max(*value))
    });
    assert!(with < 1.15 && without > 1.3, "{with} and {without}");
}

fn a_run_can_be_watched_stopped_and_continued(device: &Device) {
    let geometry = half_turn(24, 9);
    let (projection, y) =
        (Projection::new(&geometry), narrow(&discs(24.0).sinogram(&geometry, 0.0)));
    let (projector, mut x, mut seen) =
        (Projector::new(&projection, device).unwrap(), vec![0.0; 576], Vec::new());
    let watch = |iteration: usize, residual: f64, _: &[f32]| {
        seen.push(residual);
        if iteration == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let last = Solver::sirt().run_with(&projector, &y, &mut x, watch).unwrap();
    let mut ax = vec![0.0; 216];
    projector.forward(&x, &mut ax, &Monitor::default()).unwrap();
    let residual = backray_reference::compare::relative_l2(&ax, &wide(&y));
    assert!(
        seen.len() == 3
            && seen[0] > seen[1]
            && seen[2] == last
            && (last / residual - 1.0).abs() < 1e-4
    );

    Solver::sirt().iterations(4).warm_start(true).run(&projector, &y, &mut x).unwrap();
    assert!(x == solve(device, Solver::sirt().iterations(7), &projection, &y));

    let (stopper, tasks) = (Monitor::default(), Arc::new(Mutex::new(Vec::new())));
    let told = tasks.clone();
    let monitor = stopper.clone().on_progress(move |task, _, _| {
        told.lock().unwrap().push(task.to_owned());
        stopper.stop();
    });
    assert!(matches!(
        Solver::tv().monitor(&monitor).run(&projector, &y, &mut x),
        Err(Error::Interrupted)
    ));
    assert!(matches!(&tasks.lock().unwrap()[..], [task] if task.contains("residual")));
}

fn bad_values_and_divergence_are_errors(device: &Device) {
    let projector = Projector::new(&Projection::new(&half_turn(8, 4)), device).unwrap();
    for (solver, measured, start, cause) in [
        (Solver::sirt(), f32::NAN, 0.0, "projections hold"),
        (Solver::tv().warm_start(true), 1.0, f32::INFINITY, "starting volume"),
        (Solver::sirt().warm_start(true).nonnegative(true), 1.0, 3e38, "diverged"),
        (Solver::cgls().nonnegative(true), 1.0, 0.0, "nonnegative"),
        (Solver::sirt().iterations(0), 1.0, 0.0, "iterations"),
        (Solver::tv().tv_weight(f64::NAN), 1.0, 0.0, "tv_weight"),
    ] {
        let error = solver.run(&projector, &[measured; 32], &mut [start; 64]).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    // Long past convergence, rounding must not throw it off.
    let (mut y, solver) = ([0.0; 32], Solver::cgls().iterations(150).extend(false));
    projector.forward(&noise(64), &mut y, &Monitor::default()).unwrap();
    let (mut x, mut ax) = ([0.0; 64], [0.0; 32]);
    solver.run(&projector, &y, &mut x).unwrap();
    projector.forward(&x, &mut ax, &Monitor::default()).unwrap();
    assert_close(&ax, &wide(&y), 1e-5, "CGLS");
}

fn a_volume_in_parts_or_streamed_is_the_same(gpu: &TestGpu) {
    let (geometry, rows) = (half_turn(72, 3), 60);
    let ball =
        Phantom::default().with(Ellipsoid::new([3.0, 0.0, 5.0], [20.0, 22.0, 45.0], 0.0, 1.0));
    for (solver, beam, couples) in
        [(Solver::tv(), Beam::cone(200.0), true), (Solver::cgls(), Beam::parallel(), false)]
    {
        let (data, solver) = (frames(&ball, &geometry, rows, &beam), solver.iterations(3));
        let projection = Projection::new(&geometry).slices(rows).beam(beam);
        let expected = wide(&solve(&Device::cpu(), solver.clone(), &projection, &data));
        let small = gpu.full.clone().with_fault(Fault::RefuseAllocation(400_000));
        // A card takes slices that are not coupled in thinner slabs instead.
        let is_card =
            small.device().adapter_info().device_type == backray::wgpu::DeviceType::DiscreteGpu;
        for (context, streams) in [(gpu.tight.clone(), false), (small, couples || !is_card)] {
            let told = Arc::new(Mutex::new(String::new()));
            let heard = told.clone();
            let monitor =
                Monitor::default().on_notice(move |notice| *heard.lock().unwrap() += &notice.text);
            let found =
                solve(&context.into(), solver.clone().monitor(&monitor), &projection, &data);
            assert_close(&found, &expected, 1e-4, streams);
            assert_eq!(told.lock().unwrap().contains("streams"), streams);
        }
    }
}
