// Elements of one or more whole words.

@group(0) @binding(3) var<storage, read> source: array<Element>;
@group(0) @binding(4) var<storage, read_write> destination: array<Element>;

fn load(index: u32) -> Element {
    return source[index];
}

fn store(index: u32, entry: u32, first: bool, last: bool) {
    destination[index] = cache[entry];
}
