//! Quantized matrices: rounding weights to 4 bits and activations to 8, and multiplying the two.

use crate::kernel::{self, Block, Group};
use crate::simd::{LANES, Lanes, Level, larger, nearest, vectorized};
use bytemuck::Zeroable;
use rayon::prelude::*;

/// One vector for each token of a batch, as `[part of the vector][token]`: the order that the kernel reads and
/// writes, so that nothing is ever transposed.
#[derive(Clone)]
pub struct Batch<T = Lanes> {
    pub tokens: usize,
    pub parts: Vec<T>,
}

impl Batch {
    pub fn zeros(tokens: usize, width: usize) -> Self {
        Self { tokens, parts: vec![[0.0; LANES]; tokens * width / LANES] }
    }

    pub fn from_vectors(vectors: &[Vec<Lanes>]) -> Self {
        let parts = (0..vectors[0].len()).flat_map(|part| vectors.iter().map(move |vector| vector[part]));
        Self { tokens: vectors.len(), parts: parts.collect() }
    }

    pub fn vector(&self, token: usize) -> Vec<Lanes> {
        self.parts[token..].iter().step_by(self.tokens).copied().collect()
    }

    pub fn select(&self, tokens: &[usize]) -> Self {
        Self::from_vectors(&tokens.iter().map(|&token| self.vector(token)).collect::<Vec<_>>())
    }

    pub fn quantize(&self) -> Batch<Group> {
        let mut parts = vec![Group::zeroed(); self.parts.len()];
        parts.par_chunks_mut(1024).zip(self.parts.par_chunks(1024)).for_each(|(groups, parts)| {
            vectorized(
                #[inline(always)]
                || {
                    for (group, values) in groups.iter_mut().zip(parts) {
                        quantize_group(values, group);
                    }
                },
            )
        });
        Batch { tokens: self.tokens, parts }
    }
}

#[inline(always)]
fn quantize_group(values: &Lanes, group: &mut Group) {
    // Magnitudes sort like their bits, and a maximum of integers vectorizes.
    let peak = f32::from_bits(values.iter().fold(0, |peak, value| peak.max(value.abs().to_bits())));
    group.step = larger(peak, 1e-20) / 127.0;
    let per_step = 1.0 / group.step;
    let mut sum = 0;
    for (code, value) in group.codes.iter_mut().zip(values) {
        let whole = nearest(value * per_step);
        *code = whole as i8;
        sum += whole;
    }
    group.sum = sum as f32 * group.step;
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    /// Each plane holds, in 4 bits, what the planes before it got wrong. Two give 8 bits with the same kernel.
    pub planes: usize,
}

impl Shape {
    /// A tile is 32 rows.
    fn blocks_per_tile(self) -> usize {
        self.planes * self.columns / LANES
    }
}

pub struct Matrix {
    shape: Shape,
    /// As `[tile][plane][32 columns]`.
    pub blocks: Vec<Block>,
    /// What each row's steps and floors are multiples of.
    pub units: Vec<Lanes>,
}

impl Matrix {
    pub fn zeros(shape: Shape) -> Self {
        let tiles = shape.rows / LANES;
        Self { shape, blocks: vec![Block::zeroed(); tiles * shape.blocks_per_tile()], units: vec![[0.0; LANES]; tiles] }
    }

    /// Rounds `weights`, given row after row.
    pub fn quantize(shape: Shape, weights: &[f32]) -> Self {
        let mut matrix = Self::zeros(shape);
        let tiles = matrix.blocks.par_chunks_mut(shape.blocks_per_tile()).zip(&mut matrix.units);
        tiles.zip(weights.par_chunks(LANES * shape.columns)).for_each(|((blocks, units), rows)| {
            vectorized(
                #[inline(always)]
                || quantize_tile(rows, blocks, units),
            )
        });
        matrix
    }

