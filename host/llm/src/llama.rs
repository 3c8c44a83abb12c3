//! The Llama network: its weights, and one pass over tokens from many calls at once.

use crate::attention::{HEAD_WIDTH, Head, PAGE_TOKENS, Page, attend, blank_page};
use crate::config::Config;
use crate::kernel::Group;
use crate::matrix::{Batch, Matrix, Shape};
use crate::simd::{LANES, Lanes, exp, vectorized};
use harnest_base::error::Result;
use rayon::prelude::*;
use std::sync::Arc;

/// Narrower networks lose too much at 4 bits, and are quick enough at 8.
const NARROWEST_AT_FOUR_BITS: usize = 2048;

/// Where weights come from. They are always asked for in the same order.
pub trait Source {
    fn vector(&mut self, name: &str, width: usize) -> Result<Vec<Lanes>>;
    fn matrix(&mut self, name: &str, shape: Shape) -> Result<Matrix>;
}

struct Layer {
    attention_norm: Vec<Lanes>,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    output: Matrix,
    feed_norm: Vec<Lanes>,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

pub struct Llama {
    pub config: Config,
    embedding: Matrix,
    layers: Vec<Layer>,
    norm: Vec<Lanes>,
    /// Absent where the embedding serves both ends.
    head: Option<Matrix>,
}

/// One call's part of a pass.
pub struct Span<'a> {
    pub tokens: &'a [u32],
    /// How many tokens came before. `pages` holds them, and gains these.
    pub start: usize,
    pub pages: &'a mut Vec<Page>,
    pub wants_logits: bool,
}

/// A token's span, its position, and the cosines and sines that turn a head to that position.
struct Place {
    span: usize,
    position: usize,
    turns: [(f32, f32); LANES],
}

