"""Each way to get Troupe, tried outside the checkout."""

import os
import re
import shlex
import shutil

import numpy as np
import pytest
from commands import STRICT, assert_needs_only, check_c_example, glibc_files, run
from program import ROOT

MODELS = ROOT / "tests/fixtures/models"


@pytest.fixture
def project(tmp_path):
    """A copy of the examples, with the files that they read."""
    folder = shutil.copytree(ROOT / "examples", tmp_path / "project")
    shutil.copytree(MODELS / "residual", folder / "my_model")
    shutil.copy(MODELS / "residual/x.npy", folder / "batch.npy")
    return folder


def pkg_config_path(prefix):
    return {"PKG_CONFIG_PATH": str(next(prefix.rglob("troupe.pc")).parent)}


def compile_flags(prefix):
    flags = run("pkg-config", "--cflags", "--libs", "troupe", **pkg_config_path(prefix))
    library = next(prefix.rglob("libtroupe.so"))
    return ["-std=c++20", *shlex.split(flags), f"-Wl,-rpath,{library.parent}"]


def check_plain(program, project):
    printed = [float(number) for number in re.findall(r"[-\d.e]+", run(program, cwd=project))]
    np.testing.assert_allclose(printed, np.load(MODELS / "residual/y.npy").ravel(), 1e-5)


def check_examples(project):
    def output(name):
        return run(project / "out" / name, cwd=project)

    check_plain(project / "out/plain", project)
    assert output("eager") == "f(4) = 10 on /job:localhost/replica:0/task:0/device:CPU:1\n"
    assert output("custom_kernel") == "[5 3]\n[8 5]\n"
    assert (project / "out/tokenizer_ops.so").exists()
    assert output("remote_ops") == "[1.5 3]\n"
    classes = np.load(MODELS / "residual/y.npy").argmax(1)
    lines = [f"class {each}" for each in classes]
    assert output("service").splitlines() == lines
    assert output("pipeline").splitlines() == [lines[0], "restarting the model's stage", *lines[1:]]


def check_training(program, log):
    model = MODELS / "classifier"
    data = [f"--data={name}={model}/{name}.npy" for name in ("x", "labels")]
    run(program, "train", model, *data, "--workers=2", "--batch=40", "--steps=20", log.flag)
    np.testing.assert_allclose(log.losses(), np.load(model / "losses.npy"), 1e-4)


def check_exporter(prefix):
    exporter = prefix / "share/troupe/export_training.py"
    assert exporter.read_bytes() == (ROOT / "tools/export_training.py").read_bytes()
    assert os.access(exporter, os.X_OK)
    for module in ("keras_steps", "load_trained", "metric_state", "whole_batch"):
        assert exporter.with_stem(module).is_file()


def test_the_installed_program_trains(prefix, log):
    check_training(prefix / "bin/troupe", log)
    check_exporter(prefix)


def build_with_cmake(prefix, project, *targets):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_FLAGS={STRICT}"]
    run("cmake", "-S", project, "-B", project / "out", "-GNinja", *options)
    run("ninja", "-C", project / "out", *targets)


def test_cmake_builds_the_examples(prefix, project):
    build_with_cmake(prefix, project)
    check_examples(project)


def test_meson_builds_the_examples(prefix, project):
    run("meson", "setup", "out", cwd=project, **pkg_config_path(prefix))
    run("ninja", "-C", project / "out")
    check_examples(project)


def test_meson_builds_it_as_a_subproject_from_git(project, tmp_path):
    left_out = shutil.ignore_patterns(".*", "build", "build-*")
    origin = shutil.copytree(ROOT, tmp_path / "origin", ignore=left_out)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Copy the sources"]):
        run("git", *command, cwd=origin)
    (project / "subprojects").mkdir()
    wrap = f"[wrap-git]\nurl = {origin.as_uri()}\nrevision = head\n"
    (project / "subprojects/troupe.wrap").write_text(wrap)
    options = ["--force-fallback-for=troupe", "-Dtroupe:cuda=disabled", "-Doptimization=0"]
    run("meson", "setup", "out", *options, cwd=project)
    run("ninja", "-C", project / "out")
    check_examples(project)


