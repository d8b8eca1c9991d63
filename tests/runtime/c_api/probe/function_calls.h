#ifndef TESTS_RUNTIME_C_API_PROBE_FUNCTION_CALLS_H_
#define TESTS_RUNTIME_C_API_PROBE_FUNCTION_CALLS_H_

void run_function_calls(void);

#endif
