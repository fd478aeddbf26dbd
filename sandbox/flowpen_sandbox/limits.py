"""What a tenant's runs may use, and how each overrun is reported."""

from msgspec import Struct

from flowpen.errors import Problem

MB = 1024 * 1024


class Limits(Struct, frozen=True):
    # For each run.
    run_timeout_s: float = 600.0
    """A chain of calls to a slow model takes minutes."""
    memory_mb: int = 1024
    """In all its processes. pandas takes about 50, which leaves room for a large table."""
    max_processes: int = 128
    """Threads count too. A thread pool takes up to 32, and a program in Go or Node a few dozen."""
    output_mb: int = 256
    """Events, requests, prints and outputs. A 10 MB message leaves several times, JSON-escaped."""
    max_events: int = 1_000_000
    """A 10,000-item loop over 20 nodes sends 400,000."""

    # For a tenant's concurrent runs together.
    disk_mb: int = 512
    """Scratch files are held in memory. This is room to download and unpack a document set."""
    max_files: int = 100_000
    """An empty file takes no disk, but about a kilobyte of the kernel's memory."""
    packages_mb: int = 1024
    """The environments in use, unpacked in memory: scikit-learn and matplotlib take a quarter."""
    max_connections: int = 256
    """Each is a file descriptor of the worker. HTTP clients keep 10 to 100."""
    shared_memory_mb: int = 2048
    """Room beside one run at its limit: the warm parent and 500 runs that wait on a model."""
    shared_processes: int = 2048
    """The same room, for processes and threads."""

    lfx: str = ""
    """The digest of the lfx set, for a sandbox whose parent is to load it."""

    @property
    def total_memory_mb(self) -> int:
        return self.memory_mb + self.disk_mb + self.packages_mb + self.shared_memory_mb

    @property
    def total_processes(self) -> int:
        return self.max_processes + self.shared_processes

    def out_of_time(self) -> Problem:
        return Problem("timeout", f"the run took longer than {self.run_timeout_s:g} s")

    def out_of_memory(self) -> Problem:
        return Problem("memory_limit", f"the run needed more than {self.memory_mb} MB of memory")

    def out_of_processes(self) -> Problem:
        return Problem(
            "process_limit", f"the run started more than {self.max_processes} processes and threads"
        )

    def out_of_disk(self) -> Problem:
        return Problem(
            "disk_limit",
            f"the tenant's runs wrote more than {self.disk_mb} MB or {self.max_files:,} files",
        )

    def out_of_output(self) -> Problem:
        return Problem(
            "output_limit",
            f"the run sent more than {self.output_mb} MB or {self.max_events:,} events",
        )
