import resource

import pytest

pytest.register_assert_rewrite("diagnosis", "harness", "oracle")

# Many tests abort on purpose.
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