    pub fn row(&self, row: usize) -> Vec<Lanes> {
        let (tile, row) = (row / LANES, row % LANES);
        let (per_tile, parts) = (self.shape.blocks_per_tile(), self.shape.columns / LANES);
        let mut vector = vec![[0.0; LANES]; parts];
        for (index, block) in self.blocks[tile * per_tile..][..per_tile].iter().enumerate() {
            let [step, floor] = block.grids[row].map(f32::from);
            for (value, code) in vector[index % parts].iter_mut().zip(block.codes_of(row)) {
                *value += (f32::from(code) * step + floor) * self.units[tile][row];
            }
        }
        vector
    }

    pub fn times(&self, input: &Batch<Group>) -> Batch {
        let level = Level::best();
        let mut output = Batch::zeros(input.tokens, self.shape.rows);
        let tiles = self.blocks.par_chunks(self.shape.blocks_per_tile()).zip(&self.units);
        // Short jobs, so that a thread which shares its core leaves the rest to the others.
        tiles.zip(output.parts.par_chunks_mut(input.tokens)).with_max_len(4).for_each(|((blocks, units), sums)| {
            for plane in blocks.chunks(self.shape.columns / LANES) {
                kernel::accumulate(level, plane, &input.parts, sums);
            }
            for sum in sums {
                sum.iter_mut().zip(units).for_each(|(value, unit)| *value *= unit);
            }
        });
        output
    }
}

#[inline(always)]
fn quantize_tile(rows: &[f32], blocks: &mut [Block], units: &mut Lanes) {
    let width = rows.len() / LANES;
    // Transposed, so that the 32 rows are fitted side by side in vector lanes.
    let mut columns = vec![[0.0; LANES]; width];
    for (row, weights) in rows.chunks(width).enumerate() {
        let peak = f32::from_bits(weights.iter().fold(0, |peak, weight| peak.max(weight.abs().to_bits())));
        // Short of 2^15, as a fitted floor may lie a little below the lowest weight.
        units[row] = larger(peak, 1e-20) / 28_000.0;
        let per_unit = 1.0 / units[row];
        columns.iter_mut().zip(weights).for_each(|(column, weight)| column[row] = weight * per_unit);
    }
    for plane in blocks.chunks_mut(width / LANES) {
        for (block, columns) in plane.iter_mut().zip(columns.chunks_mut(LANES)) {
            let (steps, floors) = fit_grids(columns);
            block.grids = std::array::from_fn(|row| [nearest(steps[row]) as i16, nearest(floors[row]) as i16]);
            for (index, column) in columns.iter_mut().enumerate() {
                let mut codes = [0; LANES];
                for row in 0..LANES {
                    let code = code_of(column[row], 1.0 / steps[row], floors[row]);
                    column[row] -= code * steps[row] + floors[row];
                    codes[row] = (nearest(code) << (index & 4)) as u8;
                }
                block.codes[index / 8].iter_mut().zip(codes).for_each(|(four, code)| four[index % 4] |= code);
            }
        }
    }
}

#[inline(always)]
fn code_of(weight: f32, per_step: f32, floor: f32) -> f32 {
    ((weight - floor) * per_step).clamp(0.0, 15.0).round_ties_even()
}

