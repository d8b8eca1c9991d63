from check_layers import Tree, violations


def check(root, files):
    for name, include in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"#include {include}\n")
    return list(violations(Tree(root)))


def test_includes_of_later_layers_and_of_private_headers_are_reported(tmp_path):
    files = {
        "messages/protocol.hpp": "<caf/all.hpp>",
        "messages/include/troupe/leak.hpp": "<boost/any.hpp>",
        "devices/kernel.cpp": '"messages/protocol.hpp"',
        "devices/plan.cpp": '"actors/step.hpp"',
        "actors/step.hpp": "<vector>",
        "actors/step.cpp": '"messages/protocol.hpp"',
        "tools/main.cpp": '"actors/step.hpp"',
        "tools/run.cpp": "<troupe/leak.hpp>",
    }
    assert check(tmp_path, files) == [
        "messages/include/troupe/leak.hpp pulls in Boost",
        "devices/kernel.cpp pulls in CAF",
        "devices/plan.cpp includes actors/step.hpp, of a later layer",
        "tools/main.cpp includes actors/step.hpp, which is not installed",
    ]


def test_the_c_api_headers_are_public_and_stand_alone(tmp_path):
    headers = "runtime/c_api/include/tensorflow/c"
    files = {
        "runtime/c_api/core/status.hpp": '"tensorflow/c/tf_status.h"',
        f"{headers}/tf_status.h": "<troupe/error.hpp>",
        "messages/include/troupe/error.hpp": "<string>",
        "devices/kernel.c": '"tensorflow/c/tf_status.h"',
        "tools/timer.c": "<tensorflow/c/tf_status.h>",
    }
    assert check(tmp_path, files) == [
        f"devices/kernel.c includes {headers}/tf_status.h, of a later layer",
        f"{headers}/tf_status.h includes messages/include/troupe/error.hpp, "
        "which is not installed with it",
    ]


def test_only_the_cpu_device_itself_may_use_its_internals(tmp_path):
    files = {
        "devices/cpu/pool.hpp": "<vector>",
        "devices/cpu/cpu_device.hpp": '"devices/cpu/pool.hpp"',
        "devices/cuda/kernel.cu": '"devices/cpu/cpu_device.hpp"',
        "actors/links/link.cpp": '"devices/cpu/pool.hpp"',
        "runtime/formats/init.cpp": '"devices/cpu/cpu_device.hpp"',
        "runtime/formats/npy.cpp": '"devices/cpu/pool.hpp"',
    }
    assert [line.split()[0] for line in check(tmp_path, files)] == [
        "devices/cuda/kernel.cu",
        "actors/links/link.cpp",
        "runtime/formats/npy.cpp",
    ]


def test_a_cycle_of_folders_is_reported_though_the_files_form_none(tmp_path):
    files = {
        "devices/a/deep/one.cpp": '"devices/b/two.hpp"',
        "devices/a/one.hpp": "<vector>",
        "devices/b/two.hpp": "<vector>",
        "devices/b/two.cpp": '"devices/c/three.hpp"',
        "devices/c/three.hpp": "<vector>",
    }
    assert check(tmp_path, files) == []
    assert check(tmp_path, {"devices/c/three.cpp": '"devices/a/one.hpp"'}) == [
        "the folders of devices form a cycle: "
        "devices/a/deep/one.cpp includes devices/b/two.hpp; "
        "devices/b/two.cpp includes devices/c/three.hpp; "
        "devices/c/three.cpp includes devices/a/one.hpp"
    ]


def test_a_nested_folder_and_its_subfolder_may_not_include_each_other(tmp_path):
    files = {
        "runtime/eager/api.hpp": '"runtime/eager/cache/table.hpp"',
        "runtime/eager/cache/table.hpp": "<vector>",
    }
    assert check(tmp_path, files) == []
    [line] = check(tmp_path, {"runtime/eager/cache/table.cpp": '"runtime/eager/api.hpp"'})
    assert line.startswith("the folders of runtime/eager form a cycle")


def test_a_folder_holds_at_most_25_modules(tmp_path):
    files = {f"actors/m{i}.{suffix}": "<vector>" for i in range(25) for suffix in ("cpp", "hpp")}
    assert check(tmp_path, files) == []
    assert check(tmp_path, {"actors/script.py": ""}) == ["actors holds 26 modules, more than 25"]
