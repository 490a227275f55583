"""Recipe for Spack 1.0 and later. It builds the checkout that it lies in."""

from pathlib import Path

from spack.package import depends_on, license, version, which
from spack_repo.builtin.build_systems.cargo import CargoPackage


class Mpidoctor(CargoPackage):
    """Tells why an MPI program will fail or run slowly, before the job waits in a queue."""

    git = Path(__file__).resolve().parents[5].as_uri()

    license("MIT OR Apache-2.0")

    version("main", branch="main")

    # No MPI and no CUDA: it opens those of the program that it checks.
    depends_on("c", type="build")
    depends_on("rust@1.94:", type="build")

    @property
    def build_args(self) -> list[str]:
        return ["--locked"]

    def check(self) -> None:
        """The crate's own tests need root and ten MPIs, so only start the binary."""
        which(self.prefix.bin.mpidoctor, required=True)("--version")
