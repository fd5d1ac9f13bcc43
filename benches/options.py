"""The command line that the scripts on generated data share."""

from __future__ import annotations

import argparse
from collections.abc import Collection


def arguments(description: str | None, groups: Collection[str]) -> argparse.ArgumentParser:
    def group(name: str) -> str:
        if name not in groups:
            raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(groups)}")
        return name

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", type=group, help=f"groups: {', '.join(groups)}")
    parser.add_argument("--binary", required=True, help="the service's release build")
    parser.add_argument("--scale", type=float, default=1, help="multiplies sizes; 0.1 for a trial")
    return parser
