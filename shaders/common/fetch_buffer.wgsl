// Reads sinograms from a buffer, up to four slices at once: as one vector where they are
// adjacent (VECTOR_LOADS), else as scalars. fetch_texture.wgsl has the same find_row, fetch and
// interpolate.

@group(0) @binding(6) var<storage, read> source: array<Stored>;

// Where column 0 is, for each lane.
alias Row = vec4<u32>;

fn row_start(view: View) -> u32 {
    return args.source + view.row * args.angle_stride;
}

// A row for the slices from `slice` on. Slices past the last repeat real ones.
fn row_from(start: u32, slice: u32) -> Row {
    if VECTOR_LOADS {
        return Row(start + min(slice, args.slices - LANES) / LANES);
    }
    return start + min(slice + Row(0u, 1u, 2u, 3u), Row(args.slices - 1u)) * args.slice_stride;
}

fn find_row(view: u32, slice: u32) -> Row {
    return row_from(row_start(views[args.first_view + view]), slice);
}

// One column, or zero off the detector.
fn fetch(row: Row, column: i32) -> vec4<f32> {
    let at = row + u32(column) * args.column_stride;
    var value = vec4(0.0);
    if u32(column) < args.columns {
        value = from_Stored(source[at.x]);
        if !VECTOR_LOADS && LANES > 1u {
            value.y = from_Stored(source[at.y]).x;
        }
        if !VECTOR_LOADS && LANES > 2u {
            value.z = from_Stored(source[at.z]).x;
            value.w = from_Stored(source[at.w]).x;
        }
    }
    return value;
}

// The value `offset` columns past `column`, read linearly.
fn interpolate(row: Row, column: i32, offset: f32) -> vec4<f32> {
    let whole = floor(offset);
    let left = column + i32(to_index(whole));
    let value = fetch(row, left);
    return fma(vec4(offset - whole), fetch(row, left + 1) - value, value);
}
