// The bit-reversal permutation of the middle axis of (items, 2^BITS, INNER).

struct Args {
    source: u32,
    destination: u32,
    count: u32,
}

@group(0) @binding(3) var<storage, read> source: array<Element>;
@group(0) @binding(4) var<storage, read_write> destination: array<Element>;

fn run(group: u32, thread: u32) {
    let here = group * THREADS + thread;
    if here >= args.count {
        return;
    }
    let index = (here / INNER) & ((1u << BITS) - 1u);
    let reversed = (reverseBits(index) >> 1u) >> (31u - BITS);
    let there = here - index * INNER + reversed * INNER;
    if !IN_PLACE {
        destination[args.destination + here] = source[args.source + there];
    } else if here < there {
        let value = destination[args.destination + here];
        destination[args.destination + here] = destination[args.destination + there];
        destination[args.destination + there] = value;
    }
}
