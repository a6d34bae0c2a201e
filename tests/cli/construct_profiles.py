"""Builds profiles of named functions, which a JIT map under `--symfs .` names."""

import pathlib

import construct

SYMFS = ["--symfs", "."]


class Profiles:
    def __init__(self) -> None:
        self.addresses: dict[str, int] = {}

    def address(self, name: str) -> int:
        return self.addresses.setdefault(name, 0x1000 + 16 * len(self.addresses))

    def write(self, path: str, stacks: dict[str, int], period: int = 10**6) -> None:
        """Each stack is its functions from the root, between `|`. Samples lie a period apart."""
        records = [construct.comm(0, "app"), construct.mapping(0x1000, 1 << 24, "//anon")]
        for stack, count in stacks.items():
            chain = [self.address(name) + 4 for name in reversed(stack.split("|"))]
            for _ in range(count):
                time = (len(records) - 1) * period
                records.append(
                    construct.sample(time, chain[0], (construct.USER, *chain), period=period)
                )
        pathlib.Path(path).write_bytes(construct.file(b"".join(records)))
        self.write_map()

    def write_map(self) -> None:
        lines = "".join(f"{address:x} 10 {name}\n" for name, address in self.addresses.items())
        pathlib.Path("tmp").mkdir(exist_ok=True)
        pathlib.Path("tmp/perf-77.map").write_bytes(lines.encode(errors="surrogateescape"))
