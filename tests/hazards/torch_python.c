/* Stands in for PyTorch's bindings, which tell the recorder that Python cannot restart. */
void initModule(void) {}
