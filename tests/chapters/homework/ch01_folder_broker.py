import itertools
import os
import time
from datetime import datetime

from tests.chapters.answers import right, right_too, wrong


class FolderBroker:
    def __init__(self, folder):
        self.folder = folder

    def numbers(self):
        return [int(path.name) for path in self.folder.iterdir()]

    def send(self, message):
        number = max(self.numbers(), default=0) + 1
        (self.folder / str(number)).write_bytes(message.encode())

    def receive(self):
        numbers = self.numbers()
        if not numbers:
            return None
        oldest = self.folder / str(min(numbers))
        message = oldest.read_bytes().decode()
        oldest.unlink()
        return message


SOLUTION = FolderBroker

right_too(
    "folder-broker",
    "The numbers may start anywhere, and have gaps.",
    "0 -> 1: number = max(self.numbers(), default=0) + 1",
    "0 -> -1: number = max(self.numbers(), default=0) + 1",
    "1 -> 2: number = max(self.numbers(), default=0) + 1",
)


@right("folder-broker")
class PaddedNames:
    width, newline = 4, ""

    def __init__(self, folder):
        self.folder = str(folder)

    def names(self):
        return sorted(os.listdir(self.folder))

    def next_name(self):
        number = max([int(name[:-4]) for name in self.names()], default=0) + 1
        return f"{number:0{self.width}}.txt"

    def open(self, name, mode):
        return open(os.path.join(self.folder, name), mode, encoding="utf-8", newline=self.newline)

    def send(self, message):
        with self.open(self.next_name(), "w") as file:
            file.write(message)

    def receive(self):
        for name in self.names():
            with self.open(name, "r") as file:
                message = file.read()
            os.remove(os.path.join(self.folder, name))
            return message


@right("folder-broker")
class TwoCountersInFiles:
    def __init__(self, folder):
        self.folder = folder
        (folder / "messages").mkdir(exist_ok=True)
        for name in ("sent", "received"):
            if not (folder / name).exists():
                (folder / name).write_bytes(b"0")

    def advance(self, name):
        number = int((self.folder / name).read_bytes()) + 1
        with open(self.folder / name, "r+b") as file:
            file.write(b"%d" % number)
        return self.folder / "messages" / str(number)

    def send(self, message):
        self.advance("sent").write_bytes(message.encode("utf-16"))

    def receive(self):
        if (self.folder / "sent").read_bytes() == (self.folder / "received").read_bytes():
            return None
        path = self.advance("received")
        message = path.read_bytes().decode("utf-16")
        path.unlink()
        return message


@wrong("folder-broker", says="received 'job 1', 'job 10', 'job 11', 'job 12', 'job 2'")
class SortedAsText(PaddedNames):
    width = 1


@wrong("folder-broker", says="had 1,000 jobs")
class PaddedTooLittle(PaddedNames):
    width = 3


@wrong("folder-broker", says=r"Sent 'one\r\ntwo\r'.")
class OpenedAsPlainText(PaddedNames):
    newline = None


@wrong("folder-broker", says="Sent a, b, c, received one, sent d")
class NumberedByTheCountOfFiles(PaddedNames):
    def next_name(self):
        return f"{len(self.names()):09}"


@wrong("folder-broker", says="Both programs restarted")
class CountedInTheClass(PaddedNames):
    sent = 0

    def next_name(self):
        CountedInTheClass.sent += 1
        return f"{self.sent:09}"


@wrong("folder-broker", says="share an iterator")
class CountedByAnIterator(PaddedNames):
    next_number = itertools.count().__next__

    def next_name(self):
        return f"{self.next_number():09}"


@wrong("folder-broker", says="Two clients took turns")
class LooksOnlyAtTheStart(PaddedNames):
    def __init__(self, folder):
        super().__init__(folder)
        self.last = max(map(int, self.names()), default=0)

    def next_name(self):
        self.last += 1
        return f"{self.last:09}"


@wrong("folder-broker", says="reads a clock, with `time_ns`")
class NamedByTheClock(PaddedNames):
    def next_name(self):
        return str(time.time_ns())


@wrong("folder-broker", says="reads a clock, with `now`")
class NamedByTheDate(PaddedNames):
    def next_name(self):
        return datetime.now().strftime("%Y%m%d%H%M%S%f")


@wrong("folder-broker", says="gave their files other times")
class SortedByFileTime(PaddedNames):
    def names(self):
        return sorted(super().names(), key=lambda n: os.path.getmtime(f"{self.folder}/{n}"))


@wrong("folder-broker", says="Sent ''.")
class EmptyMeansNone(FolderBroker):
    def receive(self):
        return super().receive() or None


@wrong("folder-broker", says="12 files are still there")
class KeepsWhatItHasRead(PaddedNames):
    def receive(self):
        for name in self.names():
            if name.endswith(".txt"):
                with self.open(name, "r") as file:
                    message = file.read()
                os.rename(f"{self.folder}/{name}", f"{self.folder}/{name[:-4]}.old")
                return message
