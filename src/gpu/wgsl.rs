//! The text of every shader.

macro_rules! files {
    ($($name:ident = $path:literal,)*) => {
        $(pub(crate) const $name: &str = include_str!(concat!("../../shaders/", $path));)*
        const ALL: &[(&str, &str)] = &[$(($path, $name)),*];
    };
}

files! {
    LAUNCH = "common/launch.wgsl",
    COMPLEX = "common/complex.wgsl",
    EACH = "common/each.wgsl",
    FETCH_BUFFER = "common/fetch_buffer.wgsl",
    FETCH_TEXTURE = "common/fetch_texture.wgsl",
    BACKPROJECT = "backproject.wgsl",
    BACKPROJECT_CACHE = "backproject/cache.wgsl",
    BACKPROJECT_DIRECT = "backproject/direct.wgsl",
    BACKPROJECT_STAGE = "backproject/stage.wgsl",
    BACKPROJECT_VIEWS = "backproject/views.wgsl",
    BIT_REVERSAL = "bit_reversal.wgsl",
    COPY = "copy.wgsl",
    FFT = "fft.wgsl",
    FFT_RADIX2 = "fft/radix2.wgsl",
    FFT_READ_PAIRS = "fft/read_pairs.wgsl",
    FFT_READ_PLAIN = "fft/read_plain.wgsl",
    FFT_STAGE = "fft/stage.wgsl",
    FFT_WRITE_PAIRS = "fft/write_pairs.wgsl",
    FFT_WRITE_PLAIN = "fft/write_plain.wgsl",
    GRIDDING = "gridding.wgsl",
    GRIDDING_CROP = "gridding/crop.wgsl",
    NORMALIZE = "normalize.wgsl",
    PAD_TRANSPOSE = "pad_transpose.wgsl",
    PAGANIN = "paganin.wgsl",
    RINGS_MEASURE = "rings/measure.wgsl",
    RINGS_REPAIR = "rings/repair.wgsl",
    TRANSPOSE = "transpose.wgsl",
    TRANSPOSE_CONVERT_BITS = "transpose/convert_bits.wgsl",
    TRANSPOSE_CONVERT_F64 = "transpose/convert_f64.wgsl",
    TRANSPOSE_HALVES = "transpose/halves.wgsl",
    TRANSPOSE_TILES = "transpose/tiles.wgsl",
    TRANSPOSE_WORDS = "transpose/words.wgsl",
    WIDEN = "widen.wgsl",
    ZINGERS = "zingers.wgsl",
}

/// A hash of the common shaders and of those with `family` in their path.
pub(crate) fn fingerprint(family: &str) -> String {
    let used = ALL.iter().filter(|(path, _)| path.starts_with("common/") || path.contains(family));
    // A checkout's line endings must not count.
    crate::hash::hex(used.flat_map(|(_, text)| text.bytes()).filter(|&byte| byte != b'\r'))
}
