// Joseph's projection along a plain parallel beam. A thread has one detector column of RUN
// neighbouring views, in LANES slices, and walks down the lines of the slice. Neighbouring threads
// read neighbouring pixels, so the device's own cache serves them and no barrier is needed.

struct Args {
    destination: u32,
    slices: u32,
    views: u32,
}

// Where a ray crosses a line: at column 0 of line 0, and the steps for each column and each line.
// `coarse` finds the pixel. `fine` holds only fractions, in units of 2⁻³², and so stays exact on
// wide slices. In w are the ray's length in a line, and the view's row of the sinogram.
struct View {
    coarse: vec4<f32>,
    fine: vec4<u32>,
}

// (lines, pixels, slices), with one zero pixel before each line and two after it.
@group(0) @binding(3) var<storage, read> source: array<Stored>;
@group(0) @binding(4) var<storage, read_write> destination: array<f32>;
@group(0) @binding(5) var<storage, read> views: array<View>;
// For each workgroup, the first line that its rays meet and the one after the last.
@group(0) @binding(6) var<storage, read> lines: array<vec2<u32>>;

var<private> sums: array<vec4<f32>, RUN>;
var<private> coarse: array<vec2<f32>, RUN>;
var<private> fine: array<vec2<u32>, RUN>;

fn run(group: u32, thread: u32) {
    let vector = thread % VECTORS;
    let column = group % TILES * TILE_COLUMNS + thread / VECTORS % TILE_COLUMNS;
    let first = group / TILES * TILE_VIEWS + thread / VECTORS / TILE_COLUMNS * RUN;
    if column >= COLUMNS || first >= args.views {
        return;
    }
    for (var k = 0u; k < RUN; k++) { // unroll
        let view = views[min(first + k, args.views - 1u)];
        coarse[k] = vec2(fma(view.coarse.y, f32(column), view.coarse.x), view.coarse.z);
        fine[k] = vec2(view.fine.x + view.fine.y * column, view.fine.z);
        sums[k] = vec4(0.0);
    }
    let met = lines[group];
    for (var line = met.x; line < met.y; line++) {
        let start = line * (SIZE + 3u) * VECTORS + vector;
        for (var k = 0u; k < RUN; k++) { // unroll
            // The high bits of the fraction make a number from 1 to 2.
            let past = bitcast<f32>(((fine[k].x + fine[k].y * line) >> 9u) | 0x3f800000u);
            let whole = round(fma(coarse[k].y, f32(line), coarse[k].x) - past);
            // The low bits of this sum are the pixel. Off the slice, the last two zeros are read.
            let pixel = min(bitcast<u32>(whole + 8388610.0) - 0x4b000000u, SIZE + 1u);
            let at = start + pixel * VECTORS;
            sums[k] = fma(vec4(2.0 - past), from_Stored(source[at]), sums[k]);
            sums[k] = fma(vec4(past - 1.0), from_Stored(source[at + VECTORS]), sums[k]);
        }
    }
    for (var k = 0u; k < RUN; k++) { // unroll
        if first + k < args.views {
            let view = views[first + k];
            let at = args.destination + view.fine.w * COLUMNS + column;
            let lanes = sums[k] * view.coarse.w;
            for (var lane = 0u; lane < LANES; lane++) { // unroll
                if vector * LANES + lane < args.slices {
                    destination[at + (vector * LANES + lane) * SINOGRAM] = lanes[lane];
                }
            }
        }
    }
}
