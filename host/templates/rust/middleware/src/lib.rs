use harnest_plugin::{About, Edit, Host, ItemKind, Middleware, Result, Value, View};

harnest_plugin::settings! {
    pub struct Quiet {
        /// Lines that start with this are left out.
        prefix: String = "INFO".into(), tune ["DEBUG".into()];
    }
}

impl Middleware for Quiet {
    const ABOUT: About = About::new("my-plugin", "Leaves log lines out of results").aims_at_cost();

    fn before_call(&self, host: &Host, view: &View, _state: &mut Value) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        // Edits stick, and to edit an older result would break the provider's cache.
        for (item, _) in view.of_kind(ItemKind::Result).filter(|(_, result)| result.step == view.step) {
            let text = host.text(item);
            let (cut, mut kept): (Vec<_>, Vec<_>) = text.split('\n').partition(|line| line.starts_with(&self.prefix));
            if !cut.is_empty() {
                let note = format!("[{} lines left out]", cut.len());
                kept.push(&note);
                edits.push(Edit::Replace { item, text: kept.join("\n") });
            }
        }
        Ok(edits)
    }
}

harnest_plugin::export_middleware!(Quiet);

#[test]
fn only_the_latest_result_loses_its_log_lines() {
    let result = |step| harnest_plugin::Item { kind: ItemKind::Result, step, ..Default::default() };
    let view = View { step: 2, items: vec![result(1), result(2)], ..View::default() };
    let host = Host::default().with_texts(["INFO old", "INFO one\nINFO two\n1 failed"]);
    let edits = Quiet { prefix: "INFO".into() }.before_call(&host, &view, &mut Value::Null).unwrap();
    assert_eq!(edits, [Edit::Replace { item: 1, text: "1 failed\n[2 lines left out]".into() }]);
}
