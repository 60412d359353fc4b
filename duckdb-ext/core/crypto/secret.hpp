#pragma once

#include <openssl/crypto.h>

#include <memory>
#include <utility>

#include "core/base/bytes.hpp"

namespace duckseal {

/// Key bytes. They are wiped on destruction, and cannot be copied or printed without saying `Reveal`.
class Secret {
 public:
  explicit Secret(size_t size = 0) : bytes_(std::make_unique<char[]>(size)), size_(size) {}
  explicit Secret(Bytes bytes) : Secret(bytes.size()) { bytes.copy(Data(), size_); }
  Secret(Secret&& other) noexcept : bytes_(std::move(other.bytes_)), size_(std::exchange(other.size_, 0)) {}
  Secret& operator=(Secret&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Secret() { OPENSSL_cleanse(bytes_.get(), size_); }

  Bytes Reveal() const { return {bytes_.get(), size_}; }
  char* Data() { return bytes_.get(); }
  size_t Size() const { return size_; }

  bool operator==(const Secret& other) const {
    return size_ == other.size_ && CRYPTO_memcmp(bytes_.get(), other.bytes_.get(), size_) == 0;
  }

 private:
  std::unique_ptr<char[]> bytes_;
  size_t size_;
};

using SharedSecret = std::shared_ptr<const Secret>;

inline SharedSecret Share(Secret secret) { return std::make_shared<const Secret>(std::move(secret)); }

}  // namespace duckseal
