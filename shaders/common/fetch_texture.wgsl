// Reads sinograms from the texture that backproject/stage.wgsl fills, with the interface of
// fetch_buffer.wgsl. The hardware interpolates, with weights of about 8 bits.

@group(0) @binding(6) var source: texture_2d<f32>;
@group(0) @binding(7) var bilinear: sampler;

alias Row = f32;

fn find_row(view: u32, slice: u32) -> Row {
    return (f32(view * VECTORS + slice / LANES) + 0.5) / f32(TEXTURE_HEIGHT);
}

fn fetch(row: Row, column: i32) -> vec4<f32> {
    return interpolate(row, column, 0.0);
}

fn interpolate(row: Row, column: i32, offset: f32) -> vec4<f32> {
    // Texel 0 is the zero border, and texel centres are at halves.
    let x = (f32(column) + 1.5 + offset) / f32(TEXTURE_WIDTH);
    return textureSampleLevel(source, bilinear, vec2(x, row), 0.0);
}
