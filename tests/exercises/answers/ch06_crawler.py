import threading
import time
from collections import deque
from urllib.parse import urljoin, urlparse

from tests.exercises.answers import right, wrong


def full_urls(page_url, hrefs):
    return [urljoin(page_url, href.strip()).split("#")[0] for href in hrefs]


@right("links-to-follow")
def links_by_parts(page_url, hrefs):
    urls = dict.fromkeys(full_urls(page_url, hrefs))
    return [url for url in urls if urlparse(url)[:2] == urlparse(page_url)[:2]]


@wrong("links-to-follow", says="gave ['http://shop.test.other.test/']")
def links_by_prefix(page_url, hrefs):
    home = urljoin(page_url, "/").rstrip("/")
    return [url for url in dict.fromkeys(full_urls(page_url, hrefs)) if url.startswith(home)]


@wrong("links-to-follow", says="'white#reviews'")
def links_with_repeats_removed_too_early(page_url, hrefs):
    urls = full_urls(page_url, dict.fromkeys(hrefs))
    return [url for url in urls if urlparse(url).netloc == urlparse(page_url).netloc]


@right("seen-too-late")
def crawl_and_skip_repeats(links_of, max_depth, take=deque.popleft):
    depths, frontier = {}, deque([("/", 0)])
    while frontier:
        path, depth = take(frontier)
        if path not in depths and depth <= max_depth:
            depths[path] = depth
            frontier.extend((link, depth + 1) for link in links_of(path))
    return depths


@wrong("seen-too-late", says="/tea should be at depth 1")
def crawl_depth_first(links_of, max_depth):
    return crawl_and_skip_repeats(links_of, max_depth, take=deque.pop)


@wrong("seen-too-late", says="twice")
def crawl_and_mark_when_fetched(links_of, max_depth):
    depths, frontier = {}, deque([("/", 0)])
    while frontier:
        path, depth = frontier.popleft()
        depths[path] = depth
        for link in links_of(path):
            if link not in depths and depth < max_depth:
                frontier.append((link, depth + 1))
    return depths


def replying(get, errors):
    def visit(path):
        try:
            return path, *get(path)
        except errors:
            return path, 0, []

    return visit


@right("one-answer-each")
def answer_by_choice(router, paths, get, answers):
    main = router.route("main").source(paths).process(replying(get, Exception))
    main.choice({"good": lambda reply: reply[1] == 200}, otherwise="bad").sink(answers.put)
    router.route("good").process(lambda reply: (reply[0], reply[2]))
    router.route("bad").process(lambda reply: (reply[0], []))


@wrong("one-answer-each", says="gave status 404, and no answer came")
def answer_only_good_pages(router, paths, get, answers):
    main = router.route("main").source(paths).process(replying(get, Exception))
    main.filter(lambda reply: reply[1] != 404).sink(lambda reply: answers.put(reply[::2]))


@wrong("one-answer-each", says="raised ValueError, and no answer came")
def answer_only_timeouts(router, paths, get, answers):
    main = router.route("main").source(paths).process(replying(get, TimeoutError))
    main.sink(lambda reply: answers.put((reply[0], reply[2] if reply[1] == 200 else [])))


@wrong("one-answer-each", says="gave status 301")
def answer_with_a_redirects_links(router, paths, get, answers):
    main = router.route("main").source(paths).process(replying(get, Exception))
    main.sink(lambda reply: answers.put((reply[0], reply[2] if reply[1] < 400 else [])))


@right("frontier-that-ends")
class WithACondition:
    def __init__(self):
        self.changed = threading.Condition()
        self.paths = []
        self.given = self.finished = 0

    def add(self, path):
        with self.changed:
            if self.is_new(path):
                self.paths.append(path)
                self.changed.notify()

    def is_new(self, path):
        return path not in self.paths

    def done(self):
        with self.changed:
            self.finished += 1
            self.changed.notify()

    def __iter__(self):
        return self

    def __next__(self):
        with self.changed:
            while self.given == len(self.paths):
                if self.is_over():
                    raise StopIteration
                self.changed.wait(0.1)
            self.given += 1
            return self.paths[self.given - 1]

    def is_over(self):
        return self.finished == self.given


@wrong("frontier-that-ends", says="the loop ended with / still in flight")
class EndsWhenEmpty(WithACondition):
    def is_over(self):
        return True


@wrong("frontier-that-ends", says="but gave /, /slow, /tea, /")
class RemembersOnlyWhatWaits(WithACondition):
    def is_new(self, path):
        return path not in self.paths[self.given :]


@wrong("frontier-that-ends", says="No timeout is long enough")
class EndsAfterAQuietSecond(WithACondition):
    def __next__(self):
        self.deadline = time.monotonic() + 1
        return super().__next__()

    def is_over(self):
        return time.monotonic() > self.deadline


@wrong("frontier-that-ends", says="Two threads added /tea at the same moment")
class LooksOutsideTheLock(WithACondition):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def add(self, path):
        if path not in self.seen:
            self.seen.add(path)
            with self.changed:
                self.paths.append(path)
                self.changed.notify()
