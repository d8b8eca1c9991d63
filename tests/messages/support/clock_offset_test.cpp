#include "messages/support/clock_offset.hpp"

#include <doctest/doctest.h>

namespace troupe {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a clock that is this machine's own has no offset, however slow the responses are") {
  ClockOffset gap;
  CHECK(gap.refine(-3ms, 10us) == 0s);
  CHECK(gap.refine(-10us, 7ms) == 0s);
}

TEST_CASE("another machine's clock is found to within the quickest message") {
  for (const ClockOffset::Duration truth :
       {ClockOffset::Duration(5h), ClockOffset::Duration(-5h)}) {
    ClockOffset gap;
    CHECK(abs(gap.refine(truth - 3ms, truth + 2ms) - truth) <= 3ms);
    CHECK(abs(gap.refine(truth - 40us, truth + 40us) - truth) == 40us);
    CHECK(abs(gap.refine(truth - 9ms, truth + 9ms) - truth) == 40us);
  }
}

}  // namespace
}  // namespace troupe
