// Reads complex or real points, or with HERMITIAN a half spectrum as the whole of it.

@group(0) @binding(3) var<storage, read> source: array<Source>;

fn read_point(item: u32, index: u32, column: u32) -> vec2<f32> {
    let stored = select(READ_LEN, READ_LEN / 2u + 1u, HERMITIAN);
    let mirrored = HERMITIAN && index >= stored;
    let at = item * stored + select(index, READ_LEN - index, mirrored);
    let value = from_Source(source[args.source + at * INNER + column]).xy;
    return select(value, conjugate(value), mirrored);
}
