// Divides by the operand, or by 1 where that is less.

fn visit(plane: u32, within: u32, at: u32) -> f32 {
    result[at] /= max(operand[at], 1.0);
    return 0.0;
}
