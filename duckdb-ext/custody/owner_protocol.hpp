#pragma once

// The owner's requests and their answers, without the framing. docs/formats.md describes them.

#include <string>
#include <variant>
#include <vector>

#include "custody/custodian.hpp"

namespace duckseal::custody {

/// The startup parameter that marks the owner's connection. Its value is the version of the protocol.
constexpr const char* kOwnerParameter = "duckseal_owner";

struct LockRequest {};
struct StatusRequest {};
using OwnerRequest = std::variant<LockRequest, StatusRequest, Release>;

/// A lock is the same in every version, so that any release can lock any server.
OwnerRequest ParseOwnerRequest(const std::string& version, char type, Bytes body);

/// The body of the answer to a request that was carried out.
std::string OwnerAnswer(Bytes outcome, const std::vector<std::string>& warnings,
                        const std::vector<TableStatus>& resident);

}  // namespace duckseal::custody
