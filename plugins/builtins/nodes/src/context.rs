//! `context`: looks around the workspace, so that the model need not spend a step on it.

use harnest_plugin::{About, Host, Input, Need, Node, Output, Place, Result, Traits, settings, text};

use crate::{command, reply};

// Neither listing holds a date, an owner or a locale's order: a prompt that varied could not be replayed.
const FIRST_LINES: &str = r#"export LC_ALL=C
find . -name .git -prune -o -type f -print | sort | sed -n 1,41p | while IFS= read -r file; do
  if [ $((++count)) -gt 40 ]; then echo "(more files not shown)"
  elif [ "$(head -c 4096 "$file" | tr -dc '\000' | wc -c)" -gt 0 ]; then printf '== %s (binary)\n' "${file#./}"
  else printf '== %s\n' "${file#./}"; head -n 3 "$file" | cut -c 1-100
  fi
done"#;

const NAMES: &str = r"find . -name .git -prune -o -type f -print | LC_ALL=C sort | cut -c 3- |
sed -n '1,40p;41s/.*/(more files not shown)/p'";

settings! {
    pub struct Context {
        /// The command that describes the workspace. The default shows the first lines of up to 40 files.
        command: String = FIRST_LINES.into(), tune [NAMES.into()];
    }
}

impl Node for Context {
    const ABOUT: About = About::new("context", "Describes the workspace")
        .needs(&[Need::Shell])
        .place(&[Place::Start])
        .cures(&["missing-context"]);

    fn configure(&self) -> Result<Traits> {
        command::validate(Some(&self.command), None).map(|()| Traits::default())
    }

    fn run(&self, host: &Host, input: &Input) -> Result<Output> {
        let description = command::report(&host.exec(&self.command, None));
        Ok(Output { data: reply::passed_on(&input.feeders), ..Output::new(text::join([&*input.text(), &description])) })
    }
}
