// One level of the classic radix-2 transform, in place, on (items, LEN, INNER) in bit-reversed order.

struct Args {
    destination: u32,
    butterflies: u32,
    // Half the length of the transforms that this level makes.
    half_len: u32,
    scale: f32,
}

// The first LEN / 2 roots of unity, turning the way that the transform does.
@group(0) @binding(3) var<storage, read> roots: array<vec2<f32>>;
@group(0) @binding(4) var<storage, read_write> destination: array<vec2<f32>>;

fn run(group: u32, thread: u32) {
    let butterfly = group * THREADS + thread;
    if butterfly >= args.butterflies {
        return;
    }
    let pair = butterfly / INNER;
    let k = pair & (args.half_len - 1u);
    let at = args.destination + (2u * pair - k) * INNER + butterfly % INNER;
    let even = destination[at];
    let odd = multiply(destination[at + args.half_len * INNER], roots[k * (LEN / 2u / args.half_len)]);
    destination[at] = (even + odd) * args.scale;
    destination[at + args.half_len * INNER] = (even - odd) * args.scale;
}
