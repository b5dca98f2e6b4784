// f16 elements, two to a word, on adapters with or without f16.

alias Element = u32;

@group(0) @binding(3) var<storage, read> source: array<u32>;
@group(0) @binding(4) var<storage, read_write> destination: array<atomic<u32>>;

fn load(index: u32) -> Element {
    return (source[index / 2u] >> (index % 2u * 16u)) & 0xffffu;
}

// `first` and `last` say whether the element begins or ends the tile's row.
fn store(index: u32, entry: u32, first: bool, last: bool) {
    let high = index % 2u == 1u;
    if select(last, first, high) {
        // The word's other half is another workgroup's, or a gap.
        let shift = index % 2u * 16u;
        atomicAnd(&destination[index / 2u], 0xffff0000u >> shift);
        atomicOr(&destination[index / 2u], cache[entry] << shift);
    } else if !high {
        atomicStore(&destination[index / 2u], cache[entry] | (cache[entry + 1u] << 16u));
    }
}

// Spelt out, since the built-in packing leaves rounding, overflow and subnormals to the adapter.
fn convert(element: Element) -> Element {
    if !SCALED {
        return element;
    }
    let sign = (element ^ (bitcast<u32>(ALPHA_RE) >> 16u)) & 0x8000u;
    let magnitude = element & 0x7fffu;
    if magnitude >= 0x7c00u {
        return select(sign | magnitude, 0x7e00u, ALPHA_RE == 0.0);
    }
    let normal = bitcast<f32>((magnitude << 13u) + 0x38000000u);
    let product = select(normal, f32(magnitude) * 0x1p-24f, magnitude < 0x400u) * abs(ALPHA_RE);
    let bits = bitcast<u32>(product);
    if bits < 0x38800000u {
        return sign | u32(round(product * 0x1p24f));
    }
    let nearest_even = bits + 0xfffu + ((bits >> 13u) & 1u);
    return sign | min((nearest_even - 0x38000000u) >> 13u, 0x7c00u);
}
