#pragma once

#include <string>
#include <vector>

namespace tilec::cli {

struct OutputFile {
  std::string path;
  std::string text;
};

/// Whether tilec may write this path: there is nothing there, or something that it wrote.
bool may_overwrite(const std::string& path);

/// Writes every file or, if one cannot be written, none. A file that is unchanged keeps its time.
/// The last is absent while the others take their places, so it vouches for them; `renew_last`
/// writes it even if nothing has changed.
void write_files(const std::vector<OutputFile>& files, bool renew_last);

/// A Make rule that says `target` depends on these files, and that they may be deleted.
std::string dependency_rule(const std::string& target, const std::vector<std::string>& sources);

}  // namespace tilec::cli
