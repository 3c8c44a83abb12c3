# Reads what a test runner printed, and writes a line for each test: PASS or FAIL, a tab, and its name.
# A third column has a shorter name, where SWE-bench knows the test by one. A skipped test gets no line.

function note(status, name, short) {
    gsub(/\t/, " ", name)
    sub(/ +$/, "", name)
    if (name == "") return
    if (!(name in result)) order[++count] = name
    if (result[name] != "FAIL") result[name] = status
    if (short != "") shorter[name] = short
}

# For runners that print each test once, under a name that another test may have too.
function note_nth(status, name) {
    sub(/ (\([0-9.]+ ?m?s\)|(in )?[0-9.]+m?s)$/, "", name)
    note(status, (++seen[name] > 1) ? name " #" seen[name] : name)
}

function before(text, mark) {
    return index(text, mark) ? substr(text, 1, index(text, mark) - 1) : text
}

# Go names a package after its tests.
function end_package(package,    i) {
    for (i = 1; i <= waiting; i++) note(go_status[i], package go_name[i], go_name[i])
    waiting = 0
}

{
    gsub(/\033\[[0-9;]*[A-Za-z]/, "")
    sub(/\r$/, "")
}

# pytest, in its summary and under -v
/^(PASSED|FAILED|ERROR|XFAIL|XPASS) [^ ]+(::|\.py( |$))/ {
    name = substr($0, length($1) + 2)
    if ($1 != "PASSED") name = before(name, " - ")
    note($1 ~ /FAILED|ERROR/ ? "FAIL" : "PASS", name, $2)
    next
}
/^[^ ]+::[^ ]+ (PASSED|FAILED|ERROR)( |$)/ {
    note($2 == "PASSED" ? "PASS" : "FAIL", $1)
    next
}

# cargo test. A doctest's line changes with any edit above it.
/^test .* \.\.\. (ok|FAILED)$/ {
    name = before(substr($0, 6), " ... ")
    sub(/ \(line [0-9]+\)/, "", name)
    sub(/ - should panic$/, "", name)
    note_nth($NF == "ok" ? "PASS" : "FAIL", name)
    next
}

# unittest -v, and Django. The first line of a docstring, and whatever the test prints, come before its result.
/^(FAIL|ERROR): [^ ]+ \([^ ]+\)/ {
    note("FAIL", $2 " " $3)
    running = ""
    next
}
/^[A-Za-z_][A-Za-z0-9_]* \([A-Za-z_][A-Za-z0-9_.]*\)( \.\.\. |$)/ {
    running = $1 " " $2
    described = ""
}
running != "" {
    if (described == "" && / \.\.\. /) described = before($0, " ... ")
    if (/(^|\.\.\. )(ok|expected failure)$/) note("PASS", running, described)
    else if (/(^|\.\.\. )(FAIL|ERROR|unexpected success)$/) note("FAIL", running)
    else if ($0 !~ /\.\.\. skipped/) next
    running = ""
    next
}

# go test -v
match($0, /--- (PASS|FAIL): [^ ]+ \([0-9.]+s\)$/) {
    split(substr($0, RSTART), words, " ")
    go_status[++waiting] = substr(words[2], 1, 4)
    go_name[waiting] = words[3]
    next
}
/^(ok  |FAIL)\t/ {
    end_package($2 " ")
    if (/ failed\]$/) note("FAIL", $2)
    next
}

# TAP, as from node --test, bats and prove -v
/^ *(not )?ok [0-9]+ / {
    name = $0
    sub(/^ *(not )?ok [0-9]+ (- )?/, "", name)
    if (toupper(name) !~ /# (SKIP|TODO)/) note_nth($1 == "ok" ? "PASS" : "FAIL", name)
    next
}

# Ticks and crosses, as from node --test and Mocha. Node names its failures again at the end.
/^✖ failing tests:/ { repeating = 1 }
!repeating && ($1 == "✓" || $1 == "✔" || $1 == "✕" || $1 == "✖" || $1 == "✗" || $1 == "×") {
    if ($0 !~ /# (SKIP|TODO)/) {
        note_nth($1 == "✓" || $1 == "✔" ? "PASS" : "FAIL", substr($0, index($0, $1) + length($1) + 1))
    }
    next
}

# CTest
/^ *[0-9]+\/[0-9]+ Test +#[0-9]+: / {
    if ($0 !~ /Skipped|Disabled/) note(/ Passed +[0-9.]+ sec$/ ? "PASS" : "FAIL", $4)
    next
}

# SymPy's own runner
/^test_[A-Za-z0-9_]+ (ok|F|E)( +\[(OK|FAIL)\])?$/ {
    note($2 == "ok" ? "PASS" : "FAIL", $1)
    next
}

# Any other runner, or a script of your own: "PASS: name" or "FAIL name"
/^ *(PASS|FAIL)(ED)?:? +[^ (]/ {
    name = $0
    sub(/^ *[A-Z]+:? +/, "", name)
    note_nth(substr($1, 1, 4), name)
}

END {
    end_package("")
    for (i = 1; i <= count; i++) print result[order[i]] "\t" order[i] "\t" shorter[order[i]]
}
