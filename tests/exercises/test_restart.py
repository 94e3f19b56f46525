"""A key must be the same in a new Python, wherever its parts were defined."""

import pytest

from mqlearn.exercises import check
from tests.exercises.cells import run_cell

IMPORTS = "import datetime, functools, os, random, time, uuid\n"
PAY = "def pay(bank, job):\n    bank(key=f'{SALT}:{job}', order=job)\n"


def verdict_on(source):
    return check("stable-key", run_cell(IMPORTS + source, {})["pay"])


@pytest.mark.parametrize(
    "source",
    [
        f"SALT = uuid.uuid4().hex\n{PAY}",
        f"{PAY}SEED = random.randint(1, 9)\nSALT = SEED + 1",
        "def pay(bank, job, started=int(time.time())): bank(f'{started}{job}', job)",
        f"SALT = os.getpid()\n{PAY}",
        "def pay(bank, job): bank(f'{datetime.datetime.now():%Y}{job}', job)",
        f"SALT = time.gmtime().tm_yday\n{PAY}",
        f"SALT = time.time_ns() // 10**15\n{PAY}",
        f"SALT = time.localtime().tm_hour\n{PAY}",
        f"SALT = int(time.monotonic() // 3600)\n{PAY}",
        "def pay(bank, job): bank(time.ctime()[-4:] + job, job)",
        f"SALT = 'charge'\nSALT += str(random.random())\n{PAY}",
        f"SALT = {{}}\nSALT['run'] = random.randint(1, 10**6)\n{PAY}",
        f"try:\n    SALT\nexcept NameError:\n    SALT = int(time.time())\n{PAY}",
        "def make():\n    salt = uuid.uuid4().hex\n"
        "    return lambda bank, job: bank(salt + job, job)\npay = make()",
    ],
)
def test_a_key_that_a_new_python_makes_afresh_fails(source):
    assert "A new worker made a different key" in verdict_on(source).message


def test_a_key_with_the_process_id_in_it_fails_in_the_crash_test():
    verdict = verdict_on("def pay(bank, job): bank(f'{os.getpid()}{job}', job)")
    assert verdict.message.startswith("The guarantee is `at-least-once`")


def test_only_the_last_definition_counts_and_nothing_else_is_run_again(tmp_path):
    folder = tmp_path / "made once"
    touch = f"job = os.mkdir({str(folder)!r})\n"  # a global with the name of a parameter
    source = f"{IMPORTS}SALT = uuid.uuid4()\n{touch}SALT = uuid.UUID(int=2**100)\n{PAY}"
    pay = run_cell(source, {})["pay"]
    folder.rmdir()
    check("stable-key", pay).require()
    assert not folder.exists()


def test_an_earlier_cell_of_a_kernel_is_run_again_too():
    cells = [IMPORTS, "not python at all", "SALT = uuid.uuid4().hex", PAY]
    names = {"_ih": cells}
    for cell in (cells[0], *cells[2:]):
        run_cell(cell, names)
    assert "A new worker made a different key" in check("stable-key", names["pay"]).message


@pytest.mark.parametrize(("salt", "passes"), [("uuid.uuid4()", False), ("'charge'", True)])
def test_with_no_source_a_value_that_looks_random_is_named(salt, passes):
    names = {}
    exec(f"{IMPORTS}SALT = {salt}\n{PAY}", names)
    verdict = check("stable-key", names["pay"])
    assert (verdict.passed, "`SALT` looks random" in verdict.message) == (passes, not passes)
