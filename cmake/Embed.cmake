# cmake -DROOT=src -DFILES=a;b -DOUTPUT=embedded.cpp -P Embed.cmake
# Writes the definition of tilec::embedded_files().
set(entries "")
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" text)
  string(APPEND entries "    {\"${path}\", R\"embedded(${text})embedded\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"support/embedded.hpp\"

using namespace std::string_view_literals;

static constexpr tilec::EmbeddedFile kFiles[] = {
${entries}};

std::span<const tilec::EmbeddedFile> tilec::embedded_files() { return kFiles; }
")
