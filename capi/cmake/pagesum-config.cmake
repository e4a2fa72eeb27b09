# Gives pagesum::shared, pagesum::static, and pagesum::pagesum, which is the first of those there is.
# capi/install fills in the words between @ signs.
if(TARGET pagesum::pagesum)
  return()
endif()

# The real path, since /lib may be a link to /usr/lib, with no /include beside it.
get_filename_component(_pagesum_lib "${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
get_filename_component(_pagesum_include "${_pagesum_lib}/@TO_HEADERS@" ABSOLUTE)

# A distribution may ship either library without the other.
if(EXISTS "${_pagesum_lib}/libpagesum.a")
  add_library(pagesum::static STATIC IMPORTED)
  set_target_properties(pagesum::static PROPERTIES
    IMPORTED_LOCATION "${_pagesum_lib}/libpagesum.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_pagesum_include}"
    INTERFACE_LINK_LIBRARIES "@SYSTEM_LIBRARIES@")
  set(_pagesum_default pagesum::static)
endif()
if(EXISTS "${_pagesum_lib}/@SONAME@")
  add_library(pagesum::shared SHARED IMPORTED)
  set_target_properties(pagesum::shared PROPERTIES
    IMPORTED_LOCATION "${_pagesum_lib}/@SONAME@"
    IMPORTED_SONAME "@SONAME@"
    INTERFACE_INCLUDE_DIRECTORIES "${_pagesum_include}")
  set(_pagesum_default pagesum::shared)
endif()

if(DEFINED _pagesum_default)
  add_library(pagesum::pagesum INTERFACE IMPORTED)
  set_target_properties(pagesum::pagesum PROPERTIES INTERFACE_LINK_LIBRARIES ${_pagesum_default})
else()
  set(pagesum_FOUND FALSE)
  set(pagesum_NOT_FOUND_MESSAGE "${_pagesum_lib} holds no libpagesum")
endif()
unset(_pagesum_default)
unset(_pagesum_include)
unset(_pagesum_lib)
