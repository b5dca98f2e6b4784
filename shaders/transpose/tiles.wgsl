// What both transposes are given. Rows and columns are the destination's.

struct Args {
    source: u32,
    source_leading: u32,
    source_stride: u32,
    destination: u32,
    destination_leading: u32,
    destination_stride: u32,
    rows: u32,
    columns: u32,
    // How much of that the source covers. The rest is filled with zeros.
    covered_rows: u32,
    covered_columns: u32,
    tiles_down: u32,
    tiles_across: u32,
}

const THREADS = TILE * TILE;
const SIDE = TILE * WORK;

// A workgroup's first column, first row and matrix.
fn find_tile(group: u32) -> vec3<u32> {
    let tiles = args.tiles_down * args.tiles_across;
    let across = group % args.tiles_across;
    var down = group % tiles / args.tiles_across;
    // In diagonal order, workgroups that run together use different memory channels.
    if SHUFFLE {
        down = (down + across) % args.tiles_down;
    }
    return vec3(across * SIDE, down * SIDE, group / tiles);
}
