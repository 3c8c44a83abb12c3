//! A model's `config.json`, and whether it describes a network that we can run.

use crate::attention::HEAD_WIDTH;
use crate::simd::LANES;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, Clone, Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    pub rope_theta: f64,
    #[serde(default)]
    pub tie_word_embeddings: bool,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut json: Value = serde_json::from_str(text).map_err(|cause| cause.to_string())?;
        if json["model_type"] != "llama" {
            return Err(format!("`model_type` is {}, and only \"llama\" is supported", json["model_type"]));
        }
        // transformers 5 keeps `rope_theta` and the scaling together, under one name.
        if let Some(rope) = json.get("rope_parameters").filter(|rope| rope.is_object()).cloned() {
            json["rope_type"] = rope.get("rope_type").or(rope.get("type")).cloned().unwrap_or_default();
            json["partial_rotary_factor"] = rope["partial_rotary_factor"].as_f64().into();
            rope.get("rope_theta").into_iter().for_each(|theta| json["rope_theta"] = theta.clone());
        }
        let supported = [
            ("rope_type", json!("default")),
            ("partial_rotary_factor", json!(1.0)),
            ("hidden_act", json!("silu")),
            ("attention_bias", json!(false)),
            ("mlp_bias", json!(false)),
            ("rope_interleaved", json!(false)),
            ("rope_scaling", Value::Null),
        ];
        if let Some((key, only)) = supported.iter().find(|(key, only)| !json[key].is_null() && json[key] != *only) {
            return Err(format!("`{key}` is {}, and only {only} is supported", json[key]));
        }
        let config: Self = serde_json::from_value(json).map_err(|cause| cause.to_string())?;
        let (heads, sizes) =
            (config.num_attention_heads, [config.hidden_size, config.intermediate_size, config.vocab_size]);
        if sizes.iter().any(|size| !(1..1 << 20).contains(size) || !size.is_multiple_of(LANES)) {
            Err(format!("the hidden, intermediate and vocabulary sizes must be multiples of {LANES}, below 2^20"))
        } else if heads.checked_mul(HEAD_WIDTH) != Some(config.hidden_size) {
            Err(format!("only attention heads of width {HEAD_WIDTH} are supported"))
        } else if !heads.is_multiple_of(config.num_key_value_heads) {
            Err("`num_key_value_heads` must divide `num_attention_heads`".into())
        } else if !(1..=256).contains(&config.num_hidden_layers) {
            Err("`num_hidden_layers` must be from 1 to 256".into())
        } else {
            Ok(config)
        }
    }

    /// How many parts a page of keys and values has.
    pub fn head_pages(&self) -> usize {
        self.num_hidden_layers * self.num_key_value_heads
    }
}
