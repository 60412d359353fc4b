#include "sql/api.hpp"

namespace duckseal {

Secret ReadWholeFile(cxx::Context& context, const std::string& path, uint64_t largest) {
  const cxx::FileSystem files = context.GetFileSystem();
  if (!files.Exists(path))
    throw Error("there is no such file. Check the path; under Gramine it must be in a data folder");
  cxx::FileHandle file = files.OpenFile(path, {cxx::FileFlags::READ});
  const auto size = static_cast<uint64_t>(file.Size());
  if (size > largest) throw Error("it is too large to be that kind of file");
  Secret bytes(size);
  if (size > 0) file.ReadAt(bytes.Data(), size, 0);
  return bytes;
}

}  // namespace duckseal
