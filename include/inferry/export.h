#pragma once

#define INFERRY_API __attribute__((visibility("default")))
