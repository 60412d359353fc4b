#pragma once

#include <optional>
#include <string>

#include "core/crypto/secret.hpp"

namespace duckseal {

std::string Hex(Bytes bytes);
std::string Base64(Bytes bytes);

/// The decoders return a Secret because keys pass through them. Malformed text gives nothing.
std::optional<Secret> FromHex(Bytes text);
std::optional<Secret> FromBase64(Bytes text);

}  // namespace duckseal
