//! One quantity, quality or log cost, fitted to the trials: a normal distribution over the measured specs' differences
//! from the baseline. Each task's level is free, so only differences within a task count.

use super::effects::Prior;
use super::matrix::{InverseRoot, Matrix, dot, times};

/// The first guess at each spread counts as this many effects, or trials.
const GUESSED_EFFECTS: f64 = 3.0;
const GUESSED_TRIALS: f64 = 6.0;
/// The spreads are estimated again until they change by less than this factor, at most so many times.
const SETTLED: f64 = 1.2;
const MOST_FITS: usize = 6;
/// With few specs, a fit that starts from small effects takes a large one for noise, and stays there. So it starts
/// from this multiple of the guess.
const FEW_SPECS: usize = 8;
const WIDE: f64 = 16.0;

/// Standard deviations.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub effect: f64,
    pub noise: f64,
}

/// The mean of one spec's trials on one task.
pub(super) struct Cell {
    pub spec: usize,
    pub value: f64,
    /// As a multiple of one trial's.
    pub precision: f64,
    /// How much its task counts in the mean over tasks.
    pub importance: f64,
}

impl Cell {
    fn weight(&self) -> f64 {
        self.precision * self.importance
    }
}

/// Its vectors are by place in the prior.
pub(super) struct Response {
    pub means: Vec<f64>,
    pub deviations: Vec<f64>,
    pub root: InverseRoot,
    pub spread: Spread,
}

impl Response {
    /// Estimates the spreads too, starting from the `last` ones and held near the `guess`.
    pub fn fit(prior: &Prior, tasks: &[Vec<Cell>], guess: Spread, last: &mut Spread) -> Self {
        let (information, pulls) = within_tasks(prior, tasks);
        if prior.specs.len() <= FEW_SPECS {
            last.effect = WIDE * guess.effect;
        }
        let mut fits = 0;
        loop {
            let (spread, [by_prior, by_data]) = (*last, [last.effect, last.noise].map(|it| it.powi(-2)));
            let row = |(prior, data): (&Vec<f64>, &Vec<f64>)| {
                prior.iter().zip(data).map(|(prior, data)| by_prior * prior + by_data * data).collect()
            };
            let root = InverseRoot::of(&prior.precision.iter().zip(&information).map(row).collect());
            let covariance = root.inverse();
            let means = Vec::from_iter(times(&covariance, &pulls).into_iter().map(|mean| by_data * mean));

            // MacKay's rule, in which `learned` is how many effects the data have pinned down.
            let learned = by_data * covariance.iter().zip(&information).map(|(a, b)| dot(a, b)).sum::<f64>();
            let effects = dot(&means, &times(&prior.precision, &means));
            let free_cells = tasks.iter().map(|cells| cells.len() - 1).sum::<usize>() as f64 - learned;
            let pooled = |squares: f64, count: f64, guess: f64, guessed: f64| {
                ((squares + guessed * guess * guess) / (count.max(0.0) + guessed)).sqrt()
            };
            *last = Spread {
                effect: pooled(effects, learned, guess.effect, GUESSED_EFFECTS),
                noise: pooled(misfit(prior, tasks, &means), free_cells, guess.noise, GUESSED_TRIALS),
            };
            fits += 1;
            let is_settled = |ratio: f64| ratio.max(1.0 / ratio) < SETTLED;
            if fits == MOST_FITS || (is_settled(last.effect / spread.effect) && is_settled(last.noise / spread.noise)) {
                let deviations = covariance.iter().enumerate().map(|(place, row)| row[place].sqrt()).collect();
                return Self { means, deviations, root, spread };
            }
        }
    }
}

/// The normal equations of least squares, with each task's level taken out.
fn within_tasks(prior: &Prior, tasks: &[Vec<Cell>]) -> (Matrix, Vec<f64>) {
    let count = prior.specs.len();
    let (mut information, mut pulls) = (vec![vec![0.0; count]; count], vec![0.0; count]);
    for cells in tasks {
        let (weight, level) = (cells.iter().map(Cell::weight).sum::<f64>(), level(cells, |cell| cell.value));
        let placed = Vec::from_iter(cells.iter().filter_map(|cell| Some((prior.place(cell.spec)?, cell))));
        for &(place, cell) in &placed {
            pulls[place] += cell.weight() * (cell.value - level);
            information[place][place] += cell.weight();
            placed.iter().for_each(|(other, it)| information[place][*other] -= cell.weight() * it.weight() / weight);
        }
    }
    (information, pulls)
}

/// The squares of what the fit leaves over. Importance counts twice, as unequal weights make a mean less certain.
fn misfit(prior: &Prior, tasks: &[Vec<Cell>], means: &[f64]) -> f64 {
    let rest = |cell: &Cell| cell.value - prior.place(cell.spec).map_or(0.0, |place| means[place]);
    let of_task = |cells: &Vec<Cell>| {
        let level = level(cells, rest);
        cells.iter().map(|cell| cell.weight() * cell.importance * (rest(cell) - level).powi(2)).sum::<f64>()
    };
    tasks.iter().map(of_task).sum()
}

fn level(cells: &[Cell], value: impl Fn(&Cell) -> f64) -> f64 {
    cells.iter().map(|cell| cell.weight() * value(cell)).sum::<f64>() / cells.iter().map(Cell::weight).sum::<f64>()
}
