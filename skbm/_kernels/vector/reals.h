/* The kernels that exist in both precisions, as name32 and name64. */
#pragma once
#include <math.h>
#include <string.h>
#include "simd.h"

#define BITS 32
#include "real.inc"
#define BITS 64
#include "real.inc"
