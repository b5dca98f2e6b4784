// For each slice and row, the columns from x up to y that the mask keeps.
@group(0) @binding(6) var<storage, read> mask: array<vec2<u32>>;

// Of a plane, a line and a lane.
fn is_kept(voxel: vec3<u32>) -> bool {
    let x = dot(voxel, vec3<u32>(args.order.xyz == vec3(0u)));
    let y = dot(voxel, vec3<u32>(args.order.xyz == vec3(1u)));
    let z = dot(voxel, vec3<u32>(args.order.xyz == vec3(2u)));
    let span = mask[z * args.mask_pitch + y];
    return x >= span.x && x < span.y;
}
