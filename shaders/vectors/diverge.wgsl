// The operand plus a field's divergence, which is minus the transpose of ascend.wgsl's gradient.

// The field's part along z in the buffer before this one.
@group(0) @binding(5) var<storage, read> before: array<f32>;
@group(0) @binding(6) var<storage, read> along_x: array<f32>;
@group(0) @binding(7) var<storage, read> along_y: array<f32>;
@group(0) @binding(8) var<storage, read> along_z: array<f32>;

fn visit(plane: u32, within: u32, at: u32) -> f32 {
    var last = vec3(0.0);
    // The field is zero at the end of each line, so the start of the next needs no test.
    if within > 0u {
        last.x = along_x[at - 1u];
    }
    if within >= args.size {
        last.y = along_y[at - args.size];
    }
    if plane > 0u {
        last.z = along_z[at - args.plane_len];
    } else if args.continues != 0u {
        last.z = before[args.beyond + within];
    }
    let change = vec3(along_x[at], along_y[at], along_z[at]) - last;
    let sum = operand[at] + (change.x + change.y + change.z);
    result[at] = select(sum, args.limit, sum < args.limit);
    return 0.0;
}
