// Copies a dispatch's views into the texture of common/fetch_texture.wgsl, between zero borders.

@group(0) @binding(5) var staging: texture_storage_2d<TEXTURE_FORMAT, write>;

fn run(group: u32, thread: u32) {
    let groups_per_row = (TEXTURE_WIDTH + THREADS - 1u) / THREADS;
    let at = vec2(group % groups_per_row * THREADS + thread, group / groups_per_row);
    if at.x < TEXTURE_WIDTH {
        let row = find_row(at.y / VECTORS, at.y % VECTORS * LANES);
        textureStore(staging, at, fetch(row, i32(at.x) - 1));
    }
}
