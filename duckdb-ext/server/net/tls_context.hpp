#pragma once

#include <openssl/ssl.h>

#include "server/attestation/instance_key.hpp"

namespace duckseal::server {

using TlsContext = Owned<SSL_CTX, SSL_CTX_free>;

/// TLS 1.3 under the instance's key. A client's certificate has to be the owner's, or one that the owner issued.
TlsContext MakeTlsContext(const attestation::InstanceKey& instance, X509* owner);

}  // namespace duckseal::server
