// The frame of the solvers' arithmetic on stacks of planes. A workgroup has THREADS·WORK adjacent
// values of one plane, so what a plane gets does not depend on the stack that it is in.

struct Args {
    plane_len: u32,
    planes: u32,
    // A slice's side, or a view's.
    size: u32,
    // Whether the stack goes on in another buffer, and where its next plane starts there.
    continues: u32,
    beyond: u32,
    // The least result, or the longest gradient.
    limit: f32,
    step: f32,
    // The least variance, and one in how many views is held out.
    least: f32,
    period: u32,
}

@group(0) @binding(3) var<storage, read_write> result: array<f32>;
@group(0) @binding(4) var<storage, read> operand: array<f32>;

fn run(group: u32, thread: u32) {
    let groups = (args.plane_len + THREADS * WORK - 1u) / (THREADS * WORK);
    let plane = group / groups;
    var sum = 0.0;
    for (var k = 0u; k < WORK; k++) { // unroll
        let within = (group % groups * WORK + k) * THREADS + thread;
        if within < args.plane_len {
            sum += visit(plane, within, plane * args.plane_len + within);
        }
    }
    finish(group, thread, sum);
}
