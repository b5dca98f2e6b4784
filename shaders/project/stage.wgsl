// Copies a block of three axes into another order, with a border of zeros around it.
//
// In each vector, x is the outer axis, y the one along which the source is adjacent, and z the one
// along which the destination is. A workgroup takes a tile of the last two.

struct Args {
    // The destination's extent, and in w the tile's along z.
    extent: vec4<u32>,
    held: vec4<u32>,
    border: vec4<u32>,
    // Strides, and in w the first element.
    source: vec4<u32>,
    destination: vec4<u32>,
}

@group(0) @binding(3) var<storage, read> source: array<f32>;
@group(0) @binding(4) var<storage, read_write> destination: array<f32>;
// MASKED: for each row or column of a slice, its gain and the first column that the mask keeps.
// SLANTED: for each view, the column and row whose ray is square to the detector.
@group(0) @binding(5) var<storage, read> table: array<vec2<f32>>;

fn gain(at: vec3<u32>) -> f32 {
    if SLANTED {
        let slope = (vec2<f32>(at.yz) - table[at.x]) * INVERSE_DISTANCE;
        return sqrt(1.0 + dot(slope, slope));
    }
    if MASKED {
        return table[at.x].x * table[at.y].x;
    }
    return 1.0;
}

fn is_kept(at: vec3<u32>) -> bool {
    if MASKED {
        return min(at.y, args.held.y - 1u - at.y) >= u32(table[at.x].y);
    }
    return true;
}

fn run(group: u32, thread: u32) {
    let tile = vec2(THREADS / args.extent.w, args.extent.w);
    let tiles = (args.extent.yz + tile - 1u) / tile;
    let place = vec2(group / tiles.y % tiles.x, group % tiles.y);
    let own = vec3(group / tiles.y / tiles.x, place * tile + vec2(thread / tile.y, thread % tile.y));
    if all(own < args.extent.xyz) {
        let at = own - args.border.xyz;
        var value = 0.0;
        if all(at < args.held.xyz) && is_kept(at) {
            value = gain(at) * source[args.source.w + dot(at, args.source.xyz)];
        }
        destination[args.destination.w + dot(own, args.destination.xyz)] = value;
    }
}
