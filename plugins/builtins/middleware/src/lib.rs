//! The built-in middleware.

mod brief;
mod clip;
mod confirm;
mod hide_tools;
mod mask;
mod payback;
mod prompt_cache;
mod route;
mod summarize;
mod unloop;

#[cfg(test)]
mod tests;

harnest_plugin::export_middleware!(
    prompt_cache::PromptCache,
    mask::Mask,
    summarize::Summarize,
    clip::Clip,
    hide_tools::HideTools,
    brief::Brief,
    unloop::Unloop,
    confirm::Confirm,
    route::Route,
);
