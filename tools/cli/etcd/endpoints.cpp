#include "etcd/endpoints.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>

#include "support/flags.hpp"

namespace troupe::cli {
namespace {

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

EtcdEndpoint parse_endpoint(const std::string& text, bool has_credentials) {
  std::string_view rest = text;
  while (remove_prefix(rest, " ")) continue;
  const bool uses_tls =
      remove_prefix(rest, "https://") || (!remove_prefix(rest, "http://") && has_credentials);
  rest = rest.substr(0, rest.find_last_not_of("/ ") + 1);
  const std::size_t colon = rest.rfind(':');
  std::string_view host = rest.substr(0, colon);
  const std::string_view port = colon == std::string_view::npos ? "" : rest.substr(colon + 1);
  const bool has_brackets = host.ends_with(']') && remove_prefix(host, "[");
  if (has_brackets) host.remove_suffix(1);
  const auto fits_host = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view(has_brackets ? ":.%" : ".-_").find(static_cast<char>(letter)) !=
               std::string_view::npos;
  };
  std::uint16_t number = 0;
  const char* end = std::from_chars(port.data(), port.data() + port.size(), number).ptr;
  if (host.empty() || !std::ranges::all_of(host, fits_host) || number == 0 ||
      end != port.data() + port.size()) {
    throw Error(
        Code::invalid_argument,
        fmt::format("--etcd: '{}' is not HOST:PORT, http://HOST:PORT or https://HOST:PORT", text));
  }
  return {std::string(host), std::to_string(number), uses_tls};
}

std::string flag_or_variable(const std::string& flag, const char* variable) {
  const char* value = secure_getenv(variable);
  return flag.empty() && value != nullptr ? value : flag;
}

}  // namespace

std::string EtcdEndpoint::address() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + port;
}

EtcdOptions etcd_options(const TrainFlags& flags) {
  EtcdOptions options{.ca_file = flag_or_variable(flags.etcd_cacert, "ETCDCTL_CACERT"),
                      .certificate_file = flag_or_variable(flags.etcd_cert, "ETCDCTL_CERT"),
                      // The variable holds the key of another certificate than the flag's.
                      .key_file = flags.etcd_cert.empty()
                                      ? flag_or_variable(flags.etcd_key, "ETCDCTL_KEY")
                                      : flags.etcd_key};
  if (options.certificate_file.empty() && !options.key_file.empty()) {
    throw Error(Code::invalid_argument,
                "--etcd-key or ETCDCTL_KEY needs its certificate in --etcd-cert");
  }
  if (options.ca_file.empty()) options.ca_file = flags.tls;
  if (options.certificate_file.empty()) options.certificate_file = flags.tls;
  if (options.key_file.empty()) options.key_file = options.certificate_file;
  const bool has_credentials = !options.ca_file.empty() || !options.certificate_file.empty();
  for (const std::string& text : flags.etcd) {
    options.endpoints.push_back(parse_endpoint(text, has_credentials));
  }
  if (options.endpoints.empty()) throw Error(Code::invalid_argument, "--etcd names no endpoint");
  const bool has_tls_flag = !flags.etcd_cacert.empty() || !flags.etcd_cert.empty();
  if (has_tls_flag && !std::ranges::all_of(options.endpoints, &EtcdEndpoint::uses_tls)) {
    throw Error(Code::invalid_argument,
                "--etcd-cacert and --etcd-cert ask for TLS, but --etcd has an http:// endpoint; "
                "write https://, or leave those flags out");
  }
  return options;
}

}  // namespace troupe::cli
