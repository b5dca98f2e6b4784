// Replaces the pixels of small bright spots. The source has DOWN more rows above and below.

struct Table {
    // The detector row of the block's first result.
    first: i32,
    // (down, across) to each of the eight pixels that give the background.
    steps: array<i32, 16>,
}

@group(0) @binding(5) var<storage, read> table: Table;

// `at` is (frame, row, column) of a result.
fn near(at: vec3<u32>, down: i32, across: i32) -> f32 {
    let last = i32(COLUMNS) - 1;
    let column = max(last - abs(last - abs(i32(at.z) + across)), 0);
    return value_at(at.x, u32(i32(at.y + DOWN) + down), u32(column));
}

fn background(at: vec3<u32>) -> f32 {
    var around: array<f32, NEIGHBOURS>;
    for (var k = 0u; k < NEIGHBOURS; k++) { // unroll
        around[k] = near(at, table.steps[2u * k], table.steps[2u * k + 1u]);
    }
    // An odd-even transposition sort.
    for (var sweep = 0u; sweep < NEIGHBOURS; sweep++) { // unroll
        for (var pair = 0u; pair < PAIRS; pair++) { // unroll
            let low = 2u * pair + sweep % 2u;
            let high = min(low + 1u, NEIGHBOURS - 1u);
            let least = min(around[low], around[high]);
            around[high] = max(around[low], around[high]);
            around[low] = least;
        }
    }
    return 0.5 * (around[3] + around[4]);
}

// Whether the pixel stands out from the noise, in a bright patch that ends within SIZE of it.
fn is_in_spot(at: vec3<u32>, level: f32, depth: f32) -> bool {
    let cut = level - OUTLINE * depth;
    let top = table.first + i32(at.y) - i32(DOWN);
    // A bit for each pixel of the window, with a spare row at each end.
    var bright: array<u32, 2u * DOWN + 3u>;
    var roughness = 0.0;
    var count = 0.0;
    for (var k = 0u; k <= 2u * DOWN; k++) {
        var before = vec2(-3e38);
        var bits = 0u;
        for (var j = 0u; j <= 2u * ACROSS; j++) {
            let value = near(at, i32(k) - i32(DOWN), i32(j) - i32(ACROSS));
            if value < cut && at.z + j - ACROSS < COLUMNS {
                bits |= 1u << j;
            }
            if min(value, min(before.x, before.y)) >= cut {
                roughness += abs(value + before.x - 2.0 * before.y);
                count += 1.0;
            }
            before = vec2(before.y, value);
        }
        bright[k + 1u] = select(0u, bits, u32(top + i32(k)) < HEIGHT);
    }
    if depth * count < NOISE * roughness {
        return false;
    }

    var spot: array<u32, 2u * DOWN + 3u>;
    spot[DOWN + 1u] = 1u << ACROSS;
    var grows = true;
    var escapes = false;
    var ends = 0u;
    while grows && !escapes {
        grows = false;
        for (var k = 1u; k <= 2u * DOWN + 1u; k++) {
            let beside = spot[k - 1u] | spot[k] | spot[k + 1u];
            let grown = (beside | (beside << 1u) | (beside >> 1u)) & bright[k];
            grows = grows || grown != spot[k];
            spot[k] = grown;
            escapes = escapes || (grown & ((1u << (ACROSS - SIZE)) | (1u << (ACROSS + SIZE)))) != 0u;
            if DOWN > 0u && grown != 0u {
                let row = u32(top + i32(k) - 1);
                ends |= u32(row == 0u) | (u32(row == HEIGHT - 1u) << 1u);
                escapes = escapes || k == 1u || k == 2u * DOWN + 1u || ends == 3u;
            }
        }
    }
    return !escapes;
}

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    let at = vec3(frame, row, column);
    let value = near(at, 0, 0);
    let level = background(at);
    let depth = level - value;
    if depth <= THRESHOLD {
        return value;
    }
    let across = i32(SIZE + 1u) / 2;
    let down = min(across, i32(DOWN));
    let darkest = max(max(near(at, 0, -across), near(at, 0, across)), max(near(at, -down, 0), near(at, down, 0)));
    if darkest - value <= 0.5 * depth {
        return value;
    }
    return select(value, level, is_in_spot(at, level, depth));
}
