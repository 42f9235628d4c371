// The stand-in's own declarations of what inferry uses of TensorRT's parser.
#pragma once

#include "NvInfer.h"

inline constexpr int NV_ONNX_PARSER_VERSION = 100;

namespace nvonnxparser {

struct IParserError {
  virtual ~IParserError() = default;
  virtual int node() const = 0;
  virtual const char* nodeName() const = 0;
  virtual const char* nodeOperator() const = 0;
  virtual const char* desc() const = 0;
};

struct IParser {
  virtual ~IParser() = default;
  virtual bool parse(const void* bytes, std::size_t size, const char* path) = 0;
  virtual int getNbErrors() const = 0;
  virtual const IParserError* getError(int index) const = 0;
};

}  // namespace nvonnxparser
