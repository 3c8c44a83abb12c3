//! `plugin new` writes whole projects. scripts/check-plugins.sh builds and runs them.

use crate::common::Project;

#[test]
fn each_language_and_kind_gets_its_source_its_wit_and_its_name() {
    let project = Project::new();
    let languages = [
        ("rust", "src/lib.rs", "sdk/wit", "sdk/Cargo.toml"),
        ("python", "plugin.py", "wit", "harnest_plugin/__init__.py"),
        ("js", "plugin.js", "wit", "harnest.js"),
        ("c", "plugin.c", "wit", "harnest.h"),
    ];
    for (lang, source, wit, library) in languages {
        for kind in ["node", "extractor", "move", "policy", "middleware"] {
            let name = format!("{lang}_{kind}-1");
            let made = project.json(&format!("plugin new {name} --lang {lang} --kind {kind}"));
            assert_eq!(made["build"], format!("sh {name}/build.sh"));
            assert_eq!(made["component"], format!("{name}/{name}.wasm"));

            let read = |file: &str| project.read(&format!("{name}/{file}"));
            assert!(read(source).contains(&name) && read(source).to_lowercase().contains(kind), "{name}");
            assert!(read("build.sh").contains(&format!("{name}.wasm")), "{name}");
            assert_eq!(read(&format!("{wit}/plugin.wit")), include_str!("../../wit/plugin.wit"));
            let files = made["files"].as_array().unwrap();
            assert!(files.contains(&library.into()), "{name}");
            for file in files.iter().map(|file| file.as_str().unwrap()) {
                assert!(!read(file).contains("my-plugin") && !read(file).contains("my-kind"), "{name}/{file}");
            }
        }
    }
}

#[test]
fn the_copy_of_the_sdk_has_the_dependencies_of_the_original() {
    let project = Project::new();
    let printed = project.text("plugin new mine --lang Rust --kind NODE");
    assert!(printed.contains("Build: sh mine/build.sh"), "{printed}");
    let original = |file: &str| -> toml::Table {
        std::fs::read_to_string(format!("{}/../plugins/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap().parse().unwrap()
    };
    let (workspace, sdk) = (original("Cargo.toml"), original("sdk/Cargo.toml"));
    let copy: toml::Table = project.read("mine/sdk/Cargo.toml").parse().unwrap();
    assert_eq!(copy["target"], sdk["target"]);
    for name in sdk["dependencies"].as_table().unwrap().keys() {
        assert_eq!(copy["dependencies"][name], workspace["workspace"]["dependencies"][name]);
    }
}

#[test]
fn nothing_is_overwritten() {
    let project = Project::new();
    project.write("mine/plugin.py", "precious").write("file", "precious");
    project.fails("plugin new mine --lang python --kind node", 2, &["mine", "overwrites nothing"]);
    project.fails("plugin new file --lang c --kind move", 2, &["file", "overwrites nothing"]);
    assert_eq!([project.read("mine/plugin.py"), project.read("file")], ["precious"; 2]);
    assert!(!project.path("mine/build.sh").exists());
}

#[test]
fn a_name_that_no_plugin_can_have_is_refused() {
    let project = Project::new();
    for name in ["a/b", "..", "a\"b", "é", "_a", &"a".repeat(65)] {
        project.fails(&format!("plugin new {name} --lang rust --kind node"), 2, &["1 to 64 ASCII letters"]);
    }
    project.fails("plugin new mine --lang go --kind node", 2, &["rust, python"]);
    assert_eq!(project.path("").read_dir().unwrap().count(), 0);
    project.text(&format!("plugin new {} --lang c --kind node", "a".repeat(64)));
}

#[test]
fn the_list_says_when_the_search_tries_middleware() {
    let listed = Project::new().text("plugin list");
    let entry =
        |name: &str| listed.split("\n\n").find(|entry| entry.starts_with(&format!("{name} (middleware "))).unwrap();
    assert!(entry("mask").contains("\n  aims at: cost"), "{listed}");
    assert!(entry("unloop").contains("\n  cures: ") && !entry("unloop").contains("aims at"), "{listed}");
}