impl Llama {
    pub fn load(config: Config, source: &mut impl Source) -> Result<Self> {
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let shared = config.num_key_value_heads * HEAD_WIDTH;
        let planes = if hidden < NARROWEST_AT_FOUR_BITS { 2 } else { 1 };
        let shape = |rows, columns| Shape { rows, columns, planes };
        let layer = |index| {
            let name = |part| format!("model.layers.{index}.{part}.weight");
            Ok(Layer {
                attention_norm: source.vector(&name("input_layernorm"), hidden)?,
                query: source.matrix(&name("self_attn.q_proj"), shape(hidden, hidden))?,
                key: source.matrix(&name("self_attn.k_proj"), shape(shared, hidden))?,
                value: source.matrix(&name("self_attn.v_proj"), shape(shared, hidden))?,
                output: source.matrix(&name("self_attn.o_proj"), shape(hidden, hidden))?,
                feed_norm: source.vector(&name("post_attention_layernorm"), hidden)?,
                gate: source.matrix(&name("mlp.gate_proj"), shape(inner, hidden))?,
                up: source.matrix(&name("mlp.up_proj"), shape(inner, hidden))?,
                down: source.matrix(&name("mlp.down_proj"), shape(hidden, inner))?,
            })
        };
        let layers = (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?;
        // An error here lands straight in the logits, so the vocabulary always gets 8 bits.
        let vocabulary = Shape { rows: config.vocab_size, columns: hidden, planes: 2 };
        Ok(Self {
            layers,
            embedding: source.matrix("model.embed_tokens.weight", vocabulary)?,
            norm: source.vector("model.norm.weight", hidden)?,
            head: (!config.tie_word_embeddings).then(|| source.matrix("lm_head.weight", vocabulary)).transpose()?,
            config,
        })
    }

    /// Reads the spans, and gives the logits after each one that wants them.
    pub fn forward(&self, spans: &mut [Span]) -> Vec<Vec<f32>> {
        let (mut places, mut embedded, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        for (index, span) in spans.iter_mut().enumerate() {
            let end = span.start + span.tokens.len();
            span.pages.resize_with(end.div_ceil(PAGE_TOKENS), || blank_page(self.config.head_pages()));
            places.extend((span.start..end).map(|position| Place::new(index, position, self.config.rope_theta)));
            embedded.extend(span.tokens.iter().map(|&token| self.embedding.row(token as usize)));
            wanted.extend(span.wants_logits.then_some(places.len() - 1));
        }
        let mut state = Batch::from_vectors(&embedded);
        for (depth, layer) in self.layers.iter().enumerate() {
            let input = self.normalize(&state, &layer.attention_norm);
            let mut read = self.attention(depth, &input, &places, spans);
            // Of the other tokens only keys and values are needed, and the last of those are now written.
            if depth + 1 == self.layers.len() {
                if wanted.is_empty() {
                    return Vec::new();
                }
                (state, read) = (state.select(&wanted), read.select(&wanted));
            }
            add(&mut state, &layer.output.times(&read.quantize()));
            let input = self.normalize(&state, &layer.feed_norm);
            add(&mut state, &layer.feed_forward(&input));
        }
        let input = self.normalize(&state, &self.norm);
        let logits = self.head.as_ref().unwrap_or(&self.embedding).times(&input);
        (0..wanted.len()).map(|token| logits.vector(token).into_flattened()).collect()
    }

    fn normalize(&self, state: &Batch, weights: &[Lanes]) -> Batch<Group> {
        let mut squares = vec![[0.0; LANES]; state.tokens];
        for part in state.parts.chunks(state.tokens) {
            let values = part.as_flattened();
            squares.as_flattened_mut().iter_mut().zip(values).for_each(|(sum, value)| *sum += value * value);
        }
        let mean = |squares: &Lanes| squares.iter().sum::<f32>() / self.config.hidden_size as f32;
        let scales: Vec<f32> =
            squares.iter().map(|sums| 1.0 / (mean(sums) + self.config.rms_norm_eps).sqrt()).collect();
        let mut normal = state.clone();
        for (part, weights) in normal.parts.chunks_mut(state.tokens).zip(weights) {
            for (values, scale) in part.iter_mut().zip(&scales) {
                values.iter_mut().zip(weights).for_each(|(value, weight)| *value *= scale * weight);
            }
        }
        normal.quantize()
    }

    fn attention(&self, depth: usize, input: &Batch<Group>, places: &[Place], spans: &mut [Span]) -> Batch {
        let layer = &self.layers[depth];
        let (queries, (keys, values)) = rayon::join(
            || layer.query.times(input),
            || rayon::join(|| layer.key.times(input), || layer.value.times(input)),
        );
        let (tokens, shared_heads) = (input.tokens, self.config.num_key_value_heads);
        let head_of = |batch: &Batch, head: usize, token: usize| {
            [0, 1].map(|half| batch.parts[(2 * head + half) * tokens + token])
        };
        spans.par_iter_mut().enumerate().for_each(|(index, span)| {
            for (token, place) in places.iter().enumerate().filter(|(_, place)| place.span == index) {
                let page = Arc::make_mut(&mut span.pages[place.position / PAGE_TOKENS]);
                for (head, head_page) in page[depth * shared_heads..][..shared_heads].iter_mut().enumerate() {
                    let key = place.turn(head_of(&keys, head, token));
                    head_page.write(place.position % PAGE_TOKENS, &key, &head_of(&values, head, token));
                }
            }
        });
        let mut read = Batch::zeros(tokens, self.config.hidden_size);
        read.parts.par_chunks_mut(2 * tokens).enumerate().with_max_len(1).for_each(|(head, halves)| {
            let head_page = depth * shared_heads + head * shared_heads / self.config.num_attention_heads;
            let mut scores = Vec::new();
            for (token, place) in places.iter().enumerate() {
                let query = place.turn(head_of(&queries, head, token));
                [halves[token], halves[tokens + token]] = vectorized(
                    #[inline(always)]
                    || attend(&query, spans[place.span].pages, head_page, place.position + 1, &mut scores),
                );
            }
        });
        read
    }
}

impl Layer {
    fn feed_forward(&self, input: &Batch<Group>) -> Batch {
        let (gates, mut inner) = rayon::join(|| self.gate.times(input), || self.up.times(input));
        inner.parts.par_chunks_mut(1024).zip(gates.parts.par_chunks(1024)).for_each(|(values, gates)| {
            vectorized(
                #[inline(always)]
                || {
                    for (value, gate) in values.as_flattened_mut().iter_mut().zip(gates.as_flattened()) {
                        *value *= gate / (1.0 + exp(-gate));
                    }
                },
            )
        });
        self.down.times(&inner.quantize())
    }
}

impl Place {
    fn new(span: usize, position: usize, theta: f64) -> Self {
        let angle = |pair| position as f64 * theta.powf(-(pair as f64) / LANES as f64);
        Self { span, position, turns: std::array::from_fn(|pair| (angle(pair).cos() as f32, angle(pair).sin() as f32)) }
    }

    fn turn(&self, [mut first, mut second]: Head) -> Head {
        for ((x, y), (cos, sin)) in first.iter_mut().zip(&mut second).zip(&self.turns) {
            (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
        }
        [first, second]
    }
}

fn add(state: &mut Batch, change: &Batch) {
    state.parts.as_flattened_mut().iter_mut().zip(change.parts.as_flattened()).for_each(|(value, by)| *value += by);
}
