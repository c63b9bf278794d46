# Writes one GPU program as C arrays: its OpenCL source with the includes put in place, and its fatbin if it has one.
# The source is cut into strings at each include, so that the linker keeps one copy of the text that programs share.

string(ASCII 1 cut)

function(expand file result)
  set(text "")
  get_property(seen GLOBAL PROPERTY "seen_${file}")
  if(NOT seen)
    set_property(GLOBAL PROPERTY "seen_${file}" TRUE)
    file(READ ${ROOT}/${file} text)
    set_property(GLOBAL APPEND PROPERTY read ${ROOT}/${file})
    while(text MATCHES "#include \"([^\"]+)\"")
      set(directive "${CMAKE_MATCH_0}")
      expand(${CMAKE_MATCH_1} included)
      string(REPLACE "${directive}" "${cut}${included}${cut}" text "${text}")
    endwhile()
  endif()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

set(strings "")
if(TARGETS STREQUAL "common")
  expand(${FILE} source)
  string(REGEX REPLACE "([^=,]+)=([^,]+),?" "#define \\1 \\2\n" definitions "${MACROS}")
  string(REGEX REPLACE "${cut}[${cut}\n]*" "\n${cut}" source "${definitions}${cut}${source}")
  string(HEX "${source}" source)
  string(REGEX REPLACE ".." "\\\\x\\0" source "${source}")
  string(REPLACE "\\x01" "\",\n\"" strings "\"${source}\", ")
endif()
set(image "")
if(FATBIN)
  file(READ ${FATBIN} image HEX)
endif()

get_property(read GLOBAL PROPERTY read)
set(rule ${OUTPUT}: ${ROOT}/${FILE} ${read})
list(TRANSFORM rule REPLACE " " "\\\\ ")
list(JOIN rule " " rule)
file(WRITE ${OUTPUT}.d "${rule}\n")

string(REGEX REPLACE ".." "0x\\0," bytes "${image}")
file(WRITE ${OUTPUT} "#pragma GCC diagnostic ignored \"-Woverlength-strings\"
const char *const ${NAME}_source[] = {${strings}0};
_Alignas(16) const unsigned char ${NAME}_image[] = {${bytes}0};
")
