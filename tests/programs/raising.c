/* Stands in for the function of PyTorch's through which an error passes on its way to Python. */
void *process_error(void *result, const void *message) __asm__("_ZN5torch15processErrorMsgESs");
void *process_error(void *result, const void *message) { return result; }
