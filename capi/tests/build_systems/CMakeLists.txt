cmake_minimum_required(VERSION 3.13)
project(consumer C)

find_package(pagesum 999 QUIET)
if(pagesum_FOUND)
  message(FATAL_ERROR "an older release passed for a newer one")
endif()
find_package(pagesum 0.1 REQUIRED)

foreach(kind shared static pagesum)
  add_executable(${kind} ../../examples/check_file.c)
  target_link_libraries(${kind} PRIVATE pagesum::${kind})
endforeach()
