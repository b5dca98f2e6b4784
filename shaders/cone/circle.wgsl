// In a circle, every voxel takes every view, whose rays have been weighted already.

alias Sample = f32;

const TAKES_ALL = true;

fn total(sample: Sample) -> f32 {
    return sample;
}

fn tile_takes_any(corner: vec3<u32>) -> bool {
    return true;
}

fn tile_takes(index: u32, window: vec4<i32>) -> bool {
    return true;
}

fn find_shares(voxel: vec3<u32>) {}

fn share(index: u32, part: u32, column: f32) -> Sample {
    return 1.0;
}
