"""Clients bind all of their symbols when they are loaded, so a missing one stops them."""

import re
import subprocess
from pathlib import Path

import pytest
from c_api_probe import PROBE
from program import ROOT

INCLUDE = ROOT / "runtime/c_api/include"
HEADERS = sorted(path.relative_to(INCLUDE) for path in INCLUDE.rglob("*.h"))
LIBRARY = Path(PROBE).resolve().parents[3] / "runtime/c_api/libtensorflow.so.2"


@pytest.fixture(scope="module")
def exported():
    command = ["nm", "--dynamic", "--defined-only", "--portability", LIBRARY]
    return set(re.findall(r"^(\w+)\S* [^A]", subprocess.check_output(command, text=True), re.M))


def test_the_library_exports_exactly_what_the_headers_declare(exported):
    text = "".join((INCLUDE / header).read_text() for header in HEADERS)
    assert exported == set(re.findall(r"^TF_CAPI_EXPORT\s[^(;]*?(\w+)\(", text, re.M))


def test_the_library_exports_all_that_known_clients_need(exported):
    needed = re.sub(r"#.*", "", Path(__file__).with_name("client_symbols.txt").read_text()).split()
    assert needed
    assert set(needed) - exported == set()


@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_each_header_compiles_alone_without_warnings(language, standard):
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    command = ["cc", "-x", language, f"-std={standard}", *warnings, "-fsyntax-only", f"-I{INCLUDE}"]
    for header in HEADERS:
        source = f'#include "{header}"\nint unused;\n'
        subprocess.run([*command, "-"], input=source, text=True, check=True)
