// The tiles that views are merged for, SIDE wide and TALL high, and how their patches are stored.

// The first voxel of one of the tiles at hand.
fn merged_corner(held: u32) -> vec3<u32> {
    let tile = args.tile + held;
    let layer = written_slices().x / TALL + tile / (MERGED_X * MERGED_Y);
    return vec3(tile % MERGED_X * SIDE, tile / MERGED_X % MERGED_Y * SIDE, layer * TALL);
}

// A patch wraps around both ways, so its writer and its readers need not agree on where it starts.
// Its sides are powers of two.
fn patch_index(held: u32, view: u32, pixel: vec2<i32>) -> u32 {
    let within = u32(pixel.y) * PATCH_COLUMNS + u32(pixel.x) % PATCH_COLUMNS;
    return (held * PATCHES + view) * (PATCH_ROWS * PATCH_COLUMNS) + within % (PATCH_ROWS * PATCH_COLUMNS);
}
