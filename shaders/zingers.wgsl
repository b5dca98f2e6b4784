// Replaces pixels that are far brighter than their neighbours. The source has one more row above
// and below.

@group(0) @binding(5) var<storage, read> steps: array<vec2<i32>>;

fn compute(frame: u32, row: u32, column: u32) -> f32 {
    var around: array<f32, NEIGHBOURS>;
    let last = i32(COLUMNS) - 1;
    for (var k = 0u; k < NEIGHBOURS; k++) { // unroll
        let mirrored = max(last - abs(last - abs(i32(column) + steps[k].y)), 0);
        around[k] = value_at(frame, u32(i32(row) + 1 + steps[k].x), u32(mirrored));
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
    let value = value_at(frame, row + 1u, column);
    let margin = max(THRESHOLD, 2.0 * (around[6] - around[1]));
    return select(value, 0.5 * (around[3] + around[4]), value < around[1] - margin);
}
