"""Chapter 6: a crawler. The sites in these checks are dicts, so nothing is fetched."""

import itertools
import time
from collections import Counter
from queue import Queue
from typing import Any

from mqlearn.exercises._chapters.ch05_routes import run_routes
from mqlearn.exercises._exercise import Exercise, Run, listed
from mqlearn.exercises._solutions import ch06_crawler as solutions
from mqlearn.routing import Router


def judge_links(answer: Any, run: Run) -> str:
    for home in ("http://shop.test", "https://outlet.test:8443"):
        page = f"{home}/tea/green"
        cases = [
            (["white", "../help", "/"], ["/tea/white", "/help", "/"]),
            (["white#reviews", f"{home}/help", "white"], ["/tea/white", "/help"]),
            (["list?page=1", "list?page=2#top"], ["/tea/list?page=1", "/tea/list?page=2"]),
            ([" /help \n"], ["/help"]),
            (["http://other.test/", "//other.test/", "mailto:shop@shop.test"], []),
            (["http://shop.test.other.test/", f"http://other.test/?from={home}"], []),
        ]
        for hrefs, paths in cases:
            got, wanted = answer(page, list(hrefs)), [home + path for path in paths]
            run.expect(got == wanted, f"On {page}, {hrefs} gave {got!r}, not {wanted}.")
    return "Each page of the site came out once, as a full URL, and no other host got through."


def judge_crawl(answer: Any, run: Run) -> str:
    site = {
        "/": ["/tea", "/pots", "/help"],
        "/tea": ["/", "/chai", "/gifts"],
        "/pots": ["/gifts", "/tea"],
        "/help": ["/returns"],
        "/returns": ["/chai", "/form"],
        "/gifts": ["/cards"],
        "/cards": ["/stamps"],
    }
    levels = [
        ["/"],
        ["/tea", "/pots", "/help"],
        ["/chai", "/gifts", "/returns"],
        ["/cards", "/form"],
    ]
    fetched: Counter[str] = Counter()

    def links_of(path: str) -> list[str]:
        fetched[path] += 1
        run.expect(fetched[path] == 1, f"It fetched {path} twice.")
        return list(site.get(path, []))

    for max_depth in (3, 1, 0):
        fetched.clear()
        got = answer(links_of, max_depth)
        run.expect(isinstance(got, dict), f"It returned {got!r}, not a dict of depths.")
        wanted = {path: depth for depth in range(max_depth + 1) for path in levels[depth]}
        for path in [*wanted, *got]:
            run.expect(
                got.get(path) == wanted.get(path),
                f"With max_depth={max_depth}, {path} should be {_placed(wanted, path)}, "
                f"but your answer has it {_placed(got, path)}.",
            )
        run.expect(
            fetched.keys() == wanted.keys(),
            f"With max_depth={max_depth} it fetched {listed(fetched, 12)}, "
            f"not {listed(wanted, 12)}.",
        )
    return "Each page was fetched once, at its shortest distance from the home page."


def _placed(depths: dict[str, int], path: str) -> str:
    return f"at depth {depths[path]}" if path in depths else "left out"


def judge_fetcher(answer: Any, run: Run) -> str:
    site: dict[str, Any] = {
        "/": (200, ["/tea", "/jobs"]),
        "/tea": (200, []),
        "/jobs": (404, ["/search"]),
        "/history": TimeoutError("no reply"),
        "/offers": ValueError("not HTML"),
        "/sale": (301, ["/offers"]),
    }

    def get(path: str) -> Any:
        if isinstance(site[path], Exception):
            raise site[path]
        return site[path]

    router, answers = Router(), Queue[Any]()
    answer(router, list(site), get, answers)
    run.expect(answers.empty(), "Only add the route. The check runs the router.")
    run_routes(router, run)
    for path, reply in site.items():
        raised = isinstance(reply, Exception)
        fate = f"raised {type(reply).__name__}" if raised else f"gave status {reply[0]}"
        got = [links for answered, links in answers.queue if answered == path]
        run.expect(got, f"`get({path!r})` {fate}, and no answer came. The crawl would hang.")
        wanted = [] if raised or reply[0] != 200 else reply[1]
        run.expect(
            got == [wanted], f"`get({path!r})` {fate}; its answers were {got}, not {[wanted]}."
        )
    return "Six paths went in and six answers came out, whatever happened to each."


