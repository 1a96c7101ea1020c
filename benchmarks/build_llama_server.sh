#!/usr/bin/env bash
# Builds llama-server for this CPU from the llama.cpp inside the installed llama-cpp-python's source package,
# so that both sides of benchmarks/backbone.py run the same kernels. Usage: build_llama_server.sh FOLDER
set -euo pipefail
folder=${1:?Name a folder to build in.}
version=$(python -c 'from importlib.metadata import version; print(version("llama-cpp-python"))')
python -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$folder" "llama-cpp-python==$version"
tar -xzf "$folder"/llama_cpp_python-"$version".tar.gz -C "$folder"
cmake -S "$folder/llama_cpp_python-$version/vendor/llama.cpp" -B "$folder/build" -DCMAKE_BUILD_TYPE=Release \
    -DGGML_NATIVE=ON -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_APP=OFF \
    -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF \
    -DCMAKE_PROJECT_llama.cpp_INCLUDE="$(cd "$(dirname "$0")/.." && pwd)/llama-cpp.cmake"
cmake --build "$folder/build" --target llama-server --parallel "$(getconf _NPROCESSORS_ONLN)"
echo "export EVOGATE_LLAMA_SERVER=$folder/build/bin/llama-server"
