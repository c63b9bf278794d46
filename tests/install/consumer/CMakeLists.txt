# An outside project. It takes nearmost from the folder SOURCE, or else finds the installed version WANTED.
cmake_minimum_required(VERSION 3.20)
project(consumer C CXX)

if(SOURCE)
  include(FetchContent)
  FetchContent_Declare(nearmost SOURCE_DIR ${SOURCE})
  FetchContent_MakeAvailable(nearmost)
else()
  find_package(nearmost ${WANTED} REQUIRED)
endif()

foreach(language c cpp)
  foreach(library nearmost static)
    add_executable(${language}_${library} program.${language})
    target_link_libraries(${language}_${library} PRIVATE nearmost::${library})
  endforeach()
endforeach()
