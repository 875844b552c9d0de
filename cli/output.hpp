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

/// What an earlier run left for the library `name` in `folder`, and `files` do not replace: the
/// code of a target that was dropped, or a part of another release's runtime.
std::vector<std::string> stale_files(const std::string& folder, const std::string& name,
                                     const std::vector<OutputFile>& files);

/// Writes every file or, if one cannot be written, none. A file keeps its time if it is unchanged,
/// or if only the line numbers in its comments have moved.
/// The last is absent while the others take their places, so it vouches for them; `renew_last`
/// writes it even if nothing has changed. The `stale` ones are removed with the same care.
void write_files(const std::vector<OutputFile>& files, const std::vector<std::string>& stale,
                 bool renew_last);

/// A Make rule that says `target` depends on these files, and that they may be deleted.
std::string dependency_rule(const std::string& target, const std::vector<std::string>& sources);

}  // namespace tilec::cli