/// Each row's step and floor, as whole numbers. It tries grids around the row's range, refits each by least
/// squares and keeps the best. As in llama.cpp's Q4_K, errors in large weights count for more.
#[inline(always)]
fn fit_grids(columns: &[Lanes]) -> (Lanes, Lanes) {
    let (mut low, mut high) = (columns[0], columns[0]);
    let [mut squares, mut total, mut sum_w, mut sum_ww, mut steps, mut floors] = [[0.0_f32; LANES]; 6];
    for column in columns {
        for row in 0..LANES {
            low[row] = -larger(-low[row], -column[row]);
            high[row] = larger(high[row], column[row]);
            squares[row] += column[row] * column[row];
        }
    }
    let mut importance = [[0.0; LANES]; LANES];
    for (column, importance) in columns.iter().zip(&mut importance) {
        for row in 0..LANES {
            importance[row] = 1.0 + (squares[row] / LANES as f32).sqrt() + column[row].abs();
            let above = column[row] - low[row];
            total[row] += importance[row];
            sum_w[row] += importance[row] * above;
            sum_ww[row] += importance[row] * above * above;
        }
    }
    let mut least = [f32::INFINITY; LANES];
    for trial in 0..12 {
        let [mut per_step, mut sum_c, mut sum_cc, mut sum_cw] = [[0.0_f32; LANES]; 4];
        for row in 0..LANES {
            per_step[row] = (14.0 + 0.2 * trial as f32) / larger(high[row] - low[row], 1.0);
        }
        for (column, importance) in columns.iter().zip(&importance) {
            for row in 0..LANES {
                let code = code_of(column[row], per_step[row], low[row]);
                sum_c[row] += importance[row] * code;
                sum_cc[row] += importance[row] * code * code;
                sum_cw[row] += importance[row] * code * (column[row] - low[row]);
            }
        }
        for row in 0..LANES {
            let spread = larger(total[row] * sum_cc[row] - sum_c[row] * sum_c[row], 1e-6);
            let step = (total[row] * sum_cw[row] - sum_c[row] * sum_w[row]) / spread;
            let shift = (sum_w[row] - step * sum_c[row]) / total[row];
            let error = sum_ww[row] - step * sum_cw[row] - shift * sum_w[row];
            let better = error < least[row];
            least[row] = if better { error } else { least[row] };
            steps[row] = if better { step } else { steps[row] };
            floors[row] = if better { low[row] + shift } else { floors[row] };
        }
    }
    for row in 0..LANES {
        steps[row] = steps[row].clamp(1.0, 32_767.0).round_ties_even();
        floors[row] = floors[row].clamp(-32_767.0, 32_767.0).round_ties_even();
    }
    (steps, floors)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    fn bell_shaped(count: usize) -> Vec<f32> {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(count as u64);
        (0..count).map(|_| (0..6).map(|_| rng.random::<f32>() - 0.5).sum()).collect()
    }

    fn relative_error(got: &[f32], exact: &[f32]) -> f32 {
        assert_eq!(got.len(), exact.len());
        let error: f32 = got.iter().zip(exact).map(|(a, b)| (a - b).powi(2)).sum();
        (error / exact.iter().map(|b| b * b).sum::<f32>()).sqrt()
    }

    #[test]
    fn products_are_as_near_the_exact_ones_as_the_bits_allow() {
        let (weights, vector) = (bell_shaped(64 * 96), bell_shaped(96));
        let exact: Vec<f32> = weights.chunks(96).map(|row| row.iter().zip(&vector).map(|(w, x)| w * x).sum()).collect();
        let input = Batch::from_vectors(&[vec![[0.0; LANES]; 3], vector.as_chunks().0.to_vec()]).quantize();
        for (planes, weight_error, product_error) in [(1, 0.075, 0.1), (2, 0.006, 0.012)] {
            let matrix = Matrix::quantize(Shape { rows: 64, columns: 96, planes }, &weights);
            let rounded: Vec<f32> = (0..64).flat_map(|row| matrix.row(row)).flatten().collect();
            assert!(relative_error(&rounded, &weights) < weight_error);
            let output = matrix.times(&input);
            assert_eq!(output.vector(0), [[0.0; LANES]; 2]);
            assert!(relative_error(output.vector(1).as_flattened(), &exact) < product_error);
        }
    }

    #[test]
    fn constant_rows_survive_rounding() {
        for weight in [0.0, -0.25, 3.0] {
            let matrix = Matrix::quantize(Shape { rows: 32, columns: 32, planes: 1 }, &[weight; 1024]);
            assert!(matrix.row(7)[0].iter().all(|rounded| (rounded - weight).abs() < 1e-3));
        }
    }
}
