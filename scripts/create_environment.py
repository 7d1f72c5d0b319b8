"""Creates a conda environment with py-rattler, for machines that have no conda tool."""

import argparse
import asyncio
from pathlib import Path

import yaml
from rattler import Gateway, VirtualPackage, install, solve


async def create(file: Path, prefix: Path, cache: Path) -> None:
    wanted = yaml.safe_load(file.read_text())
    records = await solve(
        [channel for channel in wanted["channels"] if channel != "nodefaults"],
        wanted["dependencies"],
        gateway=Gateway(cache_dir=cache / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=prefix, cache_dir=cache)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="an environment.yml")
    parser.add_argument("prefix", type=Path, help="where the environment goes")
    parser.add_argument("cache", type=Path, help="where downloads are kept")
    options = parser.parse_args()
    asyncio.run(create(options.file, options.prefix, options.cache))


if __name__ == "__main__":
    main()
