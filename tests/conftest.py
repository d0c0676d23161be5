import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from berrysight import Scout
from berrysight.cli.main import main
from berrysight.sim.beds import draw_bed

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real photos are not part of the repository (expected in ../shared/data)")
    return folder


@pytest.fixture(scope="session")
def scout():
    return Scout()


@pytest.fixture(scope="session")
def bed():
    rgb, truth = draw_bed(1, (960, 640), objects=10)
    return SimpleNamespace(rgb=rgb, truth=truth)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        lines = [json.loads(line) for line in out.splitlines()] if "--json" in arguments else None
        return SimpleNamespace(status=stop.value.code, out=out, err=err, lines=lines)

    return run
