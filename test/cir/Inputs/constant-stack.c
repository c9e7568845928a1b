#include "../../runtime/Inputs/memory.c"
