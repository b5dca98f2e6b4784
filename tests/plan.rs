use backray::Error;
use backray::gpu::Fault;
use backray::kernels::{Context, Element, Fft, Transpose};
use backray::params::{Kernel, Table};
use backray::tune::Workload;
use backray::wgpu::{BufferDescriptor, BufferUsages};

use crate::support::{GpuTest, TestGpu, tests};

pub const TESTS: &[GpuTest] = tests![
    unusable_buffers_are_refused,
    a_dropped_dispatch_is_noticed,
    a_lost_device_is_an_error,
    every_built_in_row_is_right_or_falls_through,
    eight_threads_open_devices,
    threads_plan_while_others_run,
];

fn unusable_buffers_are_refused(gpu: &TestGpu) {
    let device = gpu.tight.device();
    let plan = Transpose::new(8, 8, Element::F32).plan(&gpu.tight).unwrap();
    let [a, b] = [(); 2].map(|()| gpu.tight.upload(&[0f32; 256]).unwrap());
    let descriptor = BufferDescriptor {
        label: None,
        size: 256,
        usage: BufferUsages::COPY_DST,
        mapped_at_creation: false,
    };
    let unbindable = device.create_buffer(&descriptor);
    assert!(matches!(
        plan.run(a.slice(..252), b.slice(..)),
        Err(Error::BufferTooSmall { buffer: "input", needed: 256, .. })
    ));
    assert!(matches!(
        plan.run(a.slice(..), b.slice(..4)),
        Err(Error::BufferTooSmall { buffer: "output", .. })
    ));
    assert!(matches!(plan.run(a.slice(..), a.slice(..)), Err(Error::BuffersOverlap)));
    assert!(matches!(plan.run(a.slice(4..), b.slice(..)), Err(Error::BufferUnusable(_))));
    assert!(matches!(plan.run(a.slice(..), unbindable.slice(..)), Err(Error::BufferUnusable(_))));
    let in_place = Fft::new(8).in_place(true).plan(&gpu.tight).unwrap();
    assert!(matches!(in_place.run(a.slice(..), b.slice(..)), Err(Error::BufferUnusable(_))));
    plan.run(a.slice(256..), b.slice(512..)).unwrap();
}

fn transform(context: &Context) -> backray::Result<()> {
    let data = context.upload(&[0f32; 128])?;
    Fft::new_2d(8, 8).in_place(true).plan(context)?.run(data.slice(..), data.slice(..))
}

fn a_dropped_dispatch_is_noticed(gpu: &TestGpu) {
    for number in [1, 2] {
        let error =
            transform(&gpu.full.clone().with_fault(Fault::DropDispatch(number))).unwrap_err();
        assert!(error.to_string().contains("never ran"), "{error}");
    }
}

fn a_lost_device_is_an_error(gpu: &TestGpu) {
    let context = gpu.fresh().with_fault(Fault::LoseDevice(2));
    for _ in 0..2 {
        assert!(matches!(transform(&context), Err(Error::Gpu(_))));
    }
}

fn every_built_in_row_is_right_or_falls_through(gpu: &TestGpu) {
    let mut seen = std::collections::HashSet::new();
    for (kernel, params) in
        Table::built_in_rows().unwrap().into_iter().filter(|row| seen.insert(*row))
    {
        match params.check(kernel, &gpu.full.device().limits()) {
            Err(Error::OverLimit { .. }) => {
                assert_ne!(gpu.full.choice(kernel).unwrap().params, params)
            }
            // The transposes' own tests try their settings, of which CLBlast's rows have hundreds.
            Ok(())
                if matches!(kernel, Kernel::Transpose(_) | Kernel::PadTranspose(_))
                    && gpu.full.choice(kernel).unwrap().params != params => {}
            Ok(()) if !gpu.compiles(kernel, params) => {
                assert_ne!(gpu.full.choice(kernel).unwrap().params, params)
            }
            checked => {
                checked.unwrap();
                let workload = Workload::awkward(&gpu.full, kernel).unwrap();
                let error = workload.error(&workload.trial(params).unwrap()).unwrap();
                assert!(error <= workload.tolerance(params), "error {error:e}: {kernel} {params}");
            }
        }
    }
}

fn eight_threads_open_devices(gpu: &TestGpu) {
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| transform(&gpu.fresh()).unwrap());
        }
    });
}

fn threads_plan_while_others_run(gpu: &TestGpu) {
    let context = &gpu.fresh();
    let transpose = |value: f32| {
        let plan = Transpose::new(2, 2, Element::F32).plan(context).unwrap();
        (
            plan,
            context.upload(&[0.0, value, 0.0, 0.0]).unwrap(),
            context.upload(&[0f32; 4]).unwrap(),
        )
    };
    std::thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || {
                for round in 0..50 {
                    let (plan, input, output) = transpose(round as f32);
                    if thread < 2 || round % 16 == 0 {
                        plan.run(input.slice(..), output.slice(..)).unwrap();
                        assert_eq!(context.download::<f32>(&output).unwrap()[2], round as f32);
                    }
                }
            });
        }
    });
}
