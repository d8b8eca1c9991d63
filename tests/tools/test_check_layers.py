from check_layers import Tree, violations


def test_each_rule_finds_its_violation(tmp_path):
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
    for name, include in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#include {include}\n")
    assert list(violations(Tree(tmp_path))) == [
        "messages/include/troupe/leak.hpp pulls in Boost",
        "devices/kernel.cpp pulls in CAF",
        "devices/plan.cpp includes actors/step.hpp, of a later layer",
        "tools/main.cpp includes actors/step.hpp, which is not installed",
    ]
