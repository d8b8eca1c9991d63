#include "etcd/client.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include "support/json.hpp"

namespace troupe::cli {
namespace {

/// A lease must outlast a frozen endpoint or two. Writes wait for etcd's disks as well.
constexpr std::chrono::milliseconds read_timeout{800};
constexpr std::chrono::milliseconds write_timeout{1500};
constexpr std::chrono::milliseconds revoke_timeout{300};

std::string to_base64(const std::string& bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::string from_base64(const std::string& text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  const int padding =
      static_cast<int>(text.ends_with('=')) + static_cast<int>(text.ends_with("=="));
  if (size < padding) throw std::invalid_argument("a value is not base64");
  bytes.resize(size - padding);
  return bytes;
}

/// The gateway writes 64-bit numbers as strings, and leaves out zeros.
std::int64_t integer_in(const Json& json, const char* key) {
  return std::stoll(json.value(key, "0"));
}

EtcdLease lease_in(const Json& answer) {
  const std::chrono::seconds time_to_live(integer_in(answer, "TTL"));
  return {time_to_live.count() > 0 ? integer_in(answer, "ID") : 0, time_to_live,
          integer_in(answer.at("header"), "revision")};
}

EtcdSnapshot snapshot_in(const Json& answer) {
  EtcdSnapshot snapshot{integer_in(answer.at("header"), "revision")};
  for (const Json& response : answer.value("responses", Json::array())) {
    for (const Json& entry :
         response.value("response_range", Json::object()).value("kvs", Json::array())) {
      snapshot.entries.push_back({from_base64(entry.at("key")),
                                  from_base64(entry.value("value", "")),
                                  integer_in(entry, "mod_revision"), integer_in(entry, "lease")});
    }
  }
  return snapshot;
}

/// The fields of a request that has only strings.
Json fields(std::initializer_list<std::pair<const char*, std::string>> values) {
  Json object = Json::object();
  for (const auto& [name, value] : values) object[name] = value;
  return object;
}

Json request_of(const EtcdTransaction& transaction) {
  Json request = Json::object();
  const auto add = [&](const char* branch, const char* kind, const Json& operation) {
    request[branch].emplace_back()[kind] = operation;
  };
  for (const auto& [key, revision] : transaction.conditions) {
    request["compare"].push_back(fields(
        {{"key", to_base64(key)}, {"target", "MOD"}, {"mod_revision", std::to_string(revision)}}));
  }
  for (const EtcdEntry& entry : transaction.puts) {
    add("success", "request_put",
        fields({{"key", to_base64(entry.key)},
                {"value", to_base64(entry.value)},
                {"lease", std::to_string(entry.lease)}}));
  }
  for (const std::string& key : transaction.deletions) {
    add("success", "request_delete_range", fields({{"key", to_base64(key)}}));
  }
  for (const std::string& key : transaction.reads) {
    Json range = fields({{"key", to_base64(key)}});
    // '0' is the character after '/'.
    if (key.ends_with('/')) range["range_end"] = to_base64(key.substr(0, key.size() - 1) + '0');
    for (const char* branch : {"success", "failure"}) add(branch, "request_range", range);
  }
  return request;
}

/// Throws the error that the response holds, if any.
Json answer_in(const EtcdConnection::Response& response) {
  // A stream's response has one line for each message.
  Json answer = Json::parse(response.body.substr(0, response.body.find('\n')), nullptr, false);
  if (response.status == 200 && answer.is_object() && !answer.contains("error")) return answer;
  if (!answer.is_object()) {
    // A proxy in front of etcd answers with 502 to 504 while etcd is down.
    if (response.status >= 500)
      throw Error(Code::unavailable, fmt::format("HTTP status {}", response.status));
    throw Error(
        Code::failed_precondition,
        fmt::format("it does not answer as etcd's JSON gateway does (HTTP status {}); give "
                    "--etcd the client port of etcd 3.4 or later, with --enable-grpc-gateway",
                    response.status));
  }
  const Json& error = answer.value("error", Json()).is_object() ? answer["error"] : answer;
  // gRPC's codes have the numbers of ours.
  const auto code = static_cast<Code>(error.value("code", error.value("grpc_code", 0)));
  const bool is_refusal = code == Code::invalid_argument || code == Code::permission_denied ||
                          code == Code::unauthenticated;
  throw Error(is_refusal ? code : Code::unavailable, error.value("message", "it reports an error"));
}

}  // namespace

EtcdEntry EtcdSnapshot::at(const std::string& key) const {
  const auto found = std::ranges::find(entries, key, &EtcdEntry::key);
  return found == entries.end() ? EtcdEntry{key} : *found;
}

EtcdClient::EtcdClient(const EtcdOptions& options, std::stop_token stop)
    : failures_(options.endpoints.size()), stop_(std::move(stop)) {
  for (const EtcdEndpoint& endpoint : options.endpoints)
    connections_.emplace_back(endpoint, options);
}

template <class Read>
auto EtcdClient::call(const std::string& path, const std::string& body,
                      std::chrono::milliseconds timeout, const std::stop_token& stop,
                      const Read& read) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (std::size_t tries = 0; tries < connections_.size(); ++tries) {
    EtcdConnection& connection = connections_[current_];
    Status& status = failures_[current_];
    status = {};
    try {
      return read(answer_in(connection.post(path, body, deadline, stop)));
    } catch (const Error& error) {
      status = error.status();
    } catch (const std::exception& error) {
      status = {Code::unavailable, fmt::format("its answer cannot be read: {}", error.what())};
    }
    if (stop.stop_requested()) break;
    current_ = (current_ + 1) % connections_.size();
    if (std::chrono::steady_clock::now() >= deadline) break;
  }
  throw Error(joined_failures());
}

Status EtcdClient::joined_failures() const {
  Status joined{Code::unavailable};
  for (std::size_t i = 0; i < failures_.size(); ++i) {
    if (failures_[i].ok()) continue;
    if (joined.code == Code::unavailable) joined.code = failures_[i].code;
    joined.message += fmt::format("{}etcd at {}: {}", joined.message.empty() ? "" : "; ",
                                  connections_[i].endpoint().address(), failures_[i].message);
  }
  return joined;
}

EtcdLease EtcdClient::grant(std::chrono::seconds time_to_live) {
  return call("/v3/lease/grant", fields({{"TTL", std::to_string(time_to_live.count())}}).dump(),
              write_timeout, stop_, lease_in);
}

EtcdLease EtcdClient::keep_alive(std::int64_t lease) {
  return call("/v3/lease/keepalive", fields({{"ID", std::to_string(lease)}}).dump(), read_timeout,
              stop_, [](const Json& answer) { return lease_in(answer.at("result")); });
}

void EtcdClient::revoke(std::int64_t lease) {
  call("/v3/lease/revoke", fields({{"ID", std::to_string(lease)}}).dump(), revoke_timeout, {},
       [](const Json&) {});
}

EtcdSnapshot EtcdClient::commit(const EtcdTransaction& transaction) {
  const bool only_reads = transaction.puts.empty() && transaction.deletions.empty();
  return call("/v3/kv/txn", request_of(transaction).dump(),
              only_reads ? read_timeout : write_timeout, stop_, snapshot_in);
}

}  // namespace troupe::cli
