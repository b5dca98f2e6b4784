// The source is the patches that merge.wgsl made. Each serves all the workgroups within its tile.

const WITHIN = vec3(SIDE / TILE_X, SIDE / TILE_Y, TALL / RUN);

var<private> held_tile: u32;

fn find_tile(group: u32) -> vec3<u32> {
    // What is read from a private variable counts as not uniform, and barriers depend on this.
    let held = group / (WITHIN.x * WITHIN.y * WITHIN.z);
    held_tile = held;
    let within = vec3(group, group / WITHIN.x, group / (WITHIN.x * WITHIN.y)) % WITHIN;
    return merged_corner(held) + within * vec3(TILE_X, TILE_Y, RUN);
}

// Zero beyond the column and the row `last`.
fn sample_at(view: u32, pixel: vec2<i32>, last: vec2<i32>) -> Sample {
    var value = 0.0;
    if pixel.x <= last.x && pixel.y <= last.y {
        value = source[patch_index(held_tile, view, pixel)];
    }
    return value;
}
