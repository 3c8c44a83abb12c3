//! What to tell a user on whose machine the sandbox does not start.

use super::wire::Obstacle;
use std::path::Path;

/// `cause`, followed by the fix that this machine's settings call for.
pub fn explain(obstacle: Obstacle, cause: &str) -> String {
    let setting = |name: &str| {
        let value = std::fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/")));
        value.ok().map(|value| value.trim().to_owned())
    };
    let in_container = ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists());
    let program = std::env::current_exe().unwrap_or_else(|_| "/path/to/harnest".into());
    format!("{cause}\n{}", fix(obstacle, setting, in_container, &program))
}

fn fix(obstacle: Obstacle, setting: impl Fn(&str) -> Option<String>, in_container: bool, program: &Path) -> String {
    let is = |name, value| setting(name).as_deref() == Some(value);
    let refused = obstacle == Obstacle::Permission;
    if is("user.max_user_namespaces", "0") {
        "User namespaces are turned off. Turn them on:\n  sudo sysctl -w user.max_user_namespaces=15000".into()
    } else if refused && is("kernel.unprivileged_userns_clone", "0") {
        "User namespaces are for root only. Allow them:\n  sudo sysctl -w kernel.unprivileged_userns_clone=1".into()
    } else if refused && in_container {
        "This container forbids nested namespaces. Run harnest outside it, or start it with:\n  \
         --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
            .into()
    } else if refused && is("kernel.apparmor_restrict_unprivileged_userns", "1") {
        format!(
            "AppArmor restricts user namespaces, as on Ubuntu 24.04. Allow them for this program alone:\n\n\
             sudo tee /etc/apparmor.d/harnest <<'EOF'\n\
             abi <abi/4.0>,\n\
             profile harnest \"{}\" flags=(unconfined) {{\n  userns,\n}}\n\
             EOF\n\
             sudo apparmor_parser -r /etc/apparmor.d/harnest\n\n\
             Or for every program, until the next boot:\n  \
             sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0",
            program.display()
        )
    } else if obstacle == Obstacle::Shortage {
        "The machine has run out of memory, processes or namespaces. \
         Lower --jobs, or raise the limits that `sysctl user` lists."
            .into()
    } else {
        "The sandbox needs Linux 5.14 or later, bash, and user namespaces that an ordinary user may create.".into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reason_for_a_refusal_gets_its_own_fix() {
        let advice = |name: &str, value: &str, in_container| {
            let setting = |asked: &str| (asked == name).then(|| value.to_owned());
            fix(Obstacle::Permission, setting, in_container, Path::new("/opt/my tools/harnest"))
        };
        let apparmor = advice("kernel.apparmor_restrict_unprivileged_userns", "1", false);
        assert!(apparmor.contains("profile harnest \"/opt/my tools/harnest\" flags=(unconfined) {\n  userns,\n}"));
        assert!(advice("user.max_user_namespaces", "0", false).contains("user.max_user_namespaces=15000"));
        assert!(advice("kernel.unprivileged_userns_clone", "0", false).contains("unprivileged_userns_clone=1"));
        assert!(advice("", "", true).contains("seccomp=unconfined"));
        assert!(advice("", "", false).contains("Linux 5.14"));
    }
}
