# `make install` has CMake read this file inside llama.cpp's project, and so does benchmarks/build_llama_server.sh.

# llama-cpp-python turns the `common` library on, and never ships it. A plain variable hides that cached setting.
if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    set(LLAMA_BUILD_COMMON OFF)
endif()

# With its tuning for AMD's CPUs, GCC makes slow loops of attention. The instruction set stays the native one.
function(tune_cpu_kernels)
    if(TARGET ggml-cpu AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
        target_compile_options(ggml-cpu PRIVATE -mtune=generic -funroll-loops -fno-trapping-math)
    endif()
endfunction()
cmake_language(DEFER CALL tune_cpu_kernels)
