//! Guesses what a command does from its words.

const READERS: &str =
    "awk cat cd cut diff du echo file find grep head jq less ls nl pwd rg sed sort stat tail tree wc which";
const GIT_READERS: &str = "blame diff grep log show status";

/// Whatever is in doubt counts as a change, so that no working agent is stopped.
pub fn only_reads(command: &str) -> bool {
    let command = command.replace("2>&1", "").replace("2>/dev/null", "");
    let among = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let reads = |part: &str| match part.split_whitespace().collect::<Vec<_>>()[..] {
        [] => true,
        ["git", action, ..] => among(GIT_READERS, action),
        ["sed" | "awk", ref flags @ ..]
            if flags.iter().any(|flag| flag.starts_with("-i") || flag.starts_with("--in")) =>
        {
            false
        }
        ["find" | "sort", ref flags @ ..] if flags.iter().any(|flag| among("-delete -exec -o", flag)) => false,
        [program, ..] => among(READERS, program),
    };
    !command.contains(['>', '`']) && !command.contains("$(") && command.split(['|', ';', '&', '\n']).all(reads)
}

/// Whether one of `programs` stands where a command starts.
pub fn runs_any(command: &str, programs: &[&str]) -> bool {
    command.split(['|', ';', '&', '(', '\n']).any(|part| {
        let program = part.split_whitespace().find(|word| !["{", "do", "then", "else"].contains(word));
        program.is_some_and(|program| programs.contains(&program))
    })
}

/// Whether it sets something that a model may expect the next command to find.
pub fn sets_shell_state(command: &str) -> bool {
    runs_any(command, &["cd", "pushd", "export", "source", ".", "alias"])
}
