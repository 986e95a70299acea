"""Writes the Python code for node.proto into the package. CI fails if that changes anything."""

import sys
from pathlib import Path

from grpc_tools import protoc

HERE = Path(__file__).parent
SOURCE = HERE.parent / "src"

if __name__ == "__main__":
    # The virtual folder gives the generated module its full name in the package.
    arguments = [f"-Ifedorbit/transport={HERE}", f"--python_out={SOURCE}", f"--pyi_out={SOURCE}"]
    sys.exit(protoc.main(["protoc", *arguments, "fedorbit/transport/node.proto"]))
