"""Runs the tests against each mutant that cargo-mutants lists.

Building each apart takes hours on two cores. So all go into one copy of the crate, each behind a
switch, and those that do not compile there are left out.
"""
import collections, concurrent.futures, json, os, pathlib, re, shutil, subprocess, sys, threading

import tree_sitter, tree_sitter_rust

ROOT = pathlib.Path(__file__).resolve().parent.parent
COPY = ROOT / "target/mutated"
# Quickest first. The first failure ends a mutant's run.
SUITES = ["shiftwork", "guarantees", "faults", "adapters", "jdk", "footprint"]
# These only repeat, many times over, what other tests do once.
SKIPPED = ["million", "block_bounds", "never_rejects", "racing_shutdown"]
PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_rust.language()))
ENVIRONMENT = dict(os.environ, RUSTFLAGS="--cap-lints allow", RUST_BACKTRACE="0", CARGO_TARGET_DIR=str(ROOT / "target/mutated-build"))


def edit_for(mutant, source, tree):
    """The byte range that a mutant switches, and what stands there when it is on."""
    lines = source.decode().splitlines(keepends=True)
    offset = lambda at: len(("".join(lines[: at["line"] - 1]) + lines[at["line"] - 1][: at["column"] - 1]).encode())
    start, end = offset(mutant["span"]["start"]), offset(mutant["span"]["end"])
    new, node = mutant["replacement"].encode(), tree.root_node.descendant_for_byte_range(start, end)
    match mutant["genre"]:
        # An opaque return type can have only one concrete type.
        case "FnValue" if "impl " not in mutant["function"]["return_type"]:
            return start, start, b"return " + new
        case "BinaryOperator" | "UnaryOperator":
            whole = node.parent
            return whole.start_byte, whole.end_byte, source[whole.start_byte : start] + new + source[end : whole.end_byte]
        case "MatchArmGuard":
            return start, end, new


def weave(source, edits):
    """Replaces each range with a switch. Markers tell which mutant a compiler error belongs to."""
    groups = collections.defaultdict(list)
    for number, (start, end, text) in edits.items():
        groups[start, end].append((number, text))
    # Outer ranges first, but an early return before whatever starts with it.
    ranges = collections.deque(sorted(groups, key=lambda span: (span[0], span[0] != span[1], -span[1])))

    def render(start, end):
        out = b""
        while ranges and ranges[0][0] < end:
            low, high = span = ranges.popleft()
            others = b" && ".join(b"m != %d" % number for number, _ in groups[span])
            arms = b"".join(b"/*<%d*/ %d => {%s}, /*%d>*/" % (number, number, text, number) for number, text in groups[span])
            switch = b"(match crate::mutant() { m if %s => {%s}, %s _ => unreachable!() })" % (others, render(low, high), arms)
            marks = b",".join(b"%d" % number for number, _ in groups[span])
            out += source[start:low] + b"/*<%s*/%s/*%s>*/" % (marks, switch, marks) + (b";" if low == high else b"")
            start = high
        return out + source[start:end]

    return render(0, len(source))


def blamed(span):
    """The mutants between the innermost pair of markers around a compiler's span."""
    while span.get("expansion"):
        span = span["expansion"]["span"]
    text, open_marks = (COPY / span["file_name"]).read_bytes(), []
    for mark in re.finditer(rb"/\*<([\d,]+)\*/|>\*/", text[: span["byte_start"]]):
        open_marks.append(mark[1]) if mark[1] else open_marks.pop()
    return {int(number) for number in open_marks[-1].split(b",")} if open_marks else set()


def cargo(*arguments):
    command = ["cargo", *arguments, "--package", "shiftwork", "--all-features", "--profile", "mutants", "--message-format", "json"]
    run = subprocess.run(command, cwd=COPY, env=ENVIRONMENT, capture_output=True, text=True)
    return run, [json.loads(line) for line in run.stdout.splitlines()]


