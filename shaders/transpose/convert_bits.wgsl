// Conjugation flips a sign bit, so it needs no arithmetic in the element's type. Scaling is for f32.

fn convert(element: Element) -> Element {
    var bits = from_Element(element);
    if CONJUGATE {
        bits ^= select(vec4(0u, 1u << 31u, 0u, 0u), vec4(0u, 0u, 0u, 1u << 31u), ELEMENT_BYTES == 16u);
    }
    if SCALED {
        let value = bitcast<vec2<f32>>(bits.xy);
        let scaled = select(value * ALPHA_RE, multiply(value, vec2(ALPHA_RE, ALPHA_IM)), COMPLEX);
        bits = vec4(bitcast<vec2<u32>>(scaled), 0u, 0u);
    }
    return to_Element(bits);
}
