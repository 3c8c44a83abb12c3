//! Symmetric, positive definite matrices.
//!
//! The crates for these choose their instructions by processor, and a search must take the same course on any.

/// By rows.
pub(super) type Matrix = Vec<Vec<f64>>;

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Four sums, which the processor can add at once.
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a.as_chunks::<4>(), b[..a.len()].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        sums = [sums[0] + a[0] * b[0], sums[1] + a[1] * b[1], sums[2] + a[2] * b[2], sums[3] + a[3] * b[3]];
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a * b).chain(sums).sum()
}

pub(super) fn times(matrix: &Matrix, vector: &[f64]) -> Vec<f64> {
    matrix.iter().map(|row| dot(row, vector)).collect()
}

/// The inverse of a matrix, as U·Uᵀ with U upper triangular. Row i holds U's entries from column i on.
pub(super) struct InverseRoot(Vec<Vec<f64>>);

impl InverseRoot {
    pub fn of(matrix: &Matrix) -> Self {
        let mut cholesky: Vec<Vec<f64>> = Vec::with_capacity(matrix.len());
        for (place, given) in matrix.iter().enumerate() {
            let mut row = Vec::with_capacity(place + 1);
            for (column, earlier) in cholesky.iter().enumerate() {
                row.push((given[column] - dot(&row, earlier)) / earlier[column]);
            }
            row.push((given[place] - dot(&row, &row)).max(1e-12 * given[place]).sqrt());
            cholesky.push(row);
        }
        let column_of_inverse = |start: usize| {
            let mut column = vec![1.0 / cholesky[start][start]];
            for (place, row) in cholesky.iter().enumerate().skip(start + 1) {
                column.push(-dot(&column, &row[start..]) / row[place]);
            }
            column
        };
        Self((0..matrix.len()).map(column_of_inverse).collect())
    }

    /// Turns independent normal draws into ones whose covariance is the inverse.
    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        self.0.iter().enumerate().map(|(start, row)| dot(row, &vector[start..])).collect()
    }

    pub fn inverse(&self) -> Matrix {
        let mut inverse = vec![vec![0.0; self.0.len()]; self.0.len()];
        for (late, short) in self.0.iter().enumerate() {
            for (early, long) in self.0[..=late].iter().enumerate() {
                inverse[late][early] = dot(short, &long[late - early..]);
                inverse[early][late] = inverse[late][early];
            }
        }
        inverse
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matrix_times_its_inverse_is_the_identity() {
        let entry = |row: usize, column: usize| 1.0 / (1 + row + column) as f64 + f64::from(row == column);
        let matrix: Matrix = (0..9).map(|row| (0..9).map(|column| entry(row, column)).collect()).collect();
        for (column, inverse) in InverseRoot::of(&matrix).inverse().iter().enumerate() {
            let mut product = times(&matrix, inverse).into_iter().enumerate();
            assert!(product.all(|(row, value)| (value - f64::from(row == column)).abs() < 1e-12));
        }
    }
}
