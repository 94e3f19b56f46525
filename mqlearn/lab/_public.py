"""The public names of `mqlearn.lab`."""

from mqlearn._support.background import background, wait_until
from mqlearn._support.catalog import empty_shop, incident
from mqlearn._support.server import RedisServer
from mqlearn.lab._figures.chart import Chart
from mqlearn.lab._figures.colors import COLORS
from mqlearn.lab._figures.diagram import diagram
from mqlearn.lab._figures.explore import explore
from mqlearn.lab._figures.keys import show_keys
from mqlearn.lab._figures.plots import plot_bars, plot_lines
from mqlearn.lab._figures.route_diagram import draw_routes
from mqlearn.lab._figures.site_map import draw_site
from mqlearn.lab._load.long_run import long_run
from mqlearn.lab._load.result import Simulation
from mqlearn.lab._load.run import simulate
from mqlearn.lab._servers.demo_site import DemoSite
from mqlearn.lab._servers.deployment import Deployment, server_installed
from mqlearn.lab._servers.server_groups import ClusterGroup, LinkedPair, SentinelGroup
from mqlearn.lab._testers.crash.report import CrashReport
from mqlearn.lab._testers.crash.run import CrashRun
from mqlearn.lab._testers.crash.tester import crash_test
from mqlearn.lab._testers.race.report import RaceReport, RaceRun
from mqlearn.lab._testers.race.tester import race_game, race_replay, race_test
from mqlearn.lab._traces.monitor import monitor
from mqlearn.lab._traces.trace import Trace, plot_depths, plot_timelines
from mqlearn.lab._traces.watch import watch

__all__ = [
    "COLORS",
    "Chart",
    "ClusterGroup",
    "CrashReport",
    "CrashRun",
    "DemoSite",
    "Deployment",
    "LinkedPair",
    "RaceReport",
    "RaceRun",
    "RedisServer",
    "SentinelGroup",
    "Simulation",
    "Trace",
    "background",
    "crash_test",
    "diagram",
    "draw_routes",
    "draw_site",
    "empty_shop",
    "explore",
    "incident",
    "long_run",
    "monitor",
    "plot_bars",
    "plot_depths",
    "plot_lines",
    "plot_timelines",
    "race_game",
    "race_replay",
    "race_test",
    "server_installed",
    "show_keys",
    "simulate",
    "wait_until",
    "watch",
]
