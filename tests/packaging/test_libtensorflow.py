"""Our libtensorflow as it is built, installed and packed, in the place of TensorFlow's."""

import re
import shutil
import sys

import pytest
from commands import (
    C_EXAMPLE,
    DEMO_MODEL,
    assert_needs_only,
    check_c_example,
    check_logits,
    run,
    tensorflow_config,
)
from program import ROOT

BUILT = ROOT / "build/runtime/c_api/libtensorflow.so.2"
HEADERS = ROOT / "runtime/c_api/include"


@pytest.fixture(scope="module")
def installed(prefix):
    return next(prefix.glob("lib*/**/troupe/tensorflow"))


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    """The folder in which it is unpacked."""
    file = run(
        ROOT / "packaging/make_libtensorflow", ROOT / "build", tmp_path_factory.mktemp("packed")
    )
    folder = tmp_path_factory.mktemp("libtensorflow")
    run("tar", "-xf", file.strip(), "-C", folder)
    return folder


def symbols_of(library, which):
    return run("nm", "--dynamic", f"--{which}-only", "--format=just-symbols", library).split()


def declared_functions():
    text = "".join(header.read_text() for header in HEADERS.rglob("*.h"))
    return set(re.findall(r"^TF_CAPI_EXPORT\s[^(;]*?(\w+)\(", text, re.M))


def write_traps(source, names):
    """Writes C functions of these names, which end the process."""
    source.write_text("".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names))
    return source


def test_it_is_installed_in_a_folder_of_its_own(prefix, installed, tmp_path):
    for file in prefix.rglob("*tensorflow*"):
        assert file.is_relative_to(installed)
    check_c_example(installed, tmp_path)


def test_it_exports_what_the_headers_declare_under_both_versions():
    versions = ["@@VERS_1.0", "@tensorflow"]
    wanted = {name + version for name in declared_functions() for version in versions}
    assert "TF_SessionRun@tensorflow" in wanted
    assert set(symbols_of(BUILT, "defined")) - {"VERS_1.0", "tensorflow"} == wanted


@pytest.mark.parametrize(
    ("name", "version"),
    [("libtensorflow.so.2", "VERS_1.0"), ("libtensorflow_cc.so.2", "tensorflow")],
)
def test_it_replaces_the_libraries_that_a_program_was_linked_with(name, version, tmp_path):
    """As in TensorFlow, statuses and tensors are in the framework's library, without a version."""
    unversioned = {each for each in declared_functions() if re.search("Status|Tensor", each)}
    (tmp_path / "versions.map").write_text(f"{version} {{ global: *; }};")
    libraries = {
        name: (declared_functions() - unversioned, "-Wl,--version-script=versions.map"),
        "libtensorflow_framework.so.2": (unversioned,),
    }
    (tmp_path / "copies").mkdir()
    for library, (functions, *flags) in libraries.items():
        source = write_traps(tmp_path / "traps.c", functions)
        run("cc", "-shared", source, *flags, f"-Wl,-soname,{library}", "-o", library, cwd=tmp_path)
        shutil.copy(BUILT, tmp_path / "copies" / library)
    run("cc", C_EXAMPLE, f"-I{HEADERS}", *libraries, "-o", "classify", cwd=tmp_path)
    assert f"TF_SessionRun@{version}" in symbols_of(tmp_path / "classify", "undefined")
    for folder in (BUILT.parent, tmp_path / "copies"):
        check_logits(run(tmp_path / "classify", DEMO_MODEL, LD_LIBRARY_PATH=str(folder)))


def test_a_plugin_that_uses_it_is_opened_and_closed_beside_libtroupe(tarball, tmp_path):
    flags = tensorflow_config(tarball, "--cflags", "--libs")
    run("cc", "-shared", "-fPIC", C_EXAMPLE, *flags, "-o", tmp_path / "plugin.so")
    host = """if True:
        import _ctypes, ctypes, sys
        ctypes.CDLL(sys.argv[1])
        for _ in range(2):
            plugin = ctypes.CDLL("./plugin.so")
            assert plugin.main(2, (ctypes.c_char_p * 2)(b"", sys.argv[2].encode())) == 0
            _ctypes.dlclose(plugin._handle)
            mapped = open("/proc/self/maps").read()
            assert "plugin.so" not in mapped and "libtensorflow.so.2" in mapped
    """
    printed = run(sys.executable, "-c", host, ROOT / "build/libtroupe.so", DEMO_MODEL, cwd=tmp_path)
    _, first, second = printed.split("TensorFlow")
    check_logits(first)
    check_logits(second)


def test_the_tarball_is_laid_out_like_libtensorflows_and_shadows_nothing(tarball):
    licences = tarball / "THIRD_PARTY_TF_C_LICENSES"
    assert set(tarball.iterdir()) == {tarball / "include", tarball / "lib", licences}
    assert "Intel" in licences.read_text()
    assert (tarball / "include/tensorflow/c/eager/c_api.h").is_file()
    library = tarball / "lib/libtensorflow.so.2"
    assert_needs_only(library, tarball, "libstdc++.so.6", "libgcc_s.so.1")
    for file in tarball.glob("lib/*.so*"):
        if file.resolve() != library:
            assert "-troupe.so" in file.name
            assert re.search(r"SONAME +(\S+)", run("objdump", "-p", file))[1] == file.name


def test_the_tarball_ignores_a_programs_own_protobuf_and_onednn(tarball, tmp_path):
    names = [each for each in symbols_of(BUILT, "undefined") if re.search("protobuf|^dnnl_", each)]
    assert "dnnl_engine_create" in names
    check_c_example(tarball, tmp_path, write_traps(tmp_path / "host.c", names), "-rdynamic")


def test_the_tarball_keeps_icus_converters(tarball):
    (icu,) = tarball.glob("lib/libicuuc*")
    host = f"""if True:
        import ctypes
        convert = ctypes.CDLL("{icu}").ucnv_convert_{icu.suffix[1:]}
        for encoding in ("Shift_JIS", "GB18030", "EUC-KR"):
            text, error = ctypes.create_string_buffer(8), ctypes.c_int()
            source = chr(0x5C71).encode(encoding)
            convert(b"UTF-8", encoding.encode(), text, 8, source, len(source), ctypes.byref(error))
            assert text.value.decode() == chr(0x5C71), encoding
    """
    run(sys.executable, "-c", host)
