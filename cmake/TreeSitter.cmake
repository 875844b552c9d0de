# Defines tilec_tree_sitter: tree-sitter's C runtime and its Python grammar, built from the source
# packages that their makers publish on PyPI. Packagers can name their own copies instead.
set(TILEC_TREE_SITTER_DIR "" CACHE PATH "tree-sitter's lib/ folder, with src/ and include/")
set(TILEC_PYTHON_GRAMMAR_DIR "" CACHE PATH "tree-sitter-python's folder, with src/parser.c")
set(TILEC_DOWNLOAD_DIR "${CMAKE_CURRENT_BINARY_DIR}/downloads" CACHE PATH "Where archives are kept")

function(_tilec_unpack requirement stem sha256)
  set(archive "${TILEC_DOWNLOAD_DIR}/${stem}.tar.gz")
  if(NOT EXISTS "${archive}")
    find_package(Python3 REQUIRED COMPONENTS Interpreter)
    message(STATUS "Downloading ${requirement}")
    set(pin "${CMAKE_CURRENT_BINARY_DIR}/${stem}.txt")
    file(WRITE "${pin}" "${requirement} --hash=sha256:${sha256}\n")
    execute_process(
      COMMAND "${Python3_EXECUTABLE}" -m pip download --quiet --no-deps --require-hashes
              --no-binary tree-sitter,tree-sitter-python -r "${pin}" -d "${TILEC_DOWNLOAD_DIR}"
      COMMAND_ERROR_IS_FATAL ANY)
  endif()
  file(SHA256 "${archive}" found)
  if(NOT found STREQUAL sha256)
    message(FATAL_ERROR "${archive} has SHA-256 ${found}, not ${sha256}")
  endif()
  if(NOT EXISTS "${CMAKE_CURRENT_BINARY_DIR}/${stem}")
    file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
endfunction()

set(_runtime "${TILEC_TREE_SITTER_DIR}")
set(_runtime_top "${_runtime}/..")
if(NOT _runtime)
  _tilec_unpack(tree-sitter==0.24.0 tree-sitter-0.24.0
                abd95af65ca2f4f7eca356343391ed669e764f37748b5352946f00f7fc78e734)
  set(_runtime "${CMAKE_CURRENT_BINARY_DIR}/tree-sitter-0.24.0/tree_sitter/core/lib")
  set(_runtime_top "${CMAKE_CURRENT_BINARY_DIR}/tree-sitter-0.24.0")
endif()
set(_grammar "${TILEC_PYTHON_GRAMMAR_DIR}")
if(NOT _grammar)
  _tilec_unpack(tree-sitter-python==0.23.6 tree_sitter_python-0.23.6
                354bfa0a2f9217431764a631516f85173e9711af2c13dbd796a8815acfe505d9)
  set(_grammar "${CMAKE_CURRENT_BINARY_DIR}/tree_sitter_python-0.23.6")
endif()

# The grammar's package leaves out the headers that it includes as tree_sitter/*.h.
set(_headers "${CMAKE_CURRENT_BINARY_DIR}/grammar-headers")
file(COPY "${_runtime}/src/" DESTINATION "${_headers}/tree_sitter" FILES_MATCHING PATTERN "*.h")

add_library(tilec_tree_sitter STATIC
  "${_runtime}/src/lib.c" "${_grammar}/src/parser.c" "${_grammar}/src/scanner.c")
target_include_directories(tilec_tree_sitter SYSTEM PUBLIC "${_runtime}/include"
                           PRIVATE "${_runtime}/src" "${_headers}")
