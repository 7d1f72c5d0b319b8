// OpenCL: each work-group sums its part of an array in local memory.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { kGroups = 8, kGroupSize = 128, kCount = kGroups * kGroupSize };

static const char* source =
    "kernel void sum(global const int* in, global int* out, local int* part) {\n"
    "  const int id = get_local_id(0);\n"
    "  part[id] = in[get_global_id(0)];\n"
    "  for (int half_size = get_local_size(0) / 2; half_size > 0; half_size /= 2) {\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    if (id < half_size)\n"
    "      part[id] += part[id + half_size];\n"
    "  }\n"
    "  if (id == 0)\n"
    "    out[get_group_id(0)] = part[0];\n"
    "}\n";

static void check(cl_int status) {
  if (status == CL_SUCCESS)
    return;
  fprintf(stderr, "OpenCL error %d\n", status);
  exit(1);
}

int main(void) {
  int values[kCount], sums[kGroups];
  for (int i = 0; i < kCount; ++i)
    values[i] = i;

  cl_platform_id platform;
  cl_device_id device;
  check(clGetPlatformIDs(1, &platform, NULL));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  check(clBuildProgram(program, 1, &device, "", NULL, NULL));

  cl_kernel kernel = clCreateKernel(program, "sum", NULL);
  cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
  cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof sums, NULL, NULL);
  check(clSetKernelArg(kernel, 0, sizeof in, &in));
  check(clSetKernelArg(kernel, 1, sizeof out, &out));
  check(clSetKernelArg(kernel, 2, kGroupSize * sizeof(int), NULL));
  const size_t global = kCount, local = kGroupSize;
  check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
  check(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof sums, sums, 0, NULL, NULL));

  for (int i = 0; i < kCount; ++i)
    sums[i / kGroupSize] -= i;
  for (int group = 0; group < kGroups; ++group)
    if (sums[group] != 0)
      return puts("wrong sum"), 1;
  puts("ok");
}