def build(mutants):
    """Returns the numbers of the mutants that compile, and the test programs."""
    edits, sources = collections.defaultdict(dict), {}
    for number, mutant in mutants.items():
        source = sources.setdefault(mutant["file"], (COPY / mutant["file"]).read_bytes())
        if edit := edit_for(mutant, source, PARSER.parse(source)):
            edits[mutant["file"]][number] = edit
    while True:
        for file, its_edits in edits.items():
            (COPY / file).write_bytes(weave(sources[file], its_edits))
        run, messages = cargo("check")
        if run.returncode == 0:
            break
        errors = [line["message"] for line in messages if line.get("message", {}).get("level") == "error"]
        unviable = set().union(*(blamed(span) for error in errors for span in error["spans"] if span["is_primary"]))
        if not unviable:
            sys.exit("".join(error["rendered"] for error in errors) + run.stderr)
        edits = {file: {number: edit for number, edit in its.items() if number not in unviable} for file, its in edits.items()}
    run, messages = cargo("test", "--no-run", "--lib", "--tests")
    if run.returncode:
        sys.exit("".join(line["message"]["rendered"] for line in messages if "message" in line))
    programs = {line["target"]["name"]: line["executable"] for line in messages if line.get("executable")}
    return sorted(number for its in edits.values() for number in its), programs


def is_caught(number, programs):
    for suite in SUITES:
        command = [programs[suite], "--test-threads", "6", *(f"--skip={name}" for name in SKIPPED)]
        options = dict(cwd=COPY, env=dict(ENVIRONMENT, MUTANT=str(number)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        with subprocess.Popen(["prlimit", "--data=6000000000", "--cpu=8", *command], **options) as run:
            watchdog = threading.Timer(60, run.kill)
            watchdog.start()
            if failure := next((line for line in run.stdout if b"FAILED" in line), b""):
                run.kill()
            run.wait()
            watchdog.cancel()
        if run.returncode:
            return f"{suite}: {failure.decode().strip()}"


def is_in_tests(mutant):
    """cargo-mutants skips a test module only if its condition is plain `cfg(test)`."""
    return "mod tests {" in (COPY / mutant["file"]).read_text().splitlines()[: mutant["span"]["start"]["line"]]


def main():
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns("target", ".git"), copy_function=shutil.copy)
    listing = ["cargo", "mutants", "--list", "--json", "--package", "shiftwork", "--exclude=simulation.rs", "--exclude=staged.rs"]
    listing += [f"--file=src/{layer}/**" for layer in ("engine", "state", "queue", "policy")]
    listed = [mutant for mutant in json.loads(subprocess.check_output(listing, cwd=COPY)) if not is_in_tests(mutant)]
    mutants = {number: mutant for number, mutant in enumerate(listed, 1) if any(word in mutant["name"] for word in sys.argv[1:] or [""])}
    with open(COPY / "src/lib.rs", "a") as root:
        root.write('fn mutant() -> u32 { static ON: std::sync::OnceLock<u32> = std::sync::OnceLock::new(); *ON.get_or_init(|| std::env::var("MUTANT").unwrap().parse().unwrap()) }')
    support = COPY / "tests/support/mod.rs"
    support.write_text(support.read_text().replace("Duration::from_secs(40)", "Duration::from_secs(12)"))
    viable, programs = build(mutants)
    print(f"{len(mutants)} mutants listed, {len(viable)} compiled", flush=True)

    # Unmutated runs among the rest show whether a busy machine is failing tests by itself.
    numbers = [0, *(number for index, mutant in enumerate(viable) for number in ([mutant, 0] if index % 100 == 99 else [mutant]))]
    caught = 0
    with concurrent.futures.ThreadPoolExecutor(3 * os.cpu_count()) as pool:
        for done, (number, suite) in enumerate(zip(numbers, pool.map(lambda number: is_caught(number, programs), numbers))):
            if number == 0:
                print(f"at {done}, unmutated:", f"FAILED in {suite}" if suite else "passes", flush=True)
            elif suite:
                caught += 1
            else:
                print("survived", mutants[number]["name"], flush=True)
    print(f"{caught} of {len(viable)} caught")
    sys.exit(caught < 0.9 * len(viable))


main()
