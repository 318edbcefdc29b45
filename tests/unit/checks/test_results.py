"""Results by test, against a baseline."""

from signoff.checks.results import load_failure, missing, shortfalls
from signoff.checks.runners.console import unnamed
from signoff.core.findings import Case, CommandResult


def passing(file, name):
    return Case(id=f"{file}::{name}", name=name, file=file, outcome="passed")


def unloaded(file):
    return Case(id=file, name="", file=file, outcome="unloaded")


def result(*cases, output="", exit_code=1):
    return CommandResult(command="pytest", exit_code=exit_code, output=output, seconds=0).with_cases(cases)


def collection_error(file, error):
    return f"___ ERROR collecting {file} ___\n{file}:1: in <module>\n    import x\nE   {error}\n"


def problems(after, before):
    return list(shortfalls(after, before, lambda case: False, whole=True))


BASELINE = result(passing("a.py", "test_a"), passing("a.py", "test_b"), passing("b.py", "test_c"), exit_code=0)


def test_an_error_before_the_first_test_is_reported_in_place_of_missing_tests():
    after = result(output="error[E0425]: cannot find value `x`\n --> src/lib.rs:3:5\n")
    assert problems(after, BASELINE) == [
        "no test ran, because of a compile or import error: error[E0425]: cannot find value `x` (src/lib.rs:3:5)"
    ]


def test_a_file_that_does_not_load_explains_only_its_own_missing_tests():
    after = result(unloaded("a.py"), output=collection_error("a.py", "ImportError: no x"))
    assert problems(after, BASELINE) == [
        "a.py did not load, because of a compile or import error: ImportError: no x",
        "1 test missing: b.py::test_c",
    ]


def test_tests_are_missing_when_no_error_explains_it():
    assert problems(result(output="Killed"), BASELINE)[0].startswith("3 tests missing")


def test_an_import_error_inside_a_test_is_no_load_failure():
    failed = Case(id="a.py::test_a", name="test_a", outcome="failed")
    assert load_failure(result(failed, output="ImportError: no x"), BASELINE) is None


def test_an_error_from_before_the_work_is_not_the_one_reported():
    old = collection_error("old.py", "ImportError: old")
    after = result(unloaded("old.py"), unloaded("a.py"), output=old + collection_error("a.py", "ImportError: new"))
    assert load_failure(after, result(unloaded("old.py"), output=old)) == (
        "a.py did not load, because of a compile or import error: ImportError: new"
    )


def test_a_stored_baseline_of_totals_is_compared_by_number():
    before = [case.model_copy(update={"id": f"{case.id} [{n}]"}) for n, case in enumerate(unnamed(3, 0, 0))]
    assert missing(before, BASELINE.cases) == []
    assert len(missing(before, BASELINE.cases[1:])) == 1
