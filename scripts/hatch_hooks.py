"""Build hooks: exact pins as dependencies, and the console and migrations inside the wheel."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


class PinnedDependencies(MetadataHookInterface):  # type: ignore[misc]  # hatchling is untyped here
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["dependencies"] = Path(self.root, "requirements.txt").read_text().splitlines()


class BundledConsole(BuildHookInterface):  # type: ignore[misc]  # hatchling is untyped here
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # an editable install reads both from the checkout
        npm = shutil.which("npm")
        if npm is None:
            raise RuntimeError("building Stockade from source needs Node 20 or later, with npm")
        frontend = Path(self.root, "frontend")
        subprocess.run([npm, "ci", "--ignore-scripts", "--no-audit"], cwd=frontend, check=True)
        subprocess.run([npm, "run", "build"], cwd=frontend, check=True)
        build_data["force_include"]["frontend/dist"] = "stockade/bundled/console"
        build_data["force_include"]["migrations"] = "stockade/bundled/migrations"
