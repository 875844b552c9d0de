# cmake -DROOT=src -DFILES=a;b -DFUNCTION=embedded_files -DOUTPUT=embedded.cpp -P Embed.cmake
# Writes the definition of a function of support/embedded.hpp.
set(entries "")
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" text)
  string(APPEND entries "    {\"${path}\", R\"embedded(${text})embedded\"sv},\n")
endforeach()
list(LENGTH FILES count)
file(WRITE "${OUTPUT}" "#include <array>

#include \"support/embedded.hpp\"

using namespace std::string_view_literals;

static constexpr std::array<tilec::EmbeddedFile, ${count}> kFiles = {{
${entries}}};

std::span<const tilec::EmbeddedFile> tilec::${FUNCTION}() { return kFiles; }
")
