#pragma once

#include <memory>
#include <string>

#include "troupe/export.hpp"

namespace troupe {

struct NodeOptions {
  /// Port 0 picks a free one.
  std::string listen = "127.0.0.1:0";
  /// As in ContextOptions.
  int threads = 0;
  /// Allows an address other than loopback. Whoever can reach it can then compute on this machine.
  bool insecure = false;
};

/// Offers this process's devices to contexts in other processes, for as long as it exists.
class TROUPE_API Node {
 public:
  explicit Node(const NodeOptions& options = {});
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  /// "HOST:PORT", for Context::connect.
  std::string address() const;

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace troupe
