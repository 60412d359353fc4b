#include "server/roles/pinned_rows.hpp"

#include <openssl/evp.h>

#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"
#include "engine/api.hpp"

namespace duckseal::roles {

std::string DigestOfRows(stores::JobDatabase& database, const std::string& relation, const std::vector<Column>& columns,
                         const Secret& salt) {
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> hash(EVP_MD_CTX_new());
  Check(hash && EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr) == 1, "begin a hash");
  const auto add = [&](Bytes bytes) { Check(EVP_DigestUpdate(hash.get(), bytes.data(), bytes.size()), "hash rows"); };
  add(salt.Reveal());

  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const Column& column : columns) names.push_back(SqlName(column.name));
  const std::string lines = "SELECT CAST(row(" + Join(names, ", ") + ") AS VARCHAR) || chr(10) FROM " + relation;
  database.Complete(database.Connection().Execute(lines), [&](const cxx::DataChunk& chunk) {
    const cxx::Vector vector = chunk.GetVector(0);
    const cxx::VectorView texts = FlatView(vector);
    for (size_t row = 0; row < chunk.GetRowCount(); row++) add(texts.Data<cxx::varchar_t>()[texts.SelAt(row)].view());
  });
  std::string digest(32, '\0');
  Check(EVP_DigestFinal_ex(hash.get(), Unsigned(digest.data()), nullptr), "end a hash");
  return Hex(digest);
}

}  // namespace duckseal::roles
