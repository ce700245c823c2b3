// Instrumented code calls these at start-up. libFuzzer replaces them in the harnesses, and these
// let every other program link the same objects.
extern "C" {
__attribute__((weak)) void __sanitizer_cov_8bit_counters_init(char*, char*) {}
__attribute__((weak)) void __sanitizer_cov_pcs_init(const void*, const void*) {}
}
