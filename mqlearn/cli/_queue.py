"""The commands that run the finished queue and look into it."""

import dataclasses
import functools
import itertools
import json
import logging
import os
import sys
from pathlib import Path
from typing import Any

import click

from mqlearn._support.checks import check_seconds
from mqlearn._support.text import printable
from mqlearn.cli import _reports
from mqlearn.cli._arguments import is_number, read_arguments
from mqlearn.cli._serve import serve
from mqlearn.cli._target import load_worker
from mqlearn.reliable import Broker, BrokerUnavailable, Client, JobFailed, UnknownJob

_FAILURES = (BrokerUnavailable, JobFailed, TimeoutError, UnknownJob, ValueError)


class _QueueCommand(click.Command):
    """Reads -2 as a number, not as an option, and reports a failure in one line."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [p for p in self.params if isinstance(p, click.Option) and not p.is_flag]
        needs_a_value = {name for option in options for name in option.opts}
        # click would take the argument -2 for an option, unless it has a space in front.
        words = [
            f" {word}"
            if word[:1] == "-" and is_number(word) and before not in needs_a_value
            else word
            for before, word in itertools.pairwise(["", *args])
        ]
        return super().parse_args(ctx, words)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except _FAILURES as error:
            raise click.ClickException(str(error)) from None


_url = click.option(
    "--url",
    envvar="REDIS_URL",
    show_envvar=True,
    metavar="URL",
    help="The Redis to use, such as redis://127.0.0.1:6379/0.",
)
_namespace = click.option("--namespace", metavar="NAME", help="The broker's namespace.")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for another program.")


def _broker(url: str | None, namespace: str | None, replicas: int | None = None) -> Broker:
    if url is None:  # a guess might be somebody's real Redis
        raise ValueError("name a Redis with --url or REDIS_URL, such as redis://127.0.0.1:6379/0")
    # A job can hold a longer integer than Python likes to print. Allow that for this command.
    restore = functools.partial(sys.set_int_max_str_digits, sys.get_int_max_str_digits())
    click.get_current_context().call_on_close(restore)
    sys.set_int_max_str_digits(0)
    return Broker(url, "default" if namespace is None else namespace, replicas=replicas)


@click.command(cls=_QueueCommand)
@click.argument("target", metavar="MODULE:NAME")
@_url
@_namespace
@click.option("--concurrency", type=int, help="How many jobs to run at once, in threads.")
@click.option("--prefetch", type=int, help="How many jobs to claim at a time.")
@click.option("--lease", type=float, metavar="SECONDS", help="How long a claim outlives a crash.")
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    show_default=True,
    help="The least important messages to log.",
)
# A Deployment waits for this file. It cannot wait for a line in the log, which may be turned down.
@click.option("--ready-file", type=click.Path(path_type=Path), hidden=True)
def worker(
    target: str,
    url: str | None,
    namespace: str | None,
    log_level: str,
    ready_file: Path | None,
    **settings: Any,
) -> None:
    """Run a worker until Ctrl-C or SIGTERM.

    For the Worker called `worker` in tasks.py, write tasks:worker. Options replace what the module
    says. Running jobs are finished before it stops, unless you press Ctrl-C twice.
    """
    if url is not None:
        os.environ["REDIS_URL"] = url  # so that a module that reads it agrees with --url
    loaded = load_worker(target, show_traceback=log_level == "debug")
    loaded.broker.use(url, namespace)
    loaded.configure(**settings)
    # After the import, so that a module's own logging set-up comes first.
    logging.basicConfig(level=log_level.upper(), format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("mqlearn").setLevel(log_level.upper())
    if ready_file:
        ready_file.touch()
    serve(loaded)


@click.command(cls=_QueueCommand)
@click.argument("task")
@click.argument("arguments", nargs=-1)
@_url
@_namespace
@click.option("--delay", type=float, metavar="SECONDS", help="Run the job no sooner than this.")
@click.option("--job-id", metavar="ID", help="The job's id. Sending one id twice makes one job.")
@click.option("--replicas", type=int, metavar="N", help="Fail unless N replicas hold the job.")
@click.option("--wait", is_flag=True, help="Wait for the result and print it.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Like --wait, but for this long.")
@_json
def send(
    task: str,
    arguments: tuple[str, ...],
    url: str | None,
    namespace: str | None,
    delay: float | None,
    job_id: str | None,
    replicas: int | None,
    wait: bool,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Send a job, and print its id.

    Each argument is JSON or a bare word, and NAME=VALUE is a keyword argument:

    \b
        mqlearn send add 7 -2
        mqlearn send ship order-1 express=true items='["tea", "cups"]'
    """
    args, kwargs = read_arguments(arguments)
    if timeout is not None:
        check_seconds("--timeout", timeout)  # before the job is sent
    broker = _broker(url, namespace, replicas)
    client = Client(broker).options(delay=delay, job_id=job_id and job_id.strip())
    job = client.send(task.strip(), *args, **kwargs)
    if wait or timeout is not None:
        try:
            result = job.result(timeout)
        except BrokerUnavailable as error:  # so that nobody sends it again as a new job
            raise BrokerUnavailable(f"job {job.id!r} was sent, but then: {error}") from None
        except KeyboardInterrupt:
            stopped = f"stopped waiting, but job {job.id!r} was sent and is not cancelled"
            raise click.ClickException(stopped) from None
        click.echo(
            json.dumps({"id": job.id, "result": result}) if as_json else _reports.result(result)
        )
    else:
        click.echo(json.dumps({"id": job.id}) if as_json else printable(job.id))


