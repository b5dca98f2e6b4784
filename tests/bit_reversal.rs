use backray::Error;
use backray::kernels::{BitReversal, Context, Element};
use backray_reference::bit_reversal::bit_reversal;
use proptest::sample::select;

use crate::support::{GpuTest, TestGpu, for_all, run, run_in_place, tests};

pub const TESTS: &[GpuTest] = tests![it_equals_the_reference, other_lengths_are_refused];

fn check(context: &Context, len: usize, batch: usize, element: Element) {
    let words = element.bytes() / 4;
    let input: Vec<u32> = (0..(len * batch * words) as u32).collect();
    let expected = bit_reversal(&input.chunks(words).collect::<Vec<_>>(), len).concat();
    let work = BitReversal::new(len, element).batch(batch);
    assert!(run::<_, u32>(context, &work.plan(context).unwrap(), &input) == expected);
    assert!(run_in_place(context, &work.in_place(true).plan(context).unwrap(), &input) == expected);
}

fn it_equals_the_reference(gpu: &TestGpu) {
    for_all(
        12,
        (0..13u32, 1..6usize, select(&Element::ALL[1..]), 0..2usize),
        |(bits, batch, element, device)| {
            check(gpu.both()[device], 1 << bits, batch, element);
        },
    );
    check(&gpu.tight, 1, 3, Element::F32);
    check(&gpu.tight, 8, 70_001, Element::F32);
}

fn other_lengths_are_refused(gpu: &TestGpu) {
    for len in [0, 12] {
        assert!(matches!(
            BitReversal::new(len, Element::F32).plan(&gpu.full),
            Err(Error::Shape(_))
        ));
    }
}
