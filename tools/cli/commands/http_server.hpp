#pragma once

#include <functional>
#include <memory>
#include <string>

namespace troupe::cli {

/// Answers GET and HEAD with plain text, on a thread of its own. A connection gets one answer.
class HttpServer {
 public:
  struct Page {
    unsigned status = 200;
    std::string body;
  };
  /// Is given a path without its query. What it throws is answered with 503.
  using Handler = std::function<Page(std::string_view path)>;

  /// Throws if it cannot listen at "HOST:PORT".
  HttpServer(const std::string& address, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  /// The address that it listens on, with the actual port.
  std::string address() const;

 private:
  class Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace troupe::cli