@click.command(cls=_QueueCommand)
@_url
@_namespace
@_json
def stats(url: str | None, namespace: str | None, as_json: bool) -> None:
    """Count each task's jobs in each state."""
    broker = _broker(url, namespace)
    counts = broker.stats()
    click.echo(json.dumps(counts) if as_json else _reports.stats(counts, broker.namespace))


@click.command(cls=_QueueCommand)
@_url
@_namespace
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="List only the oldest N.")
@click.option("--traceback", is_flag=True, help="Show each job's traceback too.")
@_json
def dead(
    url: str | None, namespace: str | None, limit: int | None, traceback: bool, as_json: bool
) -> None:
    """List the jobs that were given up, and why."""
    broker = _broker(url, namespace)
    letters = broker.dead(limit)
    if as_json:
        click.echo(json.dumps([dataclasses.asdict(letter) for letter in letters]))
    else:
        click.echo(_reports.dead(letters, broker.namespace, traceback))


@click.command(cls=_QueueCommand)
@click.argument("job_ids", nargs=-1, metavar="[JOB_ID]...")
@_url
@_namespace
@click.option("--all", "every", is_flag=True, help="Requeue every dead job.")
@_json
def requeue(
    job_ids: tuple[str, ...], url: str | None, namespace: str | None, every: bool, as_json: bool
) -> None:
    """Make dead jobs ready again."""
    if every == bool(job_ids):
        raise ValueError("give either the ids that `mqlearn dead` lists, or --all")
    broker = _broker(url, namespace)
    wanted = [letter.id for letter in broker.dead()] if every else map(str.strip, job_ids)
    requeued, refusals = [], []
    for job_id in dict.fromkeys(wanted):
        try:
            broker.requeue(job_id)
            requeued.append(job_id)
        except (UnknownJob, ValueError) as error:  # one bad id does not hold up the others
            refusals.append(str(error))
    count = f"Requeued {len(requeued)} {'job' if len(requeued) == 1 else 'jobs'}."
    click.echo(json.dumps({"requeued": requeued}) if as_json else count)
    if refusals:
        raise ValueError("; ".join(refusals))


COMMANDS: list[click.Command] = [worker, send, stats, dead, requeue]
