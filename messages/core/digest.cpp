#include "messages/core/digest.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "messages/core/buffer.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

std::string digest_of(const Tensor& tensor) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  const auto check = [](bool succeeded) {
    if (!succeeded) fail(Code::internal, "OpenSSL cannot compute SHA-256");
  };
  const auto add = [&](const void* bytes, std::uint64_t size) {
    check(EVP_DigestUpdate(hash.get(), &size, sizeof size) == 1 &&
          EVP_DigestUpdate(hash.get(), bytes, size) == 1);
  };
  check(hash && EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr) == 1);
  const std::string type = to_string(type_of(tensor));
  add(type.data(), type.size());
  if (tensor.dtype() == DType::string) {
    for (const std::string& text : tensor.values<std::string>()) add(text.data(), text.size());
  } else {
    add(tensor.data(), tensor.byte_size());
  }
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  auto* bytes = reinterpret_cast<unsigned char*>(digest.data());
  check(EVP_DigestFinal_ex(hash.get(), bytes, nullptr) == 1);
  return digest;
}

}  // namespace troupe
