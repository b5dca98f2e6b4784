// In a helix, a voxel takes the views in its window, as math/src/windows.rs describes. A weight that
// changes from view to view cannot follow a cone's ramp filter alone: its slope times the filtered
// row's integral is owed too. So a sample is that row and its integral.

alias Sample = vec2<f32>;

// For each view, its source's angle and the axis's column.
@group(0) @binding(8) var<storage, read> turns: array<vec2<f32>>;
// For each node, the least and the greatest direction of its window.
@group(0) @binding(9) var<storage, read> nodes: array<vec2<f32>>;

const TAKES_ALL = false;
const SPACING = vec3(SPACING_X, SPACING_Y, SPACING_Z);
const LAST_CELL = vec3(NODES_X - 2u, NODES_Y - 2u, NODES_Z - 2u);
// For the rounding of angles.
const LEEWAY = 0.005;

// What all the tile's windows span.
var<private> tile_window: vec2<f32>;
// For each span of the run: its window's middle, and one over half the width of its blur.
var<private> blurs: array<vec2<f32>, SPANS>;

fn total(sample: Sample) -> f32 {
    return sample.x + sample.y;
}

fn node(at: vec3<u32>) -> vec2<f32> {
    return nodes[(at.z * NODES_Y + at.y) * NODES_X + at.x];
}

// Where the middle of a voxel's span lies among the nodes.
fn among_nodes(voxel: vec3<u32>) -> vec3<f32> {
    let middle = vec3<f32>(vec3(voxel.x + FIRST_X, voxel.y + FIRST_Y, voxel.z / SPAN * SPAN));
    return min((middle + vec3(0.0, 0.0, 0.5 * f32(SPAN - 1u))) / SPACING, vec3<f32>(LAST_CELL) + 0.999);
}

fn tile_takes_any(corner: vec3<u32>) -> bool {
    let first = vec3<u32>(among_nodes(corner));
    let last = vec3<u32>(among_nodes(corner + vec3(TILE_X - 1u, TILE_Y - 1u, RUN - 1u))) + 1u;
    var all = node(first);
    for (var z = first.z; z <= last.z; z++) {
        for (var y = first.y; y <= last.y; y++) {
            for (var x = first.x; x <= last.x; x++) {
                let ends = node(vec3(x, y, z));
                all = vec2(min(all.x, ends.x), max(all.y, ends.y));
            }
        }
    }
    tile_window = all + vec2(-LEEWAY, LEEWAY);
    let angles = vec2(turns[0].x, turns[placement.views - 1u].x);
    return max(angles.x, angles.y) + FAN + LEEWAY > all.x && min(angles.x, angles.y) - FAN - LEEWAY < all.y;
}

fn fan_slope(index: u32, column: f32) -> f32 {
    return (column - turns[index].y) * INVERSE_DISTANCE;
}

// Whether a view matters to a tile whose shadow lies between these first and last columns and rows.
fn tile_takes(index: u32, window: vec4<i32>) -> bool {
    let greatest = turns[index].x - atan(fan_slope(index, f32(window.x)));
    let least = turns[index].x - atan(fan_slope(index, f32(window.z)));
    return greatest > tile_window.x && least < tile_window.y && window.w >= -1 && window.y <= i32(ROWS);
}

fn find_shares(voxel: vec3<u32>) {
    for (var part = 0u; part < SPANS; part++) { // unroll
        let place = among_nodes(voxel + vec3(0u, 0u, part * SPAN));
        let at = vec3<u32>(place);
        let way = fract(place);
        let ends = mix(in_layer(at, way.xy), in_layer(at + vec3(0u, 0u, 1u), way.xy), way.z);
        blurs[part] = vec2(0.5 * (ends.x + ends.y), 2.0 / (ends.y - ends.x - PERIOD));
    }
}

fn in_layer(at: vec3<u32>, way: vec2<f32>) -> vec2<f32> {
    let upper = mix(node(at), node(at + vec3(1u, 0u, 0u)), way.x);
    return mix(upper, mix(node(at + vec3(0u, 1u, 0u)), node(at + vec3(1u, 1u, 0u)), way.x), way.y);
}

// The weights of a sample's two parts, for a span whose middle is seen at this column.
fn share(index: u32, part: u32, column: f32) -> Sample {
    let slope = fan_slope(index, column);
    let direction = turns[index].x - atan(slope) - blurs[part].x;
    // How far through their blur the box's two edges are.
    let edges = clamp((direction + vec2(0.5, -0.5) * PERIOD) * blurs[part].y, vec2(-1.0), vec2(1.0));
    let fourth = edges * edges * (edges * edges);
    let risen = edges * (5.0 - fourth);
    let rising = 5.0 * (fourth.y - fourth.x) * blurs[part].y;
    return 0.125 * vec2(risen.x - risen.y, -rising * (INVERSE_DISTANCE / (1.0 + slope * slope)));
}
