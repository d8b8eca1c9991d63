#pragma once

#include <troupe/actors.hpp>
//
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/io/middleman.hpp>
#include <caf/scoped_actor.hpp>

#include "tests/support/check.hpp"
#include "tests/support/test_ops.hpp"

namespace troupe::test {

/// An application's actor system with one scheduler thread, so that a handler that blocks hangs it.
struct ActorApplication {
  struct Config : caf::actor_system_config {
    Config() {
      configure(*this);
      set("scheduler.max-threads", 1);
    }
  };

  template <class Result, class Receiver, class Request>
  Result ask(const Receiver& receiver, Request request) {
    Result result{};
    self->request(receiver, std::chrono::minutes(1), std::move(request))
        .receive([&](Result& given) { result = std::move(given); },
                 [&](const caf::error& error) { FAIL(system.render(error)); });
    return result;
  }

  /// The next result of a request that `self` has sent.
  template <class Result>
  Result next() const {
    Result result;
    self->receive([&](Result& given) { result = std::move(given); },
                  caf::after(std::chrono::minutes(1)) >> [] { FAIL("no result came"); });
    return result;
  }

  Config config;
  caf::actor_system system{config};
  caf::scoped_actor self{system};
};

}  // namespace troupe::test
