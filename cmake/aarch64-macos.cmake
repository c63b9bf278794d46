# A toolchain file for macOS on Apple's processors, with the PyPI package ziglang and Debian's llvm.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER python-zig cc -target aarch64-macos.11.0)
find_program(CMAKE_AR llvm-ar REQUIRED)
file(REAL_PATH ${CMAKE_AR} llvm_tool)
get_filename_component(llvm_folder ${llvm_tool} DIRECTORY)
find_program(CMAKE_RANLIB llvm-ranlib HINTS ${llvm_folder} REQUIRED)
find_program(CMAKE_INSTALL_NAME_TOOL llvm-install-name-tool HINTS ${llvm_folder} REQUIRED)
