// Stand-in for cuBLAS, which is only asked for its version.
extern "C" int cublasGetProperty(int part, int* value) { return *value = part ? 0 : 13, 0; }