def test_the_deb_holds_a_working_program_and_library(project, tmp_path, log):
    package = run(ROOT / "packaging/make_deb", ROOT / "build", tmp_path).strip()
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert "libdnnl" in depends
    assert not re.search("python|tensorflow|cuda|nvidia", depends)
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    check_training(tmp_path / "root/usr/bin/troupe", log)
    check_exporter(tmp_path / "root/usr")
    share = tmp_path / "root/usr/share"
    assert ".SS troupe shell" in run("zcat", share / "man/man1/troupe.1.gz")
    for folder in (
        "bash-completion/completions",
        "fish/vendor_completions.d",
        "zsh/vendor-completions",
    ):
        (script,) = (share / folder).iterdir()
        assert "doctor" in script.read_text()
    unit = (tmp_path / "root/lib/systemd/system/troupe-node.service").read_text()
    for path in re.findall(r"[= ](/\S+)", unit):
        assert (tmp_path / "root" / path[1:]).is_file()
    run(
        "c++", project / "plain.cpp", *compile_flags(tmp_path / "root/usr"), "-o", project / "plain"
    )
    check_plain(project / "plain", project)
    check_c_example(next(tmp_path.glob("root/usr/lib/**/troupe/tensorflow")), tmp_path)


def test_the_tarball_takes_only_glibc_from_the_system(unpacked):
    bundled = {file.name for file in unpacked.glob("lib/*/troupe/*.so*")}
    assert not bundled & glibc_files()
    for name in ("bin/troupe", "libtroupe.so", "libtensorflow.so"):
        assert_needs_only(next(unpacked.rglob(name)), unpacked)


def test_the_tarball_holds_a_working_program_and_library(unpacked, project, log):
    check_training(unpacked / "bin/troupe", log)
    check_exporter(unpacked)
    assert "Intel" in next(unpacked.glob("share/doc/troupe/third-party/libdnnl*")).read_text()
    build_with_cmake(unpacked, project, "plain")
    check_plain(project / "out/plain", project)
    run("meson", "setup", "by_meson", cwd=project, PKG_CONFIG_PATH=str(unpacked / "lib/pkgconfig"))
    run("ninja", "-C", project / "by_meson", "plain")
    check_plain(project / "by_meson/plain", project)
    check_c_example(next(unpacked.glob("lib/**/troupe/tensorflow")), project)


def test_the_library_is_versioned_and_exports_only_the_api(prefix):
    library = next(prefix.rglob("libtroupe.so"))
    assert re.search(r"SONAME +libtroupe\.so\.0\n", run("objdump", "-p", library))
    assert [each.name for each in (prefix / "include").iterdir()] == ["troupe"]
    headers = "".join(header.read_text() for header in prefix.rglob("*.hpp"))
    declared = set(re.findall(r"TROUPE_API (?:const )?(?:[\w:*&<>]+ )?(\w+)", headers))
    symbols = run(
        "nm", "--dynamic", "--defined-only", "--demangle", "--format=just-symbols", library
    )
    names = {
        re.sub(r"^(?:[a-z ]+ for )?troupe::(?:detail::)?(\w+).*", r"\1", line)
        for line in symbols.splitlines()
    }
    assert "Context" in names
    assert names <= declared
    assert not re.search(r"::(Parts|Contents|State)::", symbols)


def test_the_host_has_protobuf_messages_under_tensorflows_names(prefix, project):
    files = {"graph": "GraphDef", "saved_model": "SavedModel", "wire": "Tensor"}
    for name, message in files.items():
        schema = f'syntax = "proto3"; package tensorflow; message {message} {{ string note = 1; }}'
        (project / f"{name}.proto").write_text(schema)
        run("protoc", "--cpp_out=.", f"{name}.proto", cwd=project)
    (project / "host.cpp").write_text("""
        #include "graph.pb.h"
        const bool parsed = [] {
          tensorflow::GraphDef graph;
          graph.ParseFromString("\\n\\2hi");
          if (graph.DebugString() != "note: \\"hi\\"\\n") std::abort();
          return true;
        }();
    """)
    sources = ["plain.cpp", *(f"{name}.pb.cc" for name in files), "host.cpp"]
    run("c++", *sources, *compile_flags(prefix), "-lprotobuf", "-o", "host", cwd=project)
    check_plain(project / "host", project)
