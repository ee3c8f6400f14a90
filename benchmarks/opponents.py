"""How strong the agents get that train against others. Needs the extra learn and a C compiler.

"Skirmish" runs the commands of docs/bots.md, and takes about half an hour for each seed.
"""

import argparse
import json
import re
import shlex
from functools import partial
from tempfile import TemporaryDirectory

from harness import HERE, Report
from training.commands import run, warm_up
from training.kept import Kept

GUIDE = (HERE.parent / "docs" / "bots.md").read_text(encoding="utf-8")
BOT = "entity_gym.examples:SkirmishBot"
#: Against an opponent a sample costs twice the play, so a second pass over it pays. The release
#: spends no time on tests of wins either.
DRONE_OPTIONS = shlex.split("--opponent past --steps 3500000 --set epochs=2 --set win_tests=0")
GAMES = 1000


def results(first, second, seed, folder):
    """The wins, draws and losses of `first`, on other games than those of its training."""
    how = "--games", GAMES, "--seed", 1000 + seed, "--json"
    table = json.loads(run("compare", first, second, *how, folder=folder)[0])
    return [table["wins"][0][1], table["draws"][0][1], table["wins"][1][0]]


def skirmish(seed, folder):
    (folder / "rush.py").write_text(re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1])
    commands = re.findall(r"^entity-gym ((?:record|clone|train) .*)$", GUIDE, re.MULTILINE)
    seconds = sum(run(*shlex.split(each), "--seed", seed, folder=folder)[1] for each in commands)
    clone, better, best = (results(each, BOT, seed, folder) for each in ("clone", "better", "best"))
    return {"seconds": seconds, "clone": clone, "better": better, "games": best}


def drone_arena(seed, folder):
    seconds = {}
    for side, options in ("release", []), ("today", DRONE_OPTIONS):
        warm_up(side == "release")
        command = "train", "--env", "DroneArena", "--seed", seed, "--out", folder / side, *options
        seconds[side] = run(*command, release=side == "release")[1]
    return {"seconds": seconds, "games": results("today", "release", seed, folder)}


def main():
    measures = {"Skirmish": (skirmish, 0.65), "DroneArena": (drone_arena, 0.8)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3], help="which ones")
    parser.add_argument("--keep", metavar="DIR", help="keep the runs there, and repeat none")
    options, report = parser.parse_args(), Report()
    with TemporaryDirectory() as scratch:
        kept = Kept(options.keep or scratch)
        for game in options.only:
            measure, target = measures[game]
            for seed in options.seeds:
                found = kept.once(f"{game}-{seed}", seed, partial(measure, seed))
                print(f"{game}, seed {seed}: {found}", flush=True)
                wins, _, losses = found["games"]
                title = f"{game}, seed {seed}"
                share = wins / max(wins + losses, 1)
                report.at_least(f"{title}: wins among decided games", share, target, aim=0.95)
                if game == "DroneArena":
                    ratio = found["seconds"]["today"] / found["seconds"]["release"]
                    report.at_most(f"{title}: time against the release's", ratio, 1)
    report.finish()


if __name__ == "__main__":
    main()
