cmake_minimum_required(VERSION 3.25)
project(app CUDA)

add_executable(app app.cu)
enable_testing()
add_test(NAME app COMMAND app)
