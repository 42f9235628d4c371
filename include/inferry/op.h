/* The C ABI of custom operators; docs/guides/custom-op.md is the guide, and op.hpp a C++ wrapper.
 *
 * An operator is one table, in a plugin or in the application. The host checks each node against it, carries
 * it into every runtime, and saves what a reload needs. The rules of plugin.h hold here too. */
#ifndef INFERRY_OP_H
#define INFERRY_OP_H

#include "inferry/plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { INFERRY_INT, INFERRY_FLOAT, INFERRY_STRING, INFERRY_INTS, INFERRY_FLOATS };

/* A single number is a list of one. Only the member for `kind` is set. */
typedef struct inferry_attribute {
  const char* name;
  int32_t kind;
  int32_t required; /* In a declaration: there is no default. */
  size_t count;
  const int64_t* ints;
  const double* floats;
  const char* text;
} inferry_attribute;

/* The length of an axis: a plain number while `symbol` is 0; else only `combine` can compute with it. */
typedef struct inferry_dim {
  int64_t value;
  int64_t symbol;
} inferry_dim;

enum { INFERRY_ADD, INFERRY_SUBTRACT, INFERRY_MULTIPLY, INFERRY_FLOOR_DIVIDE, INFERRY_MIN, INFERRY_MAX };

#define INFERRY_MAX_RANK 8
typedef struct inferry_shape {
  size_t rank;
  inferry_dim dims[INFERRY_MAX_RANK];
} inferry_shape;

/* One node, as a callback sees it. */
typedef struct inferry_node inferry_node;
struct inferry_node {
  uint32_t struct_size;
  const inferry_attribute* attributes; /* All that the op declares, in that order, with defaults filled in. */
  size_t attribute_count;

  /* In the kernels, these have data, all in one of the op's types. In `create`, only the weights have. In
   * `lower`, only their names count. */
  const inferry_tensor* inputs;
  size_t input_count;
  const inferry_tensor* outputs;
  size_t output_count;

  int32_t on_gpu;    /* In `workspace`: it is asked for `cuda`, not for `cpu`. */
  void* workspace;   /* In the kernels: as many bytes as `workspace` asked for, on the kernel's device. */
  void* cuda_stream; /* In `cuda`. */
  int64_t opset;     /* In `lower`: the version of ONNX that the nodes must fit. */

  int (*fail)(const inferry_node* node, const char* message);
  inferry_dim (*combine)(const inferry_node* node, int operation, inferry_dim a, inferry_dim b);

  /* In `cpu`: calls `body` on the runtime's threads, for each block of work from 0 to below `count`. */
  void (*parallel_for)(const inferry_node* node, size_t count, void (*body)(void* user, size_t index),
                       void* user);

  /* In `lower`: add a standard ONNX node with one output, or a constant, and return the name of its tensor.
   * A constant of floats takes the type of the first input; one of ints is int64. */
  const char* (*add_node)(const inferry_node* node, const char* type, const char* const* inputs,
                          size_t input_count, const inferry_attribute* attributes, size_t attribute_count);
  const char* (*add_constant)(const inferry_node* node, const inferry_attribute* values);
};

#define INFERRY_TYPE_BIT(type) (1U << (type))

#define INFERRY_OP "inferry.op/1"
typedef struct inferry_op {
  uint32_t struct_size;
  uint32_t version; /* Raise it when results or the lowering change, so that engines are compiled anew. */
  const char* name;
  const inferry_attribute* attributes;
  size_t attribute_count;
  uint32_t min_inputs; /* Weights included. */
  uint32_t max_inputs;
  uint32_t outputs; /* They have the type of the first input. */

  /* The bits of INFERRY_FLOAT32, INFERRY_FLOAT16 and INFERRY_INT8. The host converts around the others. */
  uint32_t types;

  /* Checks the inputs' shapes, and sets the outputs'. These come preset to the first input's. */
  int (*shape)(const inferry_node* node, const inferry_shape* inputs, inferry_shape* outputs);

  /* Once for each node of each compiled model. */
  int (*create)(const inferry_node* node, void** state);
  void (*destroy)(void* state);

  /* These three run on many threads at once, so they must not change `state`. `cpu` is required. */
  size_t (*workspace)(const inferry_node* node, const void* state);
  int (*cpu)(const inferry_node* node, const void* state);
  int (*cuda)(const inferry_node* node, const void* state);

  /* Says the same in standard nodes, and sets the name of each output's tensor. It returns INFERRY_END if
   * there is no way for this node or opset. */
  int (*lower)(const inferry_node* node, const char** outputs);
} inferry_op;

#ifdef __cplusplus
}
#endif

#endif
