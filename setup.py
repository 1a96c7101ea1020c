"""Builds the CPU kernels. All else is in pyproject.toml."""

from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

FOLDER = Path("models/llama/kernels")


class BuildWhatCompiles(build_ext):
    def run(self) -> None:
        # An earlier build must not stand in for one that fails.
        for extension in self.extensions:
            Path(self.get_ext_fullpath(extension.name)).unlink(missing_ok=True)
        super().run()

    def get_output_mapping(self) -> dict[str, str]:
        """A strict editable install would fail on the file that an optional extension never made."""
        return {built: placed for built, placed in super().get_output_mapping().items() if Path(placed).exists()}


setup(
    cmdclass={"build_ext": BuildWhatCompiles},
    ext_modules=[
        Extension(
            "evogate.models.llama.kernels._compiled",
            sources=sorted(file.as_posix() for file in FOLDER.glob("*.c")),
            depends=sorted(file.as_posix() for file in FOLDER.glob("*.h")),
            extra_compile_args=["-O3", "-mavx2", "-mfma", "-mf16c", "-fvisibility=hidden"],
            optional=True,  # without x86-64, or without GCC or Clang, llama.cpp's own kernels run
        )
    ],
)
