/* Finds a refusal by onnxruntime's arena in the text of an error. */
#pragma once

/* This error is on its way to the program. */
void onnxruntime_see_error(const char *message);
