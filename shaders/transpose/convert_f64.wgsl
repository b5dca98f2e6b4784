// Scaling in f64, the one operation that needs an optional feature.

fn convert(element: Element) -> Element {
    let value = from_Element(element);
    if !COMPLEX {
        return to_Element(value * ALPHA_RE);
    }
    let im = select(value.y, -value.y, CONJUGATE);
    let scaled = vec2(value.x * ALPHA_RE - im * ALPHA_IM, value.x * ALPHA_IM + im * ALPHA_RE);
    return to_Element(vec4(scaled, scaled));
}