class _SlowPath(str):
    """Holds open the gap between looking for a path in a set and putting it there."""

    def __hash__(self) -> int:
        time.sleep(0.03)
        return super().__hash__()


def judge_frontier(answer: Any, run: Run) -> str:
    # This crawl starts first and its page stays in flight, so a timeout that ends the other
    # crawls ends this one too.
    slow = answer()
    slow.add("/")
    waiting = run.thread(list, slow)
    try:
        _follow_a_crawl(answer, run)
        _add_from_two_threads(answer, run)
        run.expect(
            not waiting.done(),
            "One page was very slow, and the loop ended without it. No timeout is long enough.",
        )
    finally:
        slow.done()

    crowded = answer()
    adding = run.thread(lambda: [crowded.add(f"/{number}") for number in range(2000)])
    run.wait_until(adding.done, "With nobody reading, add() waited. In a crawl that is a deadlock.")
    return "It kept going past a slow page, and ended just when the last one was done."


def _add_from_two_threads(answer: Any, run: Run) -> None:
    frontier, given = answer(), list[str]()
    frontier.add("/")
    adders = [run.thread(frontier.add, _SlowPath("/tea")) for _ in range(2)]
    run.wait_until(lambda: all(a.done() for a in adders), "With nobody reading, add() waited.")
    frontier.add("/last")
    reading = run.thread(given.extend, itertools.islice(frontier, 3))
    run.wait_until(reading.done, lambda: f"Of /, /tea and /last, it gave only {listed(given)}.")
    run.expect(
        given == ["/", "/tea", "/last"],
        f"Two threads added /tea at the same moment, and it gave {listed(given)}. "
        "What can happen between looking for a path and adding it?",
    )
    for _ in given:
        frontier.done()


def _follow_a_crawl(answer: Any, run: Run) -> None:
    frontier, given = answer(), list[str]()
    frontier.add("/")
    reading = run.thread(given.extend, frontier)

    def expect_given(paths: list[str], when: str) -> None:
        def story() -> str:
            return f"{when}, it should have given {listed(paths)}, but gave {listed(given)}."

        run.wait_until(lambda: len(given) >= len(paths) or reading.done(), story)
        time.sleep(0.05)  # time for a frontier that would end too soon to do so
        run.expect(given == paths, story())
        run.expect(not reading.done(), f"{when}, the loop ended with {paths[-1]} still in flight.")

    expect_given(["/"], "After add('/')")
    for path in ("/slow", "/tea", "/", "/tea"):
        frontier.add(path)
    frontier.done()
    expect_given(["/", "/slow", "/tea"], "When / had linked to /slow, /tea, / and /tea")
    frontier.add("/chai")
    frontier.done()
    expect_given(["/", "/slow", "/tea", "/chai"], "When /tea had linked to /chai, with /slow busy")
    frontier.done()
    expect_given(["/", "/slow", "/tea", "/chai"], "When three of four pages were done")
    frontier.done()
    run.wait_until(reading.done, "All four pages were done, but the loop never ended.")
    run.expect(len(given) == 4, f"Four pages were added, but it gave {listed(given)}.")


EXERCISES = [
    Exercise(
        "links-to-follow",
        judge_links,
        hint="Strip, join, cut the fragment, and only then compare: hosts by `netloc`, and the "
        "URL with those that you already have.",
        solution=solutions.links_to_follow,
    ),
    Exercise(
        "seen-too-late",
        judge_crawl,
        hint="Two pages link to /gifts, and both are fetched before it is. When does /gifts "
        "count as seen?",
        solution=solutions.my_crawl,
    ),
    Exercise(
        "one-answer-each",
        judge_fetcher,
        hint="Check the route as it is, and find the two nodes in the diagram where fewer "
        "messages come out than go in. Turn each kind of bad news into an ordinary message.",
        solution=solutions.wire_fetcher,
    ),
    Exercise(
        "frontier-that-ends",
        judge_frontier,
        hint="Count the paths that were added and are not yet done. When that reaches zero, wake "
        "the loop with a Stop message of your own.",
        solution=solutions.Frontier,
    ),
]
