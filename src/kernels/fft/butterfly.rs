//! Writes the WGSL of a short transform as straight-line code.

use std::fmt::Write;

use backray_math::fourier::root;

/// `fn name(points) -> points`, the forward transform of `len` points.
pub(super) fn dft(name: &str, len: usize) -> String {
    let mut code = Code::default();
    let points: Vec<_> = (0..len).map(|k| code.bind(format!("x[{k}]"))).collect();
    let result = code.transform(&points).join(", ");
    let array = format!("array<vec2<f32>, {len}>");
    format!("fn {name}(x: {array}) -> {array} {{\n{}    return {array}({result});\n}}", code.text)
}

#[derive(Default)]
struct Code {
    text: String,
    names: usize,
}

impl Code {
    fn bind(&mut self, expression: String) -> String {
        self.names += 1;
        let _ = writeln!(self.text, "    let v{} = {expression};", self.names);
        format!("v{}", self.names)
    }

    /// Cooley and Tukey's split, down to primes.
    fn transform(&mut self, x: &[String]) -> Vec<String> {
        let len = x.len();
        let Some(parts) = [4, 2, 3, 5].into_iter().find(|&n| n < len && len.is_multiple_of(n))
        else {
            return self.prime(x);
        };
        let inner: Vec<_> = (0..parts)
            .map(|part| {
                self.transform(&x[part..].iter().step_by(parts).cloned().collect::<Vec<_>>())
            })
            .collect();
        let mut result = vec![String::new(); len];
        for k in 0..len / parts {
            let turned: Vec<_> =
                (0..parts).map(|part| self.turn(&inner[part][k], part * k, len)).collect();
            for (part, value) in self.transform(&turned).into_iter().enumerate() {
                result[k + part * (len / parts)] = value;
            }
        }
        result
    }

    /// Multiplies by the root of unity `k` of `n`.
    fn turn(&mut self, value: &str, k: usize, n: usize) -> String {
        let w = root(k, n);
        match (4 * k).is_multiple_of(n).then_some(4 * k / n % 4) {
            Some(0) => value.into(),
            Some(1) => self.bind(format!("times_minus_i({value})")),
            Some(2) => self.bind(format!("-{value}")),
            Some(_) => self.bind(format!("-times_minus_i({value})")),
            None => self
                .bind(format!("multiply({value}, vec2({:e}f, {:e}f))", w.re as f32, w.im as f32)),
        }
    }

    /// Points j and n − j share their cosines and sines, and so do results k and n − k.
    fn prime(&mut self, x: &[String]) -> Vec<String> {
        let n = x.len();
        match n {
            1 => return x.to_vec(),
            2 => {
                return ["+", "-"]
                    .map(|sign| self.bind(format!("{} {sign} {}", x[0], x[1])))
                    .into();
            }
            _ => {}
        }
        let mut pairs = |sign: &str| -> Vec<_> {
            (1..=n / 2).map(|j| self.bind(format!("{} {sign} {}", x[j], x[n - j]))).collect()
        };
        let (sums, differences) = (pairs("+"), pairs("-"));
        let mut result = vec![self.bind(format!("{} + {}", x[0], sums.join(" + "))); n];
        for k in 1..=n / 2 {
            let weighted = |values: &[String], part: fn(usize, usize) -> f64| {
                let terms = values
                    .iter()
                    .zip(1..)
                    .map(|(v, j)| format!("{v} * {:e}f", part(j * k, n) as f32));
                terms.collect::<Vec<_>>().join(" + ")
            };
            let even = self.bind(format!("{} + {}", x[0], weighted(&sums, |k, n| root(k, n).re)));
            let odd = self
                .bind(format!("times_minus_i({})", weighted(&differences, |k, n| -root(k, n).im)));
            result[k] = self.bind(format!("{even} + {odd}"));
            result[n - k] = self.bind(format!("{even} - {odd}"));
        }
        result
    }
}
