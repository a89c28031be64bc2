#include "record/process/deadline.h"

static _Atomic bool is_imposed;

void deadline_impose(void) { is_imposed = true; }

bool deadline_is_imposed(void) { return is_imposed; }
