// The fast transpose, for whole tiles and aligned rows. Each thread reads WORK vectors of WORK
// elements, turns that block in registers and passes it through the cache, so that both sides
// of device memory are accessed along rows. Elements are moved as bits.
//
// A vector is VECTOR_WORDS words, held in CHUNKS chunks of CHUNK_WORDS. Offsets count chunks.

@group(0) @binding(3) var<storage, read> source: array<Chunk>;
@group(0) @binding(4) var<storage, read_write> destination: array<Chunk>;

const PITCH = TILE + PAD;
var<workgroup> cache: array<Chunk, SIDE * CHUNKS * PITCH>;

var<private> block: array<vec4<u32>, WORK * CHUNKS>;

fn word_of(row: u32, word: u32) -> u32 {
    let chunk = block[row * CHUNKS + word / CHUNK_WORDS];
    return chunk[word % CHUNK_WORDS];
}

// One word of a row of the turned block.
fn turned(row: u32, lane: u32) -> u32 {
    let word = lane % VECTOR_WORDS;
    if ELEMENT_BYTES == 2u {
        let shift = row % 2u * 16u;
        let low = word_of(2u * word, row / 2u) >> shift;
        let high = word_of(2u * word + 1u, row / 2u) >> shift;
        return (low & 0xffffu) | (high << 16u);
    }
    let words = max(ELEMENT_BYTES / 4u, 1u);
    return word_of(word / words, row * words + word % words);
}

fn run(group: u32, thread: u32) {
    let tile = find_tile(group);
    let x = thread % TILE;
    let y = thread / TILE;

    let read_at = args.source + tile.z * args.source_stride + (tile.y / WORK + x) * CHUNKS;
    for (var row = 0u; row < WORK; row++) { // unroll
        let start = read_at + (tile.x + y * WORK + row) * args.source_leading;
        for (var chunk = 0u; chunk < CHUNKS; chunk++) { // unroll
            block[row * CHUNKS + chunk] = from_Chunk(source[start + chunk]);
        }
    }
    for (var row = 0u; row < WORK; row++) { // unroll
        for (var chunk = 0u; chunk < CHUNKS; chunk++) { // unroll
            let word = chunk * CHUNK_WORDS;
            let low = vec2(turned(row, word), turned(row, word + 1u));
            let high = vec2(turned(row, word + 2u), turned(row, word + 3u));
            cache[((row * CHUNKS + chunk) * TILE + x) * PITCH + y] = to_Chunk(vec4(low, high));
        }
    }
    workgroupBarrier();

    let write_at = args.destination + tile.z * args.destination_stride + (tile.x / WORK + x) * CHUNKS;
    for (var row = 0u; row < WORK; row++) { // unroll
        let start = write_at + (tile.y + y * WORK + row) * args.destination_leading;
        for (var chunk = 0u; chunk < CHUNKS; chunk++) { // unroll
            destination[start + chunk] = cache[((row * CHUNKS + chunk) * TILE + y) * PITCH + x];
        }
    }
}
