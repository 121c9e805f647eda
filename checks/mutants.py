"""Runs the tests against each mutant that cargo-mutants lists.

Building each apart takes hours on two cores. So all go into one copy of the crate, each behind a
switch, and those that do not compile there are left out. A mutant meets only the tests that reach
its switch, the quickest first.
"""
import array, collections, concurrent.futures, contextlib, itertools, json, math, os, pathlib, re, shutil, subprocess, sys, tempfile, threading, time

import tree_sitter, tree_sitter_rust

ROOT = pathlib.Path(__file__).resolve().parent.parent
COPY = ROOT / "target/mutated"
SUITES = ["shiftwork", "guarantees", "faults", "adapters", "jdk", "footprint"]
# It yields so often that a busy machine makes it time out.
SKIPPED = ["--skip=random_pipelines"]
# The processor time for one mutant's tests, as they ran unmutated. More can only lessen the survivors.
SECONDS = float(os.environ.get("MUTANT_SECONDS", 3))
JUDGES = 4 * os.cpu_count()
# Some mutants allocate without end. Together they may fill half of the machine, and no more.
PAGES_EACH = os.sysconf("SC_PHYS_PAGES") // 2 // JUDGES
# Says which mutant is on. With REACHED set, it notes in that file the mutants of each switch that it passes.
SWITCH = """
#[inline]
fn mutant(here: &[u32]) -> u32 {
    use std::sync::{OnceLock, atomic::{AtomicBool, Ordering::Relaxed}};
    static SETTING: OnceLock<(u32, Option<std::fs::File>)> = OnceLock::new();
    static SEEN: [AtomicBool; 1 << 16] = [const { AtomicBool::new(false) }; 1 << 16];
    #[cold]
    fn note(here: &[u32]) {
        let open = |path| std::fs::File::options().append(true).open(path).unwrap();
        let read = || (std::env::var("MUTANT").unwrap().parse().unwrap(), std::env::var_os("REACHED").map(open));
        let (on, log) = SETTING.get_or_init(read);
        if let Some(mut log) = log.as_ref() {
            here.iter().for_each(|number| std::io::Write::write_all(&mut log, &number.to_ne_bytes()).unwrap());
        }
        SEEN[here[0] as usize].store(!here.contains(on), Relaxed);
    }
    if SEEN[here[0] as usize].load(Relaxed) { 0 } else { note(here); SETTING.get().unwrap().0 }
}
"""
Test = collections.namedtuple("Test", "seconds program name reached")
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
            marks = b",".join(b"%d" % number for number, _ in groups[span])
            switch = b"(match crate::mutant(&[%s]) { m if %s => {%s}, %s _ => unreachable!() })" % (marks, others, render(low, high), arms)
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


def trace(program, name):
    """Runs one test unmutated, to learn what it costs and which mutants it reaches."""
    with tempfile.NamedTemporaryFile() as log:
        environment = dict(ENVIRONMENT, MUTANT="0", REACHED=log.name)
        run = subprocess.Popen([program, "--exact", name], cwd=COPY, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(run.pid, 0)
        if status:
            return print("left out, as it fails unmutated:", name, flush=True)
        return Test(usage.ru_utime + usage.ru_stime, program, name, set(array.array("I", log.read())))


def trace_all(programs):
    listing = lambda program: subprocess.check_output([program, "--list", *SKIPPED], text=True)
    names = [(programs[suite], name) for suite in SUITES for name in re.findall(r"(?m)^(.*): test$", listing(programs[suite]))]
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        return sorted(filter(None, pool.map(trace, *zip(*names))))


def tests_for(number, tests):
    reaching = [test for test in tests if number in test.reached]
    spent = itertools.accumulate((test.seconds for test in reaching), initial=0)
    return [test for test, before in zip(reaching, spent) if before + test.seconds < SECONDS or not before]


def watch(run, seconds):
    """Kills a run that takes too long or too much memory."""
    deadline, sizes = time.monotonic() + seconds, pathlib.Path(f"/proc/{run.pid}/statm")
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        while run.returncode is None and time.monotonic() < deadline and int(sizes.read_text().split()[1]) < PAGES_EACH:
            time.sleep(0.1)
    run.kill()


def first_failure(number, tests):
    """Tests of one program and of like cost share a process."""
    batch_of = lambda test: (math.floor(math.log10(max(test.seconds, 0.001))), test.program)
    for (_, program), batch in itertools.groupby(sorted(tests, key=batch_of), batch_of):
        batch = list(batch)
        limit = math.ceil(2 + 3 * sum(test.seconds for test in batch))
        command = [program, "--test-threads", "3", "--exact", *(test.name for test in batch)]
        options = dict(cwd=COPY, env=dict(ENVIRONMENT, MUTANT=str(number)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        with subprocess.Popen(["prlimit", "--data=6000000000", f"--cpu={limit}", *command], **options) as run:
            threading.Thread(target=watch, args=(run, 30 + 5 * limit)).start()
            if failure := next((line for line in run.stdout if b"FAILED" in line), b""):
                run.kill()
            run.wait()
        if run.returncode:
            return failure.decode().strip() or f"{pathlib.Path(program).name} ended with {run.returncode}"


def is_in_tests(mutant):
    """cargo-mutants skips a test module only if its condition is plain `cfg(test)`."""
    return "mod tests {" in (COPY / mutant["file"]).read_text().splitlines()[: mutant["span"]["start"]["line"]]


def main():
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns("target", ".git"), copy_function=shutil.copy)
    listing = ["cargo", "mutants", "--list", "--json", "--package", "shiftwork"]
    listing += [f"--exclude={test_code}.rs" for test_code in ("simulation", "staged", "tests")]
    listing += [f"--file=src/{layer}/**" for layer in ("engine", "state", "queue", "policy")]
    listed = [mutant for mutant in json.loads(subprocess.check_output(listing, cwd=COPY)) if not is_in_tests(mutant)]
    mutants = {number: mutant for number, mutant in enumerate(listed, 1) if any(word in mutant["name"] for word in sys.argv[1:] or [""])}
    with open(COPY / "src/lib.rs", "a") as root:
        root.write(SWITCH)
    support = COPY / "tests/support/mod.rs"
    support.write_text(support.read_text().replace("Duration::from_secs(40)", "Duration::from_secs(12)"))
    viable, programs = build(mutants)
    print(f"{len(mutants)} mutants listed, {len(viable)} compiled", flush=True)

    tests = trace_all(programs)
    print(f"{len(tests)} tests take {sum(test.seconds for test in tests):.0f} s", flush=True)

    def judge(number):
        chosen = tests_for(number, tests)
        # Unmutated runs among the rest show whether a busy machine is failing tests by itself.
        if number % 100 == 0:
            print(f"at {number}, unmutated:", first_failure(0, chosen) or "passes", flush=True)
        if not (failure := first_failure(number, chosen)):
            print("survived" if chosen else "not reached", mutants[number]["name"], flush=True)
        return bool(failure)

    with concurrent.futures.ThreadPoolExecutor(JUDGES) as pool:
        caught = sum(pool.map(judge, viable))
    print(f"{caught} of {len(viable)} caught")
    sys.exit(caught < 0.9 * len(viable))


main()
