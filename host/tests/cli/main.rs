//! Tests that start the real binary, with real components, a real sandbox and HTTP on loopback.

mod agents;
mod bad_input;
mod built_in_agent;
mod bundle;
mod common;
mod compare;
mod crashes;
mod docker;
mod docker_verifiers;
mod evidence;
mod faults;
mod flow;
mod forecast;
mod formats;
mod gateway;
mod harbor;
mod installing;
mod ladder;
mod misbehaving;
mod optimize;
mod plugin_new;
mod plugins;
mod review;
mod sandbox;
mod wire;
