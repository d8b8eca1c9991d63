#pragma once

#include "troupe/actors.hpp"
//
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <caf/typed_response_promise.hpp>

#include "actors/support/actor.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/context_impl.hpp"

namespace troupe {

template <class Interface>
using ServerHandle = AlsoAccepts<Interface, RequestEnded, InspectChild>;

/// The base of the actors that serve an application's requests. It tracks the running ones, cancels
/// them, and responds to each once. It owns a context, which Troupe's own threads must not, so its
/// name keeps it from running inline.
template <class Interface>
class RequestServer : public ServerHandle<Interface>::base {
 public:
  using Behavior = typename ServerHandle<Interface>::behavior_type;

  static constexpr std::size_t max_requests = 1024;

  /// `kind` is what reports call it.
  RequestServer(caf::actor_config& config, const char* kind, ContextImplPtr context)
      : ServerHandle<Interface>::base(config), kind_(kind), context_(std::move(context)) {}

  const char* name() const override { return "troupe_server"; }

  void on_exit() override {
    while (!running_.empty()) {
      running_.begin()->second.stop.request_stop();
      finish_request(running_.begin()->first,
                     {Code::cancelled, "the actor that served it has exited"});
    }
    // Handles may keep the actor itself for longer.
    context_.reset();
  }

 protected:
  /// A request that has been started.
  template <class Result>
  struct Started {
    Future<> done;
    /// Completes the result, whose status and tag are set.
    std::function<void(Result&)> complete;
  };

  template <class... Handlers>
  Behavior behavior_with(Handlers... handlers) {
    this->set_default_handler(caf::drop);
    this->set_error_handler([](caf::error&) {});
    this->set_down_handler([this](caf::down_msg& down) { cancel(down.source, {}); });
    return {
        std::move(handlers)...,
        [this](const RequestEnded& ended) {
          finish_request(ended.request, Status(running_.at(ended.request).done.status()));
        },
        [this](const CancelRequest& request) { cancel(sender(), request.tag); },
        [this](const InspectChild& request) { report_on_self(request); },
    };
  }

  /// Calls `start` with the options of `request`, and responds when the future is ready.
  template <class Result, class Request, class Start>
  caf::typed_response_promise<Result> serve(const Request& request, CallOptions options,
                                            Start start) {
    // Making the promise moves the sender out of the message.
    const caf::actor_addr requester = sender();
    auto promise = this->template make_response_promise<Result>();
    const std::stop_source stop;
    options.timeout = request.timeout;
    options.stop = stop.get_token();
    Started<Result> started;
    const Status refusal = catch_status([&] {
      if (running_.size() >= max_requests) {
        fail(Code::resource_exhausted, "{} calls are running", max_requests);
      }
      // A Scope on this scheduler thread would belong to some other actor.
      started = start(context_->defaults().with(options, *context_));
    });
    if (!refusal.ok()) {
      promise.deliver(Result{.status = refusal, .tag = request.tag});
      return promise;
    }
    const auto respond = [promise, tag = request.tag,
                          complete = std::move(started.complete)](const Status& status) mutable {
      Result result{.status = status, .tag = tag};
      if (complete) complete(result);
      promise.deliver(std::move(result));
    };
    track({requester, request.tag, stop, started.done, respond});
    return promise;
  }

  const ContextImplPtr& context_impl() const { return context_; }
  std::size_t running_requests() const { return running_.size(); }

 private:
  struct Running {
    caf::actor_addr requester;
    std::uint64_t tag = 0;
    std::stop_source stop;
    Future<> done;
    std::function<void(const Status&)> respond;
  };

  caf::actor_addr sender() { return caf::actor_cast<caf::actor_addr>(this->current_sender()); }

  void track(Running request) {
    if (request.requester && request_counts_[request.requester]++ == 0) {
      this->monitor(caf::actor_cast<caf::strong_actor_ptr>(request.requester));
    }
    const CallId id = next_id();
    request.done.then([id, self = ServerHandle<Interface>(this)](const Status&) {
      send_async(self, RequestEnded{id});
    });
    running_[id] = std::move(request);
  }

  void finish_request(CallId id, const Status& status) {
    const Running request = std::move(running_.extract(id).mapped());
    if (request.requester && --request_counts_[request.requester] == 0) {
      request_counts_.erase(request.requester);
      this->demonitor(request.requester);
    }
    request.respond(status);
  }

  void cancel(const caf::actor_addr& requester, std::optional<std::uint64_t> tag) {
    for (auto& [id, request] : running_) {
      if (request.requester == requester && tag.value_or(request.tag) == request.tag) {
        request.stop.request_stop();
      }
    }
  }

  void report_on_self(const InspectChild& request) {
    ReportBuilder& report = *request.report;
    if (report.target() != 0 && report.target() != this->id()) return;
    const char* state = running_.empty() ? "idle" : "calling";
    report.add(
        {this->id(), request.parent, kind_, state, this->mailbox().size() + running_.size()});
    if (report.message().kind == ActorMessage::Kind::kill) {
      const Status reason{Code::aborted, fmt::format("{} {} was killed", kind_, this->id())};
      context_->env().stats->record_exit({this->id(), kind_, state, reason}, this->clock().now());
      end_actor(ServerHandle<Interface>(this), reason);
    } else if (report.message().kind != ActorMessage::Kind::describe) {
      report.finish(
          {Code::invalid_argument, fmt::format("a {} does not take that message", kind_)});
    }
  }

  const char* kind_;
  ContextImplPtr context_;
  std::map<CallId, Running> running_;
  /// The number of running requests of each requester that it monitors.
  std::map<caf::actor_addr, int> request_counts_;
};

/// Starts a server as a child of its context's session.
template <class Server, class... Args>
auto spawn_server(const ContextImpl& context, const Args&... args) {
  if (!context.node().is_in_application_system()) {
    fail(Code::failed_precondition, "the context is not in an application's actor system");
  }
  return add_child(context.session().actor, context.env().system->spawn<Server>(args...));
}

}  // namespace troupe
