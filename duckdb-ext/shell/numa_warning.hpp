#pragma once

namespace duckseal {

/// Warns on stderr if this is DuckDB's shell, no launcher chose its CPUs, and they span NUMA nodes.
void WarnIfCpusSpanNodes();

}  // namespace duckseal
