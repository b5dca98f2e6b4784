// Subtracts each column's offset, and rebuilds partial and dead columns from their neighbours.

struct Packed {
    offset: f32,
    // 0 for a sound column, 1 for a partial stripe, 2 for a dead one.
    defect: u32,
    left: u32,
    right: u32,
}

@group(0) @binding(5) var<storage, read> repairs: array<Packed>;

fn level(angle: u32, row: u32, column: u32) -> f32 {
    return value_at(angle, row, column) - repairs[row * COLUMNS + column].offset;
}

fn bridged(angle: u32, row: u32, column: u32, repair: Packed) -> f32 {
    let along = f32(column - repair.left) / f32(max(repair.right - repair.left, 1u));
    return mix(level(angle, row, repair.left), level(angle, row, repair.right), along);
}

fn compute(angle: u32, row: u32, column: u32) -> f32 {
    let repair = repairs[row * COLUMNS + column];
    if repair.defect == 0u {
        return level(angle, row, column);
    }
    if repair.defect == 2u {
        return bridged(angle, row, column, repair);
    }
    var sorted: array<f32, FOLLOW>;
    for (var count = 0u; count < FOLLOW; count++) {
        let near = min(max(angle + count, FOLLOW / 2u) - FOLLOW / 2u, ANGLES - 1u);
        var value = level(near, row, column) - bridged(near, row, column, repair);
        for (var k = 0u; k < FOLLOW; k++) { // unroll
            let held = select(3e38, sorted[k], k < count);
            sorted[k] = min(held, value);
            value = max(held, value);
        }
    }
    return level(angle, row, column) - sorted[FOLLOW / 2u];
}
