"""The chips that benches/vendors.py asks about, and how to read their compilers' figures."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Params = dict[str, Any]
KIB = 1024


@dataclass
class Usage:
    """What a kernel takes, in the worst of its shaders."""

    registers: int = 0
    spills: int = 0
    # Bytes of workgroup memory.
    memory: int = 0
    # The threads that run in step.
    lanes: int = 0
    # The share of a core's threads that can be resident.
    occupancy: float = 0.0
    error: str = ""

    def fits(self) -> tuple[bool, bool]:
        """In order of weight. Intel's compiler falls back to 8 lanes when it lacks registers."""
        return not (self.error or self.spills), self.lanes >= 16


@dataclass
class Chip:
    name: str
    vendor: str
    architecture: str | None
    # The most threads on one core, and its bytes of workgroup memory.
    threads: int
    memory: int

    def shim(self, mesa: Path) -> Path:
        if self.vendor == "Intel":
            return Path(os.environ.get("BACKRAY_INTEL_SHIM") or mesa / "no shim")
        name = {"AMD": "amdgpu", "Apple": "asahi"}[self.vendor]
        return next(mesa.glob(f"usr/lib/*/lib{name}_noop_drm_shim.so"))

    def stand_in(self, mesa: Path, program: str) -> "Judge":
        driver = {"AMD": "radeon", "Intel": "intel", "Apple": "asahi"}[self.vendor]
        loader = next(mesa.glob("usr/lib/*/ld-linux-*.so.*"))
        line = [loader, "--library-path", loader.parent, "--preload", self.shim(mesa), program]
        environment = {
            "VK_DRIVER_FILES": str(next(mesa.glob(f"usr/share/vulkan/icd.d/{driver}_icd*.json"))),
            "VK_LOADER_LAYERS_DISABLE": "*",
            "WGPU_BACKEND": "vulkan",
            "AMDGPU_GPU_ID": self.name,
            "INTEL_STUB_GPU_PLATFORM": self.name,
        }
        return Judge(self, list(map(str, line)), environment)

    def usage(self, shader: dict[str, Any]) -> Usage:
        if "error" in shader:
            return Usage(error=shader["error"])
        figures, threads = shader["statistics"], shader["threads"]
        lanes = figures["Subgroup size"]
        if self.vendor == "AMD":
            registers = figures["VGPRs"]
            spills = figures["Spilled VGPRs"] + figures["Scratch size"]
            # A core has four SIMDs. RDNA's waves are counted as if each had 32 lanes.
            resident = (
                4 * (64 if self.architecture == "GCN" else 32) * figures["Subgroups per SIMD"]
            )
        elif self.vendor == "Intel":
            registers = figures["Max live registers"]
            spills = figures["Spills"] + figures["Scratch Memory Size"]
            resident = self.threads * lanes // 32
        elif self.vendor == "Apple":
            registers, spills = figures["GPRs"] // 2, figures["Spills"] + figures["Scratch"]
            resident = self.threads * figures["Threads"] // 1024
        else:
            registers, spills = figures["Register Count"], figures["Stack Size"]
            spills += figures["Local Memory Size"] % 2**32
            resident = 65536 // (-(-registers // 8) * 8) // threads * threads
        resident = min(resident, self.memory // max(shader["memory"], 1) * threads, self.threads)
        return Usage(registers, spills, shader["memory"], lanes, resident / self.threads)


# A core is a compute unit or a pair of them, a subslice at 32 lanes, or one of Apple's. The sizes
# are from AMD's and Intel's manuals, and from Philip Turner's metal-benchmarks.
CHIPS = [
    Chip("polaris10", "AMD", "GCN", 2048, 64 * KIB),
    Chip("vega20", "AMD", "GCN", 2560, 64 * KIB),
    Chip("navi21", "AMD", "RDNA", 4096, 128 * KIB),
    Chip("navi31", "AMD", "RDNA3", 4096, 128 * KIB),
    Chip("gfx1201", "AMD", "RDNA4", 4096, 128 * KIB),
    Chip("skl", "Intel", "Gen9", 56 * 32, 64 * KIB),
    Chip("tgl", "Intel", "Xe", 112 * 32, 128 * KIB),
    Chip("dg2", "Intel", "Xe", 128 * 32, 128 * KIB),
    Chip("bmg", "Intel", "Xe2", 64 * 32, 128 * KIB),
    Chip("m1", "Apple", None, 3072, 60 * KIB),
]
# Its Vulkan driver gives this much to all the workgroups of a core, so small caches win.
HOPPER = Chip("hopper", "NVIDIA", None, 2048, 48 * KIB)


class Judge:
    """The program of benches/vendors, running on one chip."""

    def __init__(self, chip: Chip, line: list[str], environment: dict[str, str]) -> None:
        self.chip = chip
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(line, env=os.environ | environment, **pipes)
        table = self.ask("table")
        self.name, self.driver, self.kernels = (
            table["name"],
            table["driver"],
            dict(table["kernels"]),
        )
        self.known: dict[str, Usage] = {}

    def ask(self, question: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        print(json.dumps(question), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise RuntimeError(f"{self.chip.name}'s driver stopped at {question}")
        return json.loads(answer)

    def usages(self, kernel: str, candidates: list[Params]) -> list[Usage]:
        new = [params for params in candidates if f"{kernel}{params}" not in self.known]
        for params, shaders in zip(new, self.ask({"compile": [kernel, new]}), strict=True):
            self.known[f"{kernel}{params}"] = self.worst(shaders)
        return [self.known[f"{kernel}{params}"] for params in candidates]

    def steps(self) -> dict[str, Usage]:
        """The shaders that have no parameters, by name."""
        (shaders,) = self.ask("steps")
        names = sorted({shader.get("name", "steps") for shader in shaders})
        return {n: self.worst([s for s in shaders if s.get("name", "steps") == n]) for n in names}

    def worst(self, shaders: list[dict[str, Any]]) -> Usage:
        each = list(map(self.chip.usage, shaders))
        return Usage(
            max(usage.registers for usage in each),
            max(usage.spills for usage in each),
            max(usage.memory for usage in each),
            min(usage.lanes for usage in each),
            min(usage.occupancy for usage in each),
            max(usage.error for usage in each),
        )
