// The entry point of a shell deployment. Gramine takes a program's arguments either from the manifest or from the host,
// never from both. This program puts ours in front of the host's, and becomes the unmodified DuckDB.

#include <unistd.h>

#include <cstdio>
#include <vector>

int main(int argc, char** argv) {
  std::vector<const char*> arguments = {"duckdb", "-unsigned", "-cmd", ".read /.duckseal/init.sql"};
  arguments.insert(arguments.end(), argv + (argc > 0 ? 1 : 0), argv + argc);
  arguments.push_back(nullptr);
  execv("/.duckseal/duckdb", const_cast<char* const*>(arguments.data()));
  std::perror("duckseal: cannot start DuckDB");
  return 1;
}
