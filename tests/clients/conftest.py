"""Fixtures for the tests that drive the service with other people's programs.

WIDELANE_BINARY=target/debug/widelane pytest tests/clients [--data FOLDER]
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import Service, running


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="public data, in guide/, libsvm/, models/ and tables/; its tests skip without it",
    )


@pytest.fixture(scope="session")
def data(request: pytest.FixtureRequest) -> Path:
    folder: Path | None = request.config.getoption("--data")
    if folder is None:
        pytest.skip("needs --data FOLDER")
    return folder.resolve(strict=True)


@pytest.fixture(scope="session")
def program() -> Path:
    if "WIDELANE_BINARY" not in os.environ:
        pytest.fail("set WIDELANE_BINARY to the program to test", pytrace=False)
    return Path(os.environ["WIDELANE_BINARY"]).resolve(strict=True)


@pytest.fixture(scope="module")
def start_service(
    program: Path, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Service]]:
    """Starts an empty service with the given flags, which runs until the module's tests end."""
    with ExitStack() as started:
        yield lambda *flags: started.enter_context(
            running(program, tmp_path_factory.mktemp("service"), *flags)
        )


@pytest.fixture
def service(program: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    """An empty service with the default settings, for one test."""
    with running(program, tmp_path_factory.mktemp("service")) as started:
        yield started
