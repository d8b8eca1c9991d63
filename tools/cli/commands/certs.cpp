#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <iostream>
#include <set>

#include "support/flags.hpp"

namespace troupe::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view ca_name = "authority";
constexpr int ca_days = 36500;
// Certificates are valid from a day ago, because clocks differ.
constexpr long backdating_s = 24L * 60 * 60;

template <class T>
using Owned = std::shared_ptr<T>;

void check(bool succeeded) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  throw Error(Code::internal, fmt::format("OpenSSL failed: {}", reason != nullptr ? reason : ""));
}

struct Identity {
  Owned<EVP_PKEY> key;
  Owned<X509> certificate;
};

void add_extension(X509* certificate, X509* issuer, int what, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const Owned<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, &context, what, value),
                                        X509_EXTENSION_free);
  check(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
}

/// Without a `ca`, it issues a self-signed CA certificate.
Identity issue(const std::string& name, int days, const Identity* ca) {
  const Identity made{{EVP_EC_gen("P-256"), EVP_PKEY_free}, {X509_new(), X509_free}};
  const Owned<BIGNUM> serial(BN_new(), BN_free);
  check(made.key && made.certificate && serial);
  const Identity& signer = ca != nullptr ? *ca : made;
  X509* certificate = made.certificate.get();
  X509* issuer = signer.certificate.get();
  check(X509_set_version(certificate, X509_VERSION_3) == 1 &&
        BN_rand(serial.get(), 127, BN_RAND_TOP_ANY, BN_RAND_BOTTOM_ANY) == 1 &&
        BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -backdating_s) != nullptr &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, nullptr) != nullptr &&
        X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                                   reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1,
                                   0) == 1 &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
        X509_set_pubkey(certificate, made.key.get()) == 1);
  add_extension(certificate, issuer, NID_subject_key_identifier, "hash");
  add_extension(certificate, issuer, NID_authority_key_identifier, "keyid");
  if (ca == nullptr) {
    add_extension(certificate, issuer, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
    add_extension(certificate, issuer, NID_key_usage, "critical,keyCertSign");
  } else {
    add_extension(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE");
    add_extension(certificate, issuer, NID_ext_key_usage, "serverAuth,clientAuth");
  }
  check(X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0);
  return made;
}

[[noreturn]] void fail_to_write(const fs::path& path) {
  const int error = errno;
  throw Error(error == EEXIST ? Code::already_exists : Code::permission_denied,
              fmt::format("{}: cannot write it: {}", path.string(),
                          std::generic_category().message(error)));
}

/// Only its owner may read the file, and none is ever replaced.
void save(const fs::path& path, const Identity& identity, const Identity* ca) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) fail_to_write(path);
  const Owned<BIO> file(BIO_new_fd(descriptor, BIO_CLOSE), BIO_free);
  if (!file ||
      PEM_write_bio_PrivateKey(file.get(), identity.key.get(), nullptr, nullptr, 0, nullptr,
                               nullptr) != 1 ||
      PEM_write_bio_X509(file.get(), identity.certificate.get()) != 1 ||
      (ca != nullptr && PEM_write_bio_X509(file.get(), ca->certificate.get()) != 1) ||
      fsync(descriptor) != 0) {
    const int error = errno;
    unlink(path.c_str());
    errno = error;
    fail_to_write(path);
  }
  std::cout << path.string() << '\n';
}

Identity load_ca(const fs::path& path) {
  const Owned<BIO> file(BIO_new_file(path.c_str(), "r"), BIO_free);
  Identity identity;
  if (file) {
    identity = {{PEM_read_bio_PrivateKey(file.get(), nullptr, nullptr, nullptr), EVP_PKEY_free},
                {PEM_read_bio_X509(file.get(), nullptr, nullptr, nullptr), X509_free}};
  }
  if (identity.key && identity.certificate) return identity;
  throw Error(Code::invalid_argument,
              path.string() + ": cannot read a key and then a certificate from it");
}

fs::path file_of(const CertsFlags& flags, std::string_view name) {
  return fs::path(flags.folder) / fmt::format("{}.pem", name);
}

void check_names(const CertsFlags& flags) {
  std::set<std::string, std::less<>> seen{std::string(ca_name)};
  for (const std::string& name : flags.members) {
    if (name.empty() || name.size() > 64 || name.find('/') != std::string::npos ||
        !seen.insert(name).second) {
      throw Error(
          Code::invalid_argument,
          fmt::format(
              "'{}' cannot name a member: a name has 1 to 64 bytes and no slash, and is used once",
              name));
    }
    if (std::error_code ignored; fs::exists(file_of(flags, name), ignored)) {
      throw Error(Code::already_exists, file_of(flags, name).string() + " exists already");
    }
  }
}

}  // namespace

void make_certificates(const CertsFlags& flags) {
  check_names(flags);
  // If this fails, so does writing a file there, which says why.
  std::error_code ignored;
  fs::create_directories(flags.folder, ignored);
  const fs::path ca_file = file_of(flags, ca_name);
  if (!fs::exists(ca_file, ignored)) {
    save(ca_file, issue("Troupe cluster authority", ca_days, nullptr), nullptr);
  }
  const Identity ca = load_ca(ca_file);
  for (const std::string& name : flags.members) {
    save(file_of(flags, name), issue(name, flags.days, &ca), &ca);
  }
}

}  // namespace troupe::cli
