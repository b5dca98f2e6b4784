// Each workgroup's share of an inner product. The host adds them up.

@group(0) @binding(5) var<storage, read> other: array<f32>;

var<workgroup> shares: array<f32, THREADS>;

fn visit(plane: u32, within: u32, at: u32) -> f32 {
    return operand[at] * other[at];
}

fn finish(group: u32, thread: u32, sum: f32) {
    shares[thread] = sum;
    workgroupBarrier();
    if thread < 16u {
        for (var k = 16u; k < THREADS; k += 16u) {
            shares[thread] += shares[thread + k];
        }
    }
    workgroupBarrier();
    if thread == 0u {
        var total = 0.0;
        for (var k = 0u; k < 16u; k++) {
            total += shares[k];
        }
        result[args.beyond + group] = total;
    }
}
