//! `add-cascade`: tries a cheaper model first, and the stronger one after a failed check.

use harnest_plugin::{
    About, Candidate, Host, Kind, Move, Result, Retry, SpecNode, Subject, Value, Workspace, json, settings,
};

const POLICY: &str = "feedback";

settings! {
    pub struct AddCascade {}
}

impl Move for AddCascade {
    const ABOUT: About =
        About::new("add-cascade", "Tries a cheaper model first, and the stronger one after a failed check")
            .cures(&["model-limit"]);

    fn propose(&self, _: &Host, subject: &Subject, _: &mut Value) -> Result<Vec<Candidate>> {
        let Subject { spec, evidence, catalog } = subject;
        let overridable = |node: &&SpecNode| subject.entry(node).is_some_and(|entry| entry.accepts_overrides);
        let workers: Vec<&SpecNode> =
            spec.nodes.iter().filter(overridable).filter(|node| !subject.observed(node).gives_verdict).collect();
        let own = workers.iter().find_map(|node| subject.setting(node, "model")?.as_str());
        let Some((own, own_price)) = own.and_then(|own| Some((own, evidence.prices.get(own)?))) else {
            return Ok(Vec::new());
        };
        let check = crate::checker(subject).filter(|_| !crate::has_verdict(subject));
        let is_open =
            spec.retry.as_ref().is_none_or(|retry| retry.policy == POLICY && !retry.with.contains_key("model"));
        if !is_open || catalog.get(Kind::Policy, POLICY).is_none() || !(check.is_some() || crate::has_verdict(subject))
        {
            return Ok(Vec::new());
        }
        let cascade = |(other, price): (&String, &f64)| {
            let (first, then) = if price < own_price { (other.as_str(), own) } else { (own, other.as_str()) };
            let candidate = subject.edit(format!("Try `{first}` first, and `{then}` after a failed check."), |spec| {
                let with_model = workers.iter().filter(|node| subject.setting(node, "model").is_some());
                with_model.for_each(|node| spec.set(&node.id, "model", first));
                if let Some(check) = check {
                    spec.append(SpecNode::new(&spec.fresh_id(check), check));
                }
                let retry = spec.retry.get_or_insert_with(|| Retry::new(2, POLICY, Workspace::Reset));
                retry.with.insert("model".into(), json!(then));
            });
            (-price, candidate)
        };
        Ok(crate::ranked(evidence.prices.iter().filter(|(_, price)| *price != own_price).map(cascade)))
    }
}
