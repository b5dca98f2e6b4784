// The entry point of every kernel. A kernel defines THREADS, Args and run(group, thread).
//
// Workgroups are numbered in one dimension. The host folds them into a grid to pass 65,535, and
// may run any span of them at a time to keep a submission short.

struct Span {
    first: u32,
    end: u32,
    grid_width: u32,
    receipt_period: u32,
}

@group(0) @binding(0) var<uniform> span: Span;
@group(0) @binding(1) var<uniform> args: Args;
@group(0) @binding(2) var<storage, read_write> receipts: atomic<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let group = span.first + id.y * span.grid_width + id.x;
    if group < span.end {
        run(group, thread);
        // Some drivers report killed work as finished, so the host counts these.
        let due = ((group + 1u) & (span.receipt_period - 1u)) == 0u || group + 1u == span.end;
        if thread == 0u && due {
            atomicAdd(&receipts, 1u);
        }
    }
}
