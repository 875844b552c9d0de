# Installs into `notices` the licences of the libraries that are compiled into tilec. Each comes from
# that library's own package, and a packager can name another file in TILEC_LICENSE_<library>.
function(_tilec_install_notice library)
  find_file(TILEC_LICENSE_${library} NAMES LICENSE LICENSE.MIT copyright PATHS ${ARGN}
            NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH DOC "The licence notice of ${library}")
  if(TILEC_LICENSE_${library})
    install(FILES "${TILEC_LICENSE_${library}}" DESTINATION "${notices}" RENAME ${library}.txt)
  else()
    message(WARNING "Packages will lack the licence notice of ${library}; "
                    "set TILEC_LICENSE_${library} to its file")
  endif()
endfunction()

_tilec_install_notice(tree-sitter "${_runtime_top}")
_tilec_install_notice(ICU "${_runtime}/src/unicode")
_tilec_install_notice(tree-sitter-python "${_grammar}")
_tilec_install_notice(CLI11 /usr/share/doc/libcli11-dev /usr/share/licenses/cli11
                      /usr/share/licenses/cli11-devel)
_tilec_install_notice(nlohmann-json /usr/share/doc/nlohmann-json3-dev
                      /usr/share/licenses/nlohmann-json /usr/share/licenses/json-devel)
